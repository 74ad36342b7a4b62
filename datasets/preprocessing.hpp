#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reel/tensor/tensor.hpp"

namespace reel::data {

enum class Task { classification, regression };

/// One column of a table.
struct Column {
  enum class Role { feature, label, ignored };

  std::string name{};  ///< Empty in a table without a header.
  Role role = Role::feature;
  std::vector<std::string> categories{};  ///< Of a text feature, which becomes one input for each.

  bool operator==(const Column&) const = default;
};

/// How gray training pictures place one figure on a plain ground, as MNIST's do.
struct Framing {
  int background = 0;    ///< The ground's gray level.
  double extent = 0;     ///< The figure's longer side, in pixels. 0 if its size or place varies.
  double x = 0;          ///< Where its centre is, in pixels from the left edge
  double y = 0;          ///< and from the top.
  bool by_mass = false;  ///< Whether that is the centre of its mass rather than of its box.

  bool operator==(const Framing&) const = default;
};

/// Values are held as (value - mean) / deviation, with one pair a column or one for all. Empty if they are unchanged.
struct Scaling {
  std::vector<double> mean{};
  std::vector<double> deviation{};

  /// [N, ...] back in the units of the file, such as a regression model's outputs. The result is float32.
  Tensor restore(const Tensor& values) const;

  bool operator==(const Scaling&) const = default;
};

/// All that is needed to bring new data into the form that a model was trained on, and to name its answers.
struct Preprocessing {
  Task task = Task::classification;
  Shape input_shape{};                     ///< Of one example: [C, H, W] for pictures, [features] for tables.
  int64_t outputs = 0;                     ///< The number of classes, or of regression targets.
  std::vector<std::string> classes{};      ///< Their names, by index.
  std::vector<std::string> class_codes{};  ///< The numbers that stand for them in files, if the names are not those.
  std::vector<Column> columns{};           ///< Of the table, if the data was one.
  Scaling input_scaling{};
  Scaling target_scaling{};
  std::optional<Framing> framing{};

  bool is_pictures() const { return input_shape.rank() == 3; }

  /// JSON, for a model file's metadata.
  std::string to_json() const;
  /// Throws BadFile if the text is not what to_json writes.
  static Preprocessing from_json(std::string_view text);

  bool operator==(const Preprocessing&) const = default;
};

}  // namespace reel::data
