#include "reel/datasets/readers/table.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <unordered_map>
#include <unordered_set>

#include "reel/datasets/readers/limits.hpp"
#include "reel/datasets/readers/text.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::data {
namespace {

/// The value of a cell of one to three digits, and -1 for any other. It reads the four bytes as one word, since a
/// branch on the length would be mispredicted at every other pixel.
int parse_short_integer(std::string_view cell) {
  static_assert(std::endian::native == std::endian::little);
  if (cell.size() - 1 > 2) return -1;
  std::uint32_t word = 0;
  std::memcpy(&word, cell.data(), sizeof word);
  const std::uint32_t digits = (word ^ 0x30303030) << (32 - 8 * cell.size());
  if (((digits | (digits + 0x06060606)) & 0xF0F0F0F0) != 0) return -1;
  return static_cast<int>((digits >> 8 & 0xFF) * 100 + (digits >> 16 & 0xFF) * 10 + (digits >> 24));
}

/// A text without what a slip of the hand changes: its case, its spaces and a last full stop.
std::string spelling_of(std::string_view cell) {
  std::string spelling;
  if (cell.ends_with('.')) cell.remove_suffix(1);
  for (cell = trim(cell); !cell.empty(); cell = trim(cell.substr(1))) spelling += cell[0];
  return lower_case(spelling);
}

/// Numbers the distinct texts of a column in order of appearance.
class Dictionary {
 public:
  Dictionary() = default;
  /// A closed one, which takes no other text.
  explicit Dictionary(const std::vector<std::string>& known) : texts_(known), closed_(!known.empty()) {
    for (std::size_t i = 0; i < known.size(); ++i) {
      codes_[known[i]] = i;
      codes_.try_emplace(lower_case(known[i]), i);
    }
  }

  const std::vector<std::string>& texts() const { return texts_; }

  /// `column` names it in messages.
  template <class Title>
  std::size_t code(std::string_view cell, const Records& records, int64_t limit, const Title& column) {
    if (const auto known = codes_.find(std::string(cell)); known != codes_.end()) return known->second;
    if (closed_) {
      if (const auto known = codes_.find(lower_case(cell)); known != codes_.end()) return known->second;
      records.refuse("{} holds {}, but the model knows only {}.", column(), in_quotes(cell), list_of(texts_));
    }
    records.check_encoding(cell);
    if (std::ssize(texts_) == limit) {
      fail(ErrorCode::LimitExceeded, "{}: {} has more different values than the limit of {}. {}", records.file(),
           column(), limit,
           limit == limits::classes ? "To predict a number, use --task regression." : "Leave it out with --ignore.");
    }
    // Short codes such as "a" and "A", or "Aa" and "aa", differ on purpose.
    const auto [alike, is_new] = spellings_.try_emplace(spelling_of(cell), texts_.size());
    if (!is_new && cell.size() > 2 && !resembles_number(cell)) {
      records.refuse(
          "{} holds {} here and {} above, which differ only in letter case, spaces or a full stop. Spell them alike.",
          column(), in_quotes(cell), in_quotes(texts_[alike->second]));
    }
    texts_.emplace_back(cell);
    return codes_[texts_.back()] = texts_.size() - 1;
  }

 private:
  std::vector<std::string> texts_;
  std::unordered_map<std::string, std::size_t> codes_;
  std::unordered_map<std::string, std::size_t> spellings_;
  bool closed_ = false;
};

/// Rows whose number is not known in advance. They wait in blocks, as bytes where they can.
class RowBlocks {
 public:
  explicit RowBlocks(std::size_t width) : width_(width) {}

  int64_t rows() const { return rows_; }
  bool all_bytes() const { return all_bytes_; }

  template <class T>
  void append(const std::vector<T>& row) {
    constexpr bool bytes = sizeof(T) == 1;
    all_bytes_ = all_bytes_ && bytes;
    const std::size_t size = row.size() * sizeof(T);
    if (blocks_.empty() || blocks_.back().bytes != bytes || blocks_.back().values.size() + size > block_bytes) {
      blocks_.push_back({bytes, {}});
      blocks_.back().values.reserve(std::max(block_bytes, size));
    }
    const auto* first = reinterpret_cast<const std::uint8_t*>(row.data());
    blocks_.back().values.insert(blocks_.back().values.end(), first, first + size);
    ++rows_;
  }

