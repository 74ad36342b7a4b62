#pragma once
// A convolution is bilinear in its input x [N, C, H, W] and its weight [O, C / groups, kH, kW]. These are the result
// y [N, O, outH, outW] and the two adjoints.

#include "reel/tensor/kernels/simd/jobs.hpp"
#include "reel/tensor/tensor.hpp"

namespace reel::kernels {

/// The methods differ in what the lanes of a vector hold. Each has a file in this folder; across_groups shares that of
/// across_channels.
enum class ConvolutionMethod : std::uint8_t {
  cheapest,  ///< By an estimate from the shapes, for each of the three results.
  across_pixels,
  across_channels,
  across_groups,
  winograd,               ///< Only for 3 x 3 or 5 x 5, with no stride or dilation.
  rounded_across_pixels,  ///< These two need has_fast_bf16().
  rounded_across_channels,
};

struct Convolution {
  WindowAxis height, width;
  int64_t groups;
  ConvolutionMethod method = ConvolutionMethod::cheapest;
};

/// The bias [O] may be absent.
Tensor convolve(const Convolution& convolution, const Tensor& x, const Tensor& weight, const Tensor& bias);

Tensor convolution_input_gradient(const Convolution& convolution, const Tensor& g, const Tensor& weight);

struct FilterGradients {
  Tensor weight;
  Tensor bias;  ///< Absent unless it is wanted.
};
FilterGradients convolution_filter_gradients(const Convolution& convolution, const Tensor& g, const Tensor& x,
                                             bool wants_bias = true);

}  // namespace reel::kernels
