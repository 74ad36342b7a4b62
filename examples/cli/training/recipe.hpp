#pragma once

#include <string>

#include "command.hpp"
#include "reel/datasets/dataset.hpp"
#include "reel/framework/optim/optimizers.hpp"
#include "reel/tensor/runtime/settings.hpp"
#include "training/architecture.hpp"

namespace reel::cli {

/// How to train. With the data, it fixes every bit of the result.
struct Recipe {
  /// Checks the values, and fills in the defaults that do not depend on the data.
  explicit Recipe(const Arguments& arguments);

  /// Fills in the rest, so that a small dataset gets enough steps and is not learned by heart.
  void fit(const data::Dataset& train);

  /// The arguments that give this recipe whatever the defaults are.
  Arguments::Values values() const;
  /// For a person to read.
  std::string description() const;

  /// Restarts the random numbers from the seed, and draws the first weights.
  TrainedModel new_model(const data::Preprocessing& form) const;
  optim::Optimizer make_optimizer(const Tensors& parameters) const;

  Architecture architecture;
  std::string optimizer;
  double lr;
  double weight_decay;  ///< Negative until `fit`, unless it was given.
  int64_t epochs;       ///< 0 until `fit`, unless it was given.
  int64_t batch_size;   ///< Likewise.
  bool augment;
  int shift = 0;  ///< In pixels.
  int64_t seed;
  Precision precision;  ///< Of the training steps. Tests are in float32, as `reel eval` is.
};

}  // namespace reel::cli