  /// Calls take(row, values) for each row, and frees each block when it is done. It goes from the last to the first
  /// because a heap gives memory back to the system only from its top.
  template <class Take>
  void drain(const Take& take) {
    for (; !blocks_.empty(); blocks_.pop_back()) {
      const auto& [bytes, values] = blocks_.back();
      for (std::size_t end = values.size(); end > 0;) {
        end -= width_ * (bytes ? 1 : sizeof(float));
        --rows_;
        bytes ? take(rows_, &values[end]) : take(rows_, reinterpret_cast<const float*>(&values[end]));
      }
    }
  }

 private:
  static constexpr std::size_t block_bytes = 1 << 20;
  struct Block {
    bool bytes;
    std::vector<std::uint8_t> values;
  };

  std::size_t width_;
  int64_t rows_ = 0;
  bool all_bytes_ = true;
  std::vector<Block> blocks_;
};

bool looks_like_classes(const std::vector<double>& values) {
  const std::unordered_set<double> distinct(values.begin(), values.end());
  return distinct.size() >= 2 && 2 * distinct.size() <= values.size() &&
         std::ranges::all_of(distinct, [](double value) { return value == std::floor(value); });
}

/// A picture's corner is nearly always black or white.
double inked_share(const std::vector<double>& values) {
  const auto inked = std::ranges::count_if(values, [](double value) { return value != 0 && value != 255; });
  return static_cast<double>(inked) / static_cast<double>(values.size());
}

class TableParser {
 public:
  TableParser(Input& input, const Request& request)
      : records_(input),
        request_(request),
        layout_(find_layout(records_, request)),
        slots_(layout_.features),
        bytes_(slots_.size()),
        floats_(slots_.size()),
        blocks_(slots_.size()) {
    records_.set_delimiter(layout_.delimiter);
    for (const std::size_t column : slots_) {
      if (layout_.is_text[column]) categories_.try_emplace(column, layout_.columns[column].categories);
    }
    weighs_ends_ = !layout_.label && !layout_.header && !layout_.follows_model && categories_.empty();
  }

  Table parse() {
    for (int64_t i = 0; i < layout_.titles + (layout_.header ? 1 : 0); ++i) records_.next();
    int64_t total_line = 0;
    int64_t totals = 0;
    while (records_.next()) {
      check_width();
      read_features();
      if (layout_.label && request_.wants_labels) read_label();
      const std::string_view lead = trim(records_[0]);
      const bool is_total = is_one_of(lower_case(lead), {"total", "totals", "grand total", "sum", "average", "mean"});
      totals += is_total ? 1 : 0;
      total_line = is_total ? records_.line() : 0;
    }
    if (totals == 1 && total_line > 0) bad_file(records_.file(), "line {} is a row of totals. Remove it.", total_line);
    if (weighs_ends_) choose_an_end();
    Labels labels = take_labels();
    Tensor features = take_features();
    return {std::move(layout_), std::move(features), std::move(labels)};
  }

 private:
  void check_width() const {
    const std::size_t width = layout_.columns.size();
    std::size_t cells = records_.size();
    while (cells > width && trim(records_[cells - 1]).empty()) --cells;
    if (cells == width) return;
    records_.refuse("the table has {} columns, but this row has {}.{}", width, cells,
                    cells > width ? " A cell that holds the delimiter, even as a decimal comma, needs quotes." : "");
  }

  std::string_view filled_cell(std::size_t column) const {
    const std::string_view cell = trim(records_[column]);
    if (!is_missing(cell)) return cell;
    records_.refuse("{} is missing a value{}. Fill it in, remove the row, or leave the column out with --ignore.",
                    layout_.title(column), cell.empty() ? "" : ": it holds " + in_quotes(cell));
  }

  /// Learns the decimal mark from the first cell that has one.
  std::optional<double> as_number(std::string_view cell, std::size_t column) {
    if (layout_.decimal != 0) return parse_number(cell, layout_.decimal);
    const std::optional<double> with_point = parse_number(cell, '.');
    if (cell.find_first_of(".,") == std::string_view::npos) return with_point;
    const std::optional<double> with_comma = parse_number(cell, ',');
    if (with_point && with_comma && (layout_.delimiter == ';' || cell.find(',') != std::string_view::npos)) {
      records_.refuse("{} holds {}, which may be {} or {}. Name the decimal mark with --decimal.",
                      layout_.title(column), in_quotes(cell), *with_point, *with_comma);
    }
    if (with_point || with_comma) layout_.decimal = with_point ? '.' : ',';
    return with_point ? with_point : with_comma;
  }

