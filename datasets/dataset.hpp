#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reel/datasets/preprocessing.hpp"
#include "reel/tensor/tensor.hpp"

namespace reel::data {

/// Examples in memory, one a row. A copy shares the values.
class Dataset {
 public:
  /// No examples.
  Dataset() = default;
  /// From tensors whose first axis counts the examples. uint8 inputs are pixels, and are served as float32 byte / 255.
  /// Integer targets [N] are class indices, and floating ones are for regression. There may be none.
  explicit Dataset(const Tensor& inputs, const Tensor& targets = {});

  int64_t size() const { return inputs_.defined() ? inputs_.size(0) : 0; }
  bool has_targets() const { return targets_.defined(); }

  /// Every input: float32 [N, C, H, W] or [N, features]. Pixels are converted on each call; `batches` needs less
  /// memory.
  Tensor inputs() const;
  /// int64 [N] class indices, or float32 [N, outputs] for regression. Undefined if there are none.
  Tensor targets() const { return targets_; }
  /// The inputs as they are held, which for pixels is uint8.
  const Tensor& stored_inputs() const { return inputs_; }
  /// Where a row came from: its picture's path, or "row 7" of its file, counted from 1.
  std::string source(int64_t row) const;
  /// Takes other tensors, as the constructor does, and keeps the classes' names and the notes. With another number of
  /// rows, it forgets where the rows came from.
  void replace(const Tensor& inputs, const Tensor& targets);

  Preprocessing preprocessing;
  std::vector<std::string> notes;    ///< What the reader understood and decided, a line each.
  std::vector<std::string> files;    ///< The pictures, if each has a file of its own, before any split.
  std::vector<int64_t> row_numbers;  ///< Each row's place before a split, counted from 0.

 private:
  Tensor inputs_;
  Tensor targets_;
};

struct Splits {
  Dataset train;
  Dataset test;
};

struct SplitOptions {
  double test_fraction = 0.2;
  std::uint64_t seed = 0;
};

/// Holds out the same share of each class, chosen by the seed alone. Every class keeps a row for training.
Splits split(const Dataset& all, SplitOptions options = {});

/// Gives each input column and regression target a mean of 0 and a deviation of 1 over the training rows, and treats
/// the test rows alike. Pixels are left as they are. `load` has done this already.
Splits standardize(Splits splits);

/// Lines for a person to read: the rows, the shape, the classes and the readers' notes.
std::string describe(const Splits& splits);

}  // namespace reel::data
