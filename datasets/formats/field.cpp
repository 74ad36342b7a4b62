#include "reel/datasets/formats/field.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "reel/datasets/formats/text.hpp"

namespace reel::data {
namespace {

// A cell's two lowest bits are its kind. Above them is an index, or a sign, three bits of places and the digits.
constexpr std::uint32_t point_kind = 0;  // Whole numbers too.
constexpr std::uint32_t comma_kind = 1;
constexpr std::uint32_t long_kind = 2;
constexpr std::uint32_t word_kind = 3;

/// One division rounds rightly, since both of its sides are exact.
double short_decimal(std::uint32_t cell) {
  static constexpr double divisors[] = {1,   -1,   1e1, -1e1, 1e2, -1e2, 1e3, -1e3,
                                        1e4, -1e4, 1e5, -1e5, 1e6, -1e6, 1e7, -1e7};
  return (cell >> 6) / divisors[cell >> 2 & 15];
}

bool fits_float(double value) { return std::abs(value) <= std::numeric_limits<float>::max(); }

char decimal_of(std::string_view word) {
  if (word.find_first_of(".,") == std::string_view::npos) return 0;
  const bool with_point = parse_number(word, '.').has_value();
  if (with_point != parse_number(word, ',').has_value()) return with_point ? '.' : ',';
  return with_point && (word.starts_with('$') || word.starts_with("£")) ? '.' : 0;
}

double word_number(std::string_view word, char decimal) {
  const std::optional<double> value = parse_number(word, decimal);
  if (value && (decimal != 0 || value == parse_number(word, ',').value_or(*value)))
    return fits_float(*value) ? *value : INFINITY;
  // Among words these may be values, but among numbers they mark a gap.
  return is_missing(word) || is_one_of(word, {"-", "--", "–", "—", ".", "None", "none"}) ? NAN : INFINITY;
}

/// The cell for a number that can be spelled again from its digits or its value, and otherwise `word_kind`.
std::uint32_t pack_number(Field& field, std::string_view cell) {
  const std::uint32_t negative = cell.starts_with('-') ? 1 : 0;
  std::size_t at = negative;
  std::uint32_t digits = 0;
  const auto take_digits = [&](std::size_t end) {
    const std::size_t from = at;
    for (; at < end && is_digit(cell[at]); ++at) digits = 10 * digits + (cell[at] - '0');
    return at - from;
  };
  const std::size_t whole = take_digits(cell.size());
  const char mark = at < cell.size() && (cell[at] == '.' || cell[at] == ',') ? cell[at++] : '\0';
  const std::size_t places = take_digits(cell.size() > at + 8 ? at + 4 : cell.size());  // Four show that it is long.
  if (whole == 0 || (whole > 1 && cell[negative] == '0') || (mark != 0 && places == 0)) return word_kind;
  const bool tells = mark != 0 && (places != 3 || whole > 3 || cell[negative] == '0');  // It cannot part thousands.
  if (at == cell.size() && whole + places <= 8 && digits < 1U << 26) {
    if (field.decimal == 0 && tells) field.decimal = mark;
    return digits << 6 | places << 3 | negative << 2 | (mark == ',' ? comma_kind : point_kind);
  }
  const bool is_long =
      mark == 0 ? at == cell.size() && whole <= 15 : tells && (field.decimal == 0 || field.decimal == mark);
  const double value = is_long ? parse_plain(cell, mark) : NAN;
  if (!fits_float(value)) return word_kind;
  if (tells) field.decimal = mark;
  field.long_numbers.reserve(field.cells.capacity() / 4);  // Room was made for cells a quarter as long.
  field.long_numbers.push_back(value);
  return (field.long_numbers.size() - 1) << 2 | long_kind;
}

}  // namespace

void Field::add(std::string_view cell) {
  std::uint32_t packed = verbatim ? word_kind : pack_number(*this, cell);
  if (packed == word_kind) {
    if (const std::string_view bare = trim(cell); !verbatim && bare.size() < cell.size()) return add(bare);
    // Free text and identifiers do not come again, and would only fill the map.
    const std::size_t index =
        known.size() < 10'000 ? known.try_emplace(std::string(cell), words.size()).first->second : words.size();
    packed |= index << 2;
    if (index == words.size()) {
      words.push_back(text.size());
      text.append(cell).push_back('\0');
      if (decimal == 0) decimal = decimal_of(cell);
    }
  }
  cells.push_back(packed);
}

std::vector<double> Field::numbers() const {
  for (std::size_t i = word_numbers.size(); i < words.size(); ++i)
    word_numbers.push_back(word_number(&text[words[i]], decimal));
  const std::uint32_t own_kind = decimal == '.' ? point_kind : decimal == ',' ? comma_kind : word_kind;
  std::vector<double> values(cells.size());
  std::ranges::transform(cells, values.begin(), [&](std::uint32_t cell) -> double {
    const std::uint32_t kind = cell & 3;
    const std::uint32_t places = cell >> 3 & 7;
    if (kind >= long_kind) return (kind == long_kind ? long_numbers : word_numbers)[cell >> 2];
    if (kind == own_kind || places == 0) return short_decimal(cell);
    const bool parts_thousands = decimal != 0 && places == 3 && cell >> 6 >= 1000 && cell >> 6 < 1'000'000;
    return parts_thousands ? short_decimal(cell & ~(7U << 3)) : INFINITY;
  });
  return values;
}

std::string Field::spelling(int64_t row) const {
  const std::uint32_t cell = cells[row];
  const std::uint32_t kind = cell & 3;
  if (kind == word_kind) return &text[words[cell >> 2]];
  std::string number = kind == long_kind ? fmt::format("{}", long_numbers[cell >> 2])
                                         : fmt::format("{:.{}f}", short_decimal(cell), cell >> 3 & 7);
  if (kind == long_kind ? decimal == ',' : kind == comma_kind) std::ranges::replace(number, '.', ',');
  return number;
}

std::uint64_t Field::key(int64_t row) const {
  const std::uint64_t cell = cells[row];
  return (cell & 3) == long_kind ? std::bit_cast<std::uint64_t>(long_numbers[cell >> 2]) : ~cell;  // The bits of a NaN.
}

bool Field::is_blank() const {
  return name.empty() && text.size() == 1 && std::ranges::count(cells, word_kind) == std::ssize(cells);
}

bool Field::has_comma() const {
  return text.find(',') != std::string::npos ||
         std::ranges::any_of(cells, [](std::uint32_t cell) { return (cell & 3) == comma_kind; });
}

}  // namespace reel::data
