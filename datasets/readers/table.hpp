#pragma once

#include <string>
#include <vector>

#include "reel/datasets/readers/layout.hpp"

namespace reel::data {

struct Table {
  Layout layout;
  Tensor features;  ///< [rows, inputs]: uint8 if every value is a byte, and float32 otherwise.
  Labels labels;

  /// What was understood, for Dataset::notes.
  std::vector<std::string> notes() const;
};

/// Reads CSV and its dialects in one pass. A table whose label column cannot be told comes back without labels.
Table parse_table(Input input, const Request& request);

/// The side of the square picture that this many values could be, or 0.
int64_t picture_side(int64_t values);

}  // namespace reel::data
