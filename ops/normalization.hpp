#pragma once

#include "reel/tensor/tensor.hpp"

namespace reel {

struct LayerNormOptions {
  double eps = 1e-5;
};
/// Brings the last axes, which must be `normalized_shape`, to mean 0 and variance 1, then applies the weight and
/// bias, which have that shape.
Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight = {},
                  const Tensor& bias = {}, LayerNormOptions options = {});

struct BatchNormOptions {
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};
/// Normalises each channel of input [N, C, ...]; the other four are [C] or absent. In training it uses the batch's
/// statistics and writes their moving averages to the running ones. Otherwise it uses the running ones.
Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight = {},
                  const Tensor& bias = {}, BatchNormOptions options = {});

}  // namespace reel
