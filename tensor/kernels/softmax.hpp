#pragma once

#include "reel/tensor/kernels/simd/jobs.hpp"
#include "reel/tensor/tensor.hpp"

namespace reel::kernels {

/// Probabilities or their logarithms along an axis.
Tensor softmax(SoftmaxKind kind, const Tensor& x, int axis);

/// The gradient of softmax's input, from that of its output y.
Tensor softmax_gradient(SoftmaxKind kind, const Tensor& g, const Tensor& y, int axis);

/// Of each row of a contiguous [rows, columns], in a tensor of `shape`.
Tensor logsumexp(const Tensor& rows, const Shape& shape);

}  // namespace reel::kernels
