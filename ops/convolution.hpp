#pragma once

#include "reel/ops/size2.hpp"
#include "reel/tensor/tensor.hpp"

namespace reel {

struct Conv2dOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  int64_t groups = 1;
};

/// input [N, C, H, W] or [C, H, W], weight [out, C / groups, kH, kW], bias [out].
Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, const Conv2dOptions& options = {});

}  // namespace reel
