#pragma once
// x is any tensor with the elements of `layout`. The weight and the bias may be absent.

#include <array>

#include "reel/tensor/kernels/simd/jobs.hpp"
#include "reel/tensor/tensor.hpp"

namespace reel::kernels {

/// For each group. The variance divides by the count.
struct Statistics {
  Tensor mean;
  Tensor variance;
};

/// Of each row of a contiguous [rows, columns].
Statistics measure(const Tensor& rows);

/// Reads `statistics` if the layout says that they are fixed, and otherwise measures them.
Tensor normalize(const Groups& layout, const Tensor& x, const Tensor& weight, const Tensor& bias,
                 Statistics& statistics);

/// The gradients of x, if it is wanted, and of the weight and the bias, which have rank 1. The first takes
/// over g's buffer if nothing else holds that.
std::array<Tensor, 3> normalize_gradients(const Groups& layout, const Tensor& g, const Tensor& x, const Tensor& weight,
                                          const Statistics& statistics, bool wants_x);

}  // namespace reel::kernels
