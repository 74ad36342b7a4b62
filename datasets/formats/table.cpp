#include "reel/datasets/formats/table.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <unordered_map>

#include "reel/datasets/formats/text.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/kernels/indexing.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::data {
namespace {

template <class Take>
void each_spelled(const Table::Field& field, const Take& take) {
  for (const char* at = field.text.data(); at < field.text.data() + field.text.size();) {
    const std::string_view cell(at);
    take(cell);
    at += cell.size() + 1;
  }
}

/// The rows of a column that are not held as text.
std::vector<double> plain_values(const Table& table, std::size_t column) {
  std::vector<double> numbers;
  numbers.reserve(table.rows());
  numbers.resize(table.rows() - table.fields[column].spelled);
  dispatch(table.values.dtype(), [&]<class T>(T) {
    const T* values = raw::data<T>(table.values);
    for (std::size_t row = 0, width = table.width(); row < numbers.size(); ++row)
      numbers[row] = values[row * width + column];
  });
  return numbers;
}

/// The value of a plain decimal of up to 15 digits, which one division rounds rightly, and `at` moves past its cell.
/// NaN for any other. It makes a table of numbers load twice as fast.
double take_short_decimal(const char*& at, char decimal) {
  static constexpr double powers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  const int negative = *at == '-' ? 1 : 0;
  const char* const first = at + negative;
  const char* end = first;
  std::uint64_t digits = 0;
  for (; is_digit(*end); ++end) digits = 10 * digits + (*end - '0');
  const char* const mark = end;
  if (*end == decimal && decimal != 0) {
    for (++end; is_digit(*end); ++end) digits = 10 * digits + (*end - '0');
  }
  if (*end != '\0' || mark == first || end - first > 15) return NAN;
  at = end + 1;
  return (1 - 2 * negative) * (static_cast<int64_t>(digits) / powers[std::max<int64_t>(end - mark - 1, 0)]);
}

double cell_number(std::string_view cell, char decimal) {
  const std::optional<double> value = parse_number(cell, decimal == 0 ? '.' : decimal);
  if (value && (decimal != 0 || value == parse_number(cell, ',').value_or(*value))) {
    return std::abs(*value) <= std::numeric_limits<float>::max() ? *value : INFINITY;
  }
  // Among words these may be values, but among numbers they mark a gap.
  return is_missing(cell) || is_one_of(cell, {"-", "--", "–", "—", ".", "None", "none"}) ? NAN : INFINITY;
}

}  // namespace

Table Table::of(std::string file, const Tensor& array) {
  if (array.rank() == 0 || array.numel() == 0) bad_file(file, "it holds no examples: its shape is {}.", array.shape());
  return {std::move(file), array.contiguous(), std::vector<Field>(array.numel() / array.size(0))};
}

Table Table::of(std::string file, std::vector<Field> fields) {
  Tensor none = raw::allocate({fields.empty() ? 0 : fields[0].spelled, 0}, DType::u8);
  return {std::move(file), std::move(none), std::move(fields)};
}

std::vector<double> Table::numbers(std::size_t column) const {
  std::vector<double> numbers = plain_values(*this, column);
  const Field& field = fields[column];
  for (const char *at = field.text.data(), *end = at + field.text.size(); at < end;) {
    if (!std::isnan(numbers.emplace_back(take_short_decimal(at, field.decimal)))) continue;
    const std::string_view cell(at);
    numbers.back() = cell_number(cell, field.decimal);
    at += cell.size() + 1;
  }
  return numbers;
}

Table::Words Table::words(std::size_t column) const {
  Field plain;
  for (const double value : plain_values(*this, column)) {
    plain.add(std::abs(value) < 1e15 && is_whole(value) ? std::to_string(static_cast<int64_t>(value))
                                                        : fmt::format("{}", value));
  }
  Words words;
  std::unordered_map<std::string_view, int> spellings;
  std::unordered_map<std::string, std::string_view> names;  // An accent has two spellings, and one name.
  const auto take = [&](std::string_view cell) {
    const auto [spelling, is_new] = spellings.try_emplace(cell, -1);
    if (is_new && (fields[column].verbatim || !is_missing(cell))) {
      const auto [name, is_first] = names.try_emplace(clean_name(cell), cell);
      if (!is_first && !(is_utf8(cell) && is_utf8(name->second))) {
        bad_file(file, "it has {} both in UTF-8 and in another encoding. Use UTF-8 for all.", escaped(cell));
      }
      spelling->second = is_first ? static_cast<int>(words.names.size()) : spellings.at(name->second);
      if (is_first) words.names.push_back(name->first);
    }
    words.codes.push_back(spelling->second);
  };
  each_spelled(plain, take);
  each_spelled(fields[column], take);
  return words;
}

Table Table::column(std::size_t column) const {
  std::vector<double> plain = plain_values(*this, column);
  plain.resize(rows());
  return {file, tensor(plain), {fields[column]}, lines, column, delimiter, header};
}

void Table::keep(const std::vector<int64_t>& kept) {
  for (Field& field : fields) {
    Field rest{.name = field.name, .decimal = field.decimal};
    int64_t row = rows() - field.spelled;
    each_spelled(field, [&](std::string_view cell) {
      if (std::ranges::binary_search(kept, row++)) rest.add(cell);
    });
    field = std::move(rest);
  }
  values = kernels::index_select(values, 0, tensor(kept), values.shape().with(0, std::ssize(kept)));
  for (std::size_t row = 0; row < kept.size() && !lines.empty(); ++row) lines[row] = lines[kept[row]];
}

std::vector<std::string> Table::names() const {
  std::vector<std::string> all(width());
  std::ranges::transform(fields, all.begin(), &Field::name);
  return all;
}

std::string Table::title(std::size_t column) const {
  const std::string& name = fields[column].name;
  return fmt::format("column {}{}", first_column + column + 1, name.empty() ? "" : " (" + escaped(name) + ")");
}

std::string Table::place(int64_t row) const {
  return lines.empty() ? fmt::format("{}, row {}", file, row + 1) : fmt::format("{}, line {}", file, lines[row]);
}

void Table::refuse_as_number(int64_t row, std::size_t column, std::string_view advice) const {
  const Words all = words(column);
  const std::string cell = all.codes[row] < 0 ? "NaN" : all.names[all.codes[row]];
  const auto with_point = parse_number(cell, '.');
  const auto with_comma = parse_number(cell, ',');
  const char decimal = fields[column].decimal;
  const std::string holds = fmt::format("{} holds {}, which", title(column), escaped(cell));
  if (decimal == 0 && with_point && with_comma && with_point != with_comma) {
    bad_file(place(row), "{} may be {} or {}. Name the decimal mark with LoadOptions::decimal.", holds, *with_point,
             *with_comma);
  }
  if (decimal == ',' ? with_comma : with_point) bad_file(place(row), "{} is too large for float32.", holds);
  bad_file(place(row), "{} is not a number{}. Correct it{}.", holds,
           with_point || with_comma ? fmt::format(" where the decimal mark is '{}'", decimal == ',' ? ',' : '.') : "",
           advice);
}

}  // namespace reel::data
