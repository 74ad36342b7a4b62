#pragma once

#include "reel/tensor/tensor.hpp"

namespace reel {

/// [..., m, k] times [..., k, n] gives [..., m, n]; the leading axes broadcast. A vector counts as a row on the left
/// and as a column on the right, and that axis is dropped from the result.
Tensor matmul(const Tensor& input, const Tensor& other);

/// input [..., in] times the transpose of weight [out, in], plus bias [out].
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {});

}  // namespace reel