  [[noreturn]] void refuse_value(std::string_view cell, std::size_t column) const {
    const bool other_mark = layout_.decimal != 0 && parse_number(cell, layout_.decimal == '.' ? ',' : '.');
    records_.refuse("{} holds {}, which is not a number{}. Correct it, or leave the column out with --ignore.",
                    layout_.title(column), in_quotes(cell),
                    other_mark ? fmt::format(" where the decimal mark is '{}'", layout_.decimal) : "");
  }

  double read_number(std::size_t column) {
    if (const int small = parse_short_integer(records_[column]); small >= 0) return small;
    const std::optional<double> value = as_number(trim(records_[column]), column);
    if (!value) refuse_value(filled_cell(column), column);
    if (std::abs(*value) > std::numeric_limits<float>::max()) {
      records_.refuse("{} holds {}, which is too large for float32.", layout_.title(column), *value);
    }
    return *value;
  }

  float read_category(std::size_t column) {
    const std::string_view cell = filled_cell(column);
    if (resembles_number(cell)) refuse_value(cell, column);
    const auto title = [&] { return layout_.title(column); };
    return static_cast<float>(categories_[column].code(cell, records_, limits::categories, title));
  }

  /// The fast path, for a row of pixels.
  bool read_bytes() {
    std::uint8_t* out = bytes_.data();
    for (const std::size_t column : slots_) {
      const int value = parse_short_integer(records_[column]);
      if (static_cast<unsigned>(value) > 255) return false;
      *out++ = value;
    }
    return true;
  }

  void read_features() {
    bool is_bytes = blocks_.all_bytes() && categories_.empty();
    if (!is_bytes || !read_bytes()) {
      for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
        const std::size_t column = slots_[slot];
        const float value = layout_.is_text[column] ? read_category(column) : static_cast<float>(read_number(column));
        floats_[slot] = value;
        is_bytes = is_bytes && value >= 0 && value <= 255 && value == std::floor(value);
        if (is_bytes) bytes_[slot] = static_cast<std::uint8_t>(value);
      }
    }
    is_bytes ? blocks_.append(bytes_) : blocks_.append(floats_);
    if (!weighs_ends_) return;
    firsts_.push_back(read_number(slots_.front()));
    lasts_.push_back(read_number(slots_.back()));
  }

  void read_label() {
    const std::size_t column = *layout_.label;
    if (request_.is_regression()) return labels_.push_back(read_number(column));
    const auto title = [&] { return layout_.title(column); };
    labels_.push_back(static_cast<double>(classes_.code(filled_cell(column), records_, limits::classes, title)));
    class_lines_.resize(classes_.texts().size(), records_.line());
  }

  /// Of a table of numbers without a header, takes the first or the last column as the label if only one can be.
  void choose_an_end() {
    const int64_t width = std::ssize(slots_);
    if (width < 2 || picture_side(width) > 0 || request_.is_regression()) return;
    if (request_.trained != nullptr && request_.trained->input_shape.numel() == width) return;
    const bool pixels = picture_side(width - 1) > 0;
    const auto wins = [&](const std::vector<double>& one, const std::vector<double>& other) {
      return pixels ? inked_share(one) > 4 * inked_share(other) : looks_like_classes(one) && !looks_like_classes(other);
    };
    const bool first = wins(firsts_, lasts_);
    if (!first && !wins(lasts_, firsts_)) return;
    layout_.set_label(first ? slots_.front() : slots_.back(),
                      pixels ? "as the other end is a corner pixel" : "the only end with a few whole numbers");
    if (request_.wants_labels) labels_ = std::move(first ? firsts_ : lasts_);
  }

