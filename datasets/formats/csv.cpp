#include "reel/datasets/formats/csv.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "reel/datasets/formats/text.hpp"
#include "reel/datasets/limits.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::data {
namespace {

/// The value of a cell of one to three digits without a leading zero, and more than 255 for any other. It reads four
/// bytes as one word, since a branch on the length would be mispredicted at every other pixel.
std::uint32_t parse_byte(std::string_view cell) {
  static_assert(std::endian::native == std::endian::little);
  if (cell.size() - 1 > 2) return 256;
  std::uint32_t word = 0;
  std::memcpy(&word, cell.data(), sizeof word);
  const std::uint32_t digits = (word ^ 0x30303030) << (32 - 8 * cell.size());
  const std::uint32_t others = (digits | (digits + 0x06060606)) & 0xF0F0F0F0;
  const std::uint32_t value = (digits >> 8 & 0xFF) * 100 + (digits >> 16 & 0xFF) * 10 + (digits >> 24);
  static constexpr std::uint32_t least[] = {0, 0, 10, 100};
  return value < least[cell.size()] ? 256 : value | (others == 0 ? 0 : 256);
}

/// Stores the record's cells from `i` on while they and all above them are bytes, and returns where it stopped.
/// Not inlined, it keeps its values in registers, which takes a fifth off loading a table of pixels.
[[gnu::noinline]] std::size_t take_bytes(const Records& record, std::size_t i, std::size_t end, const int* spells,
                                         std::uint8_t* __restrict out) {
  for (std::uint32_t value = 0; i < end && (value = parse_byte(record[i]) | spells[i]) < 256; ++i) out[i] = value;
  return i;
}

}  // namespace

CsvReader::CsvReader(const std::string& path, CsvOptions options)
    : input_(path), records_(input_), options_(std::move(options)), dialect_(find_dialect(records_, options_)) {
  records_.set_delimiter(dialect_.delimiter);
  for (int64_t i = 0; i < dialect_.titles + (dialect_.header ? 1 : 0); ++i) records_.next();
}

Table CsvReader::read(int64_t cells) {
  const std::size_t width = dialect_.names.size();
  const int64_t most = cells / std::ssize(dialect_.names) + 1;
  // Room for all the rows that a plain file can hold. Pages that are never written cost nothing.
  Tensor bytes = raw::allocate({std::min<int64_t>(most, input_.size() / (2 * width) + 1), width}, DType::u8);
  Table table{.file = input_.name(), .delimiter = dialect_.delimiter, .header = dialect_.header};
  table.fields.reserve(width);
  for (const std::string& name : dialect_.names) table.fields.push_back({name, options_.decimal});
  std::vector<int> spells(width);  // 256 from a column's first cell that is no plain byte.
  int64_t rows = 0;
  for (; rows < most && records_.next(); ++rows) {
    std::size_t count = records_.size();
    while (count > width && trim(records_[count - 1]).empty()) --count;
    if (count > width || count < dialect_.least_cells) {
      records_.refuse("the table has {} columns, but this row has {}.{}", width, count,
                      count > width ? " A cell that holds the delimiter, even as a decimal comma, needs quotes." : "");
    }
    if (rows == bytes.size(0)) {
      const Tensor full = std::exchange(bytes, raw::allocate({2 * rows, width}, DType::u8));
      std::memcpy(raw::data(bytes), raw::data(full), full.numel());
    }
    check_limit(table.file, "rows", rows + 1, limits::rows);
    std::uint8_t* out = raw::data<std::uint8_t>(bytes) + rows * width;
    for (std::size_t i = 0; i < width; ++i) {
      if (spells[i] == 0) i = take_bytes(records_, i, count, spells.data(), out);
      if (i == width) break;
      Field& field = table.fields[i];
      if (std::exchange(spells[i], 256) == 0) {
        field.cells.reserve(bytes.size(0));
        for (int64_t above = rows; above > 0; --above) field.add(std::to_string(*(out + i - above * width)));
      }
      field.add(i < count ? records_[i] : "");
    }
    table.lines.push_back(records_.line());
  }
  table.values = strided::narrow(bytes, 0, 0, rows);

  // A column whose numbers do not tell their mark has that of the other columns.
  const auto lead =
      std::ranges::count(table.fields, '.', &Field::decimal) - std::ranges::count(table.fields, ',', &Field::decimal);
  const char alike = table.delimiter == options_.like_delimiter ? options_.like_decimal : '\0';
  for (Field& field : table.fields) {
    if (field.decimal == 0) field.decimal = lead > 0 ? '.' : lead < 0 ? ',' : alike;
    if (field.decimal == 0 && table.delimiter != ';' && !field.has_comma()) field.decimal = '.';
  }
  return table;
}

}  // namespace reel::data
