#pragma once
// From files to datasets. docs/data.md lists the formats, the rules and the limits.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reel/datasets/dataset.hpp"

namespace reel::data {

/// Messages name these as the reel command does: --test, --task, --label, --ignore, --decimal and --picture-size.
struct LoadOptions {
  std::string test{};  ///< Other data to test on. Of that, the test split is taken if it has one.
  /// Without it the task is classification, and labels that look continuous are refused.
  std::optional<Task> task{};
  std::string label{};                ///< A table's label column: its name, its number from 1, "first" or "last".
  std::vector<std::string> ignore{};  ///< Columns to leave out, named in the same way.
  char decimal = 0;                   ///< '.' or ',', for a table whose numbers do not tell.
  int picture_size = 0;               ///< The side of the square that picture files are resized to. 0 chooses a size.
  SplitOptions split{};               ///< For data without a test split.
};

/// 5,000 training and 1,000 test pictures of Fashion-MNIST, which are part of the library.
Splits sample();

/// Reads an IDX folder, a table, a folder of pictures or NumPy arrays, ready for training: a test split is made if
/// there is none, and columns are standardised from the training rows.
Splits load(const std::string& path, const LoadOptions& options = {});

/// What the path holds, as it is: either split may be empty or without targets, and nothing is standardised.
/// A single picture is a dataset of one.
Splits read(const std::string& path, const LoadOptions& options = {});

/// Labelled data in the form that a model was trained on, for evaluation: the test split if there is one, and
/// otherwise all of it. Columns and classes are matched by name. Of the options, `label` and `decimal` count.
Dataset load_labelled(const std::string& path, const Preprocessing& trained, const LoadOptions& options = {});

/// Likewise without targets, for prediction. It also takes one picture, or a folder of them without classes.
Dataset load_inputs(const std::string& path, const Preprocessing& trained, const LoadOptions& options = {});

}  // namespace reel::data
