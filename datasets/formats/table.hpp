#pragma once

#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "reel/datasets/formats/field.hpp"
#include "reel/datasets/formats/input.hpp"
#include "reel/tensor/tensor.hpp"

namespace reel::data {

/// The cells of a table, or the values of an array. What a column means is not settled here.
struct Table {
  /// A column's different texts in order of appearance, and each row's index into them, or -1 if it is missing.
  struct Words {
    std::vector<std::string> names;
    std::vector<int> codes;
  };

  /// A column for each value of a row.
  static Table of(std::string file, const Tensor& array);
  /// Columns of text alone.
  static Table of(std::string file, std::vector<Field> fields);

  int64_t rows() const { return values.defined() ? values.size(0) : 0; }
  std::size_t width() const { return fields.empty() && rows() > 0 ? values.numel() / rows() : fields.size(); }
  const Field& field(std::size_t column) const {
    static const Field nameless;
    return fields.empty() ? nameless : fields[column];
  }

  /// Whether a column is in `values` rather than in its field.
  bool is_plain(std::size_t column) const { return fields.empty() || fields[column].cells.empty(); }
  /// NaN where a cell is missing, and infinite where it holds something that is not a number.
  std::vector<double> numbers(std::size_t column) const;
  Words words(std::size_t column) const;
  /// A table of that column alone.
  Table column(std::size_t column) const;
  /// Keeps only these rows, which are in order.
  void keep(const std::vector<int64_t>& kept);

  // For messages.
  std::vector<std::string> names() const;
  std::string title(std::size_t column) const;
  std::string place(int64_t row) const;
  [[noreturn]] void refuse_as_number(int64_t row, std::size_t column, std::string_view advice) const;

  std::string file{};
  Tensor values{};  ///< Contiguous, [rows, ...]. A table holds its columns of bytes here, which keeps pixels small.
  std::vector<Field> fields{};   ///< An array has none, since a row of it may be a large picture.
  std::vector<int64_t> lines{};  ///< Of each row, in a text file.
  std::size_t first_column = 0;  ///< Its place in the file.
  char delimiter = 0;            ///< 0 for an array.
  bool header = false;
};

/// These rows of a contiguous tensor, if it is defined. Rows that are in order can be closed up in place.
Tensor take_rows(const Tensor& values, std::span<const int64_t> rows, bool in_place = false);

inline bool is_whole(double value) { return value == std::floor(value); }

}  // namespace reel::data
