#pragma once

#include <cstdint>
#include <optional>

#include "reel/datasets/dataset.hpp"

namespace reel::data {

struct Batch {
  Tensor inputs;
  Tensor targets;  ///< Undefined if the dataset has none.
};

struct BatchOptions {
  int64_t size = 64;
  bool shuffle = false;
  bool drop_last = false;  ///< Leaves out a last batch that is short.
  int shift = 0;           ///< Moves each picture at random, by up to this many pixels along each axis.
  /// Fixes the order and the shifts. Without it, a pass that needs one draws it from the default generator.
  std::optional<std::uint64_t> seed{};
  int64_t start = 0;  ///< The batch to begin at. With the same seed, the rest of the pass is the same.
  /// Gives part `rank` of `ranks` of each batch. The ranks need one seed. A part of a short batch may have no rows.
  int rank = 0;
  int ranks = 1;
};

/// One pass over a dataset. Each batch is gathered when it is asked for.
class Batches {
 public:
  Batches(const Dataset& dataset, const BatchOptions& options);

  /// The number of batches in the whole pass, those before `start` included.
  int64_t size() const { return count_; }
  /// The rows of a batch, over all ranks.
  int64_t rows(int64_t index) const;
  /// The seed that repeats this pass.
  std::uint64_t seed() const { return seed_; }
  Batch operator[](int64_t index) const;

  struct Iterator {
    const Batches* pass;
    int64_t index;

    Batch operator*() const { return (*pass)[index]; }
    Iterator& operator++() {
      ++index;
      return *this;
    }
    bool operator==(const Iterator&) const = default;
  };
  /// Without a given seed, each loop after the first draws a new one, as with PyTorch's DataLoader.
  Iterator begin() const;
  Iterator end() const { return {this, count_}; }

 private:
  void arrange(int64_t examples) const;

  BatchOptions options_;
  Batch all_;
  mutable Tensor order_;
  mutable std::uint64_t seed_ = 0;
  mutable bool begun_ = false;
  int64_t count_ = 0;
};

/// `for (auto [x, y] : batches(train, {.size = 64, .shuffle = true}))`. Each loop shuffles anew.
inline Batches batches(const Dataset& dataset, const BatchOptions& options = {}) { return {dataset, options}; }

}  // namespace reel::data
