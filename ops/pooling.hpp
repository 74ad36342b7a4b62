#pragma once
// Each takes [N, C, H, W] or [C, H, W].

#include <optional>

#include "reel/ops/size2.hpp"
#include "reel/tensor/tensor.hpp"

namespace reel {

struct MaxPool2dOptions {
  Size2 stride{};  ///< The kernel size unless given.
  Size2 padding = 0;
  Size2 dilation = 1;
  bool ceil_mode = false;  ///< Keeps a last window that hangs over the edge.
};
Tensor max_pool2d(const Tensor& input, Size2 kernel_size, const MaxPool2dOptions& options = {});

struct AvgPool2dOptions {
  Size2 stride{};  ///< The kernel size unless given.
  Size2 padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<int64_t> divisor_override{};
};
Tensor avg_pool2d(const Tensor& input, Size2 kernel_size, const AvgPool2dOptions& options = {});

/// Averages over windows that are chosen to give `output_size`.
Tensor adaptive_avg_pool2d(const Tensor& input, Size2 output_size);

}  // namespace reel
