#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reel/datasets/formats/records.hpp"
#include "reel/datasets/formats/table.hpp"

namespace reel::data {

/// What is known of a file beforehand.
struct CsvOptions {
  char delimiter = 0;
  char decimal = 0;
  std::optional<bool> header{};
  std::vector<std::string> names{};  ///< A first row with one of these is a header.
  bool names_are_all = false;        ///< Whether a first row of other words alone is data.
  char like_delimiter = 0;           ///< A file with this delimiter, whose numbers do not tell their decimal mark,
  char like_decimal = 0;             ///< has this one.
};

/// How a table is written, as its first records show. A space as the delimiter stands for any run of them.
struct Dialect {
  char delimiter = ',';
  int64_t titles = 0;  ///< Records above the header or the data.
  bool header = false;
  std::vector<std::string> names;  ///< One a column, and empty without a header.
  std::size_t least_cells = 0;     ///< The columns after these may be left off.
};
Dialect find_dialect(const Records& records, const CsvOptions& options);

/// Reads CSV and its dialects in one pass.
class CsvReader {
 public:
  CsvReader(const std::string& path, CsvOptions options);
  CsvReader(const CsvReader&) = delete;

  const Dialect& dialect() const { return dialect_; }
  /// The next rows, up to about this many cells. At the end there are none.
  Table read(int64_t cells = int64_t{1} << 60);

 private:
  Input input_;
  Records records_;
  CsvOptions options_;
  Dialect dialect_;
};

}  // namespace reel::data
