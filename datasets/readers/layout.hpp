#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reel/datasets/readers/records.hpp"
#include "reel/datasets/readers/request.hpp"

namespace reel::data {

/// What the head of a table shows about the whole of it. Columns are counted from 0.
struct Layout {
  char delimiter = ',';
  char decimal = 0;  ///< 0 until a number shows it.
  bool header = false;
  int64_t titles = 0;  ///< Records above the header or the data.
  std::vector<Column> columns;
  std::vector<bool> is_text;
  std::vector<std::size_t> features;  ///< In the order of the model's inputs.
  std::optional<std::size_t> label;
  std::string label_reason;
  bool follows_model = false;  ///< Whether the roles and the categories are those of a trained model.

  /// `column 3 ("petal_length")`, for messages.
  std::string title(std::size_t column) const;
  void set_label(std::size_t column, std::string reason);
};

Layout find_layout(const Records& records, const Request& request);

/// Whether a cell that is not a number still looks like an amount or a date, such as "12%" or "$5".
bool resembles_number(std::string_view cell);

}  // namespace reel::data
