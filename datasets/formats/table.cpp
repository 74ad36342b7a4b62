#include "reel/datasets/formats/table.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "reel/datasets/formats/text.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::data {

Tensor take_rows(const Tensor& values, std::span<const int64_t> rows, bool in_place) {
  if (!values.defined()) return {};
  Tensor taken = in_place ? strided::narrow(values, 0, 0, std::ssize(rows))
                          : raw::allocate(values.shape().with(0, std::ssize(rows)), values.dtype());
  const std::size_t bytes = values.shape().with(0, 1).numel() * size_of(values.dtype());
  std::byte* out = raw::data(taken);
  for (const int64_t row : rows) std::memmove(std::exchange(out, out + bytes), raw::data(values) + row * bytes, bytes);
  return taken;
}

Table Table::of(std::string file, const Tensor& array) {
  if (array.rank() == 0 || array.numel() == 0) bad_file(file, "it holds no examples: its shape is {}.", array.shape());
  return {std::move(file), array.contiguous()};
}

Table Table::of(std::string file, std::vector<Field> fields) {
  Tensor none = raw::allocate({fields.empty() ? 0 : fields[0].cells.size(), 0}, DType::u8);
  return {std::move(file), std::move(none), std::move(fields)};
}

std::vector<double> Table::numbers(std::size_t column) const {
  if (!is_plain(column)) return field(column).numbers();
  std::vector<double> numbers(rows());
  dispatch(values.dtype(), [&]<class T>(T) {
    const T* all = raw::data<T>(values);
    for (std::size_t row = 0, step = width(); row < numbers.size(); ++row) numbers[row] = all[row * step + column];
  });
  return numbers;
}

Table::Words Table::words(std::size_t column) const {
  const Field& own = field(column);
  const std::vector<double> plain = is_plain(column) ? numbers(column) : std::vector<double>{};
  Words words{{}, std::vector<int>(rows())};
  std::unordered_map<std::uint64_t, int> spellings;
  std::unordered_map<std::string, std::pair<int, bool>> names;  // An accent has two spellings, and one name.
  for (std::size_t row = 0; row < words.codes.size(); ++row) {
    const auto [spelling, is_new] =
        spellings.try_emplace(plain.empty() ? own.key(row) : std::bit_cast<std::uint64_t>(plain[row]), -1);
    words.codes[row] = spelling->second;
    if (!is_new) continue;
    const std::string cell = plain.empty() ? own.spelling(row) : fmt::format("{}", plain[row] + 0.0);
    if (!own.verbatim && is_missing(cell)) continue;
    const auto [name, is_first] = names.try_emplace(clean_name(cell), names.size(), is_utf8(cell));
    if (name->second.second != is_utf8(cell)) {
      bad_file(file, "it has {} both in UTF-8 and in another encoding. Use UTF-8 for all.", escaped(name->first));
    }
    if (is_first) words.names.push_back(name->first);
    words.codes[row] = spelling->second = name->second.first;
  }
  return words;
}

Table Table::column(std::size_t column) const {
  Tensor own = is_plain(column) ? tensor(numbers(column)) : raw::allocate({rows(), 0}, DType::u8);
  return {file, std::move(own), {field(column)}, lines, column, delimiter, header};
}

void Table::keep(const std::vector<int64_t>& kept) {
  const auto close_up = [&](auto& items) {
    if (items.empty()) return;
    std::ranges::transform(kept, items.begin(), [&](int64_t row) { return items[row]; });
    items.resize(kept.size());
  };
  for (Field& field : fields) close_up(field.cells);
  close_up(lines);
  values = take_rows(values, kept);
}

std::vector<std::string> Table::names() const {
  std::vector<std::string> all(width());
  std::ranges::transform(fields, all.begin(), &Field::name);
  return all;
}

std::string Table::title(std::size_t column) const {
  const std::string& name = field(column).name;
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
  const char decimal = field(column).decimal;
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
