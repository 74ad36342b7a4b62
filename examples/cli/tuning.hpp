#pragma once

#include <optional>

#include "recipe.hpp"

namespace reel::cli {

/// On a small table no one weight decay will do: a network learns a noisy table's noise unless it is held back hard,
/// and a clean table's detail only if it is not. So this tries several, on held-out parts of the training rows.
/// It gives nothing where that would take over a second or so, or where there are too few rows to tell.
std::optional<double> choose_weight_decay(Recipe recipe, const data::Dataset& train);

}  // namespace reel::cli