  Labels take_labels() {
    if (labels_.empty()) return {};
    const std::vector<std::string>& texts = classes_.texts();
    if (texts.empty()) return {tensor(labels_)};
    std::vector<std::optional<double>> numbers;
    numbers.reserve(texts.size());
    for (const std::string& text : texts) numbers.push_back(as_number(text, *layout_.label));
    const auto number_of = [&](double code) { return numbers[static_cast<std::size_t>(code)]; };
    const std::size_t words = std::ranges::count_if(labels_, [&](double code) { return !number_of(code); });
    if (words == 0) {
      for (double& label : labels_) label = *number_of(label);
      return {tensor(labels_)};
    }
    if (10 * words <= labels_.size() && !request_.options.task && request_.trained == nullptr) {
      const std::size_t stray = std::ranges::find(numbers, std::optional<double>{}) - numbers.begin();
      bad_file(fmt::format("{}, line {}", records_.file(), class_lines_[stray]),
               "the label is {}, among numbers. Correct it, or make it a class with --task classification.",
               in_quotes(texts[stray]));
    }
    return {tensor(labels_).to(DType::i64), texts};
  }

  /// Leaves out a label that was read among the features, and spreads each category over one input a value.
  Tensor take_features() {
    const std::size_t skipped = layout_.label == slots_.front() ? 1 : 0;
    std::vector<std::size_t> spreads;
    int64_t inputs = 0;
    for (const std::size_t column : layout_.features) {
      if (layout_.is_text[column]) layout_.columns[column].categories = categories_[column].texts();
      spreads.push_back(layout_.columns[column].categories.size());
      inputs += std::max<int64_t>(1, static_cast<int64_t>(spreads.back()));
    }
    if (inputs > limits::columns) {
      fail(ErrorCode::LimitExceeded,
           "{}: its text columns make {} inputs, and the limit is {}. Leave some out with --ignore.", records_.file(),
           inputs, limits::columns);
    }
    Tensor features = raw::allocate({blocks_.rows(), inputs}, blocks_.all_bytes() ? DType::u8 : DType::f32);
    blocks_.drain([&](int64_t row, const auto* values) {
      values += skipped;
      if (blocks_.all_bytes()) return void(std::memcpy(raw::data(features) + row * inputs, values, inputs));
      float* out = raw::data<float>(features) + row * inputs;
      for (const std::size_t spread : spreads) {
        const float value = *values++;
        if (spread == 0) *out++ = value;
        for (std::size_t i = 0; i < spread; ++i) *out++ = value == static_cast<float>(i) ? 1 : 0;
      }
    });
    return features;
  }

  Records records_;
  const Request& request_;
  Layout layout_;
  const std::vector<std::size_t> slots_;  // The columns that are read into each row.
  std::vector<std::uint8_t> bytes_;
  std::vector<float> floats_;
  RowBlocks blocks_;
  std::unordered_map<std::size_t, Dictionary> categories_;
  Dictionary classes_;
  std::vector<int64_t> class_lines_;  // Where each first occurs.
  std::vector<double> labels_;        // Numbers, or codes in classes_.
  bool weighs_ends_ = false;
  std::vector<double> firsts_;
  std::vector<double> lasts_;
};

}  // namespace

std::vector<std::string> Table::notes() const {
  const char mark = layout.delimiter;
  std::vector<std::string> lines = {fmt::format("{} columns between {}, {}{}", layout.columns.size(),
                                                mark == '\t'  ? "tabs"
                                                : mark == ' ' ? "spaces"
                                                              : fmt::format("'{}'", mark),
                                                layout.header ? "with a header" : "without a header",
                                                layout.decimal == ',' ? ", decimal commas" : "")};
  if (layout.titles > 0) lines.push_back(fmt::format("lines skipped above the table: {}", layout.titles));
  if (layout.label) lines.push_back(fmt::format("label: {}, {}", layout.title(*layout.label), layout.label_reason));
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    const Column& column = layout.columns[i];
    if (column.role == Column::Role::ignored) lines.push_back("not an input: " + layout.title(i));
    if (column.categories.empty()) continue;
    lines.push_back(fmt::format("categories in {}: {}", layout.title(i), list_of(column.categories)));
  }
  return lines;
}

Table parse_table(Input input, const Request& request) { return TableParser(input, request).parse(); }

int64_t picture_side(int64_t values) {
  const int64_t side = std::llround(std::sqrt(values));
  return side >= 16 && side * side == values ? side : 0;
}

}  // namespace reel::data
