#pragma once
// Broadcasting and its adjoint. Each is the other's derivative.

#include "reel/tensor/tensor.hpp"

namespace reel {

struct ReduceToOptions {
  /// A fiber longer than this is folded in runs, whose totals are added in float64. 0 never cuts it.
  int64_t run = 4096;
};

/// Undoes a broadcast. Each cell of the target is the ordered fold of the elements that the broadcast maps to it:
/// from +0.0, add them one at a time in row-major order.
Tensor reduce_to(const Tensor& contribution, const Shape& target, ReduceToOptions options = {});

/// The contribution itself, bit for bit, if it has the target's shape, and otherwise reduce_to.
Tensor sum_to_size(Tensor contribution, const Shape& target);

/// A view that repeats axes of length 1, and new leading ones, to `size`. -1 keeps an axis as it is.
Tensor expand(const Tensor& input, const Shape& size);

}  // namespace reel
