// Picks the method.

#include "reel/tensor/kernels/conv/convolution.hpp"

#include <cmath>

#include "reel/tensor/create.hpp"
#include "reel/tensor/kernels/conv/paired.hpp"
#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/reduce.hpp"

namespace reel::kernels {
namespace {

using conv::Problem;
using conv::Wanted;

/// Each output along this axis reads the input at its own position, and nothing else.
bool is_pointwise(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.input == axis.output && axis.padding == 0 && (axis.stride == 1 || axis.input == 1);
}

ConvolutionMethod cheapest_method(const Problem& problem, bool may_subtract) {
  using enum ConvolutionMethod;
  auto best = std::min({std::pair{cost_across_pixels(problem), across_pixels},
                        std::pair{cost_channels_last(problem, false), across_channels},
                        std::pair{problem.groups > 1 ? cost_channels_last(problem, true) : HUGE_VAL, across_groups},
                        std::pair{may_subtract ? cost_by_winograd(problem) : HUGE_VAL, winograd}});
  if (may_round(problem.x.dtype())) {
    // Winograd's method would magnify the rounding, and so has no such form. The tenth makes a near tie go to float32.
    const Problem paired = with_paired_sizes(problem);
    const auto with_pairing = [&](double cost) { return cost_of_pairing(problem) + 1.1 * cost; };
    best = std::min({best, std::pair{with_pairing(cost_across_pixels(paired)), rounded_across_pixels},
                     std::pair{with_pairing(cost_channels_last(paired, false)), rounded_across_channels}});
  }
  return best.second;
}

void solve(Wanted wanted, Convolution c, const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& y) {
  // The methods cut a picture between its rows, so a signal is stood upright.
  constexpr WindowAxis single{1, 1, 1, 1, 0, 1};
  if (is_pointwise(c.height) && is_pointwise(c.width)) {
    const int64_t area = c.height.input * c.width.input;
    c.height = {area, area, 1, 1, 0, 1};
    c.width = single;
  } else if (is_pointwise(c.height) && c.height.input == 1) {
    c.height = std::exchange(c.width, single);
  }
  Problem problem{wanted,
                  c.height,
                  c.width,
                  x.shape()[0],
                  c.groups,
                  weight.shape()[1],
                  weight.shape()[0] / c.groups,
                  lanes_in_use(x.dtype()),
                  contiguous(x),
                  contiguous(weight),
                  contiguous(bias),
                  contiguous(y)};

  using enum ConvolutionMethod;
  ConvolutionMethod method = c.method == cheapest ? cheapest_method(problem, true) : c.method;
  if (method == winograd) {
    if (solve_by_winograd(problem)) return;
    method = cheapest_method(problem, false);
  }
  if (method == rounded_across_pixels || method == rounded_across_channels) {
    problem = with_paired_weight(problem);
  }
  if (method == across_pixels || method == rounded_across_pixels) return solve_across_pixels(problem);
  solve_channels_last(problem, method == across_groups);
}

}  // namespace

Tensor convolve(const Convolution& convolution, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const int64_t filters = weight.shape()[0];
  Tensor y = raw::allocate({x.shape()[0], filters, convolution.height.output, convolution.width.output}, x.dtype());
  if (x.numel() > 0 && y.numel() > 0) {
    solve(Wanted::output, convolution, x, weight, bias, y);
  } else {
    copy(y, bias.defined() ? raw::view(bias, {filters, 1, 1}, {bias.strides()[0], 1, 1}) : scalar(0, x.dtype()));
  }
  return y;
}

Tensor convolution_input_gradient(const Convolution& convolution, const Tensor& g, const Tensor& weight) {
  const Shape shape{g.shape()[0], weight.shape()[1] * convolution.groups, convolution.height.input,
                    convolution.width.input};
  if (g.numel() == 0 || shape.numel() == 0) return zeros(shape, g.dtype());
  Tensor dx = raw::allocate(shape, g.dtype());
  solve(Wanted::input_gradient, convolution, dx, weight, {}, g);
  return dx;
}

FilterGradients convolution_filter_gradients(const Convolution& convolution, const Tensor& g, const Tensor& x,
                                             bool wants_bias) {
  const Shape shape{g.shape()[1], x.shape()[1] / convolution.groups, convolution.height.kernel,
                    convolution.width.kernel};
  if (g.numel() == 0 || x.numel() == 0) {
    return {zeros(shape, g.dtype()), wants_bias ? fold(Reduce::sum, g, {g.shape(), ~2U}, {shape[0]}) : Tensor{}};
  }
  FilterGradients result{raw::allocate(shape, g.dtype()), wants_bias ? raw::allocate({shape[0]}, g.dtype()) : Tensor{}};
  solve(Wanted::filter_gradients, convolution, x, result.weight, result.bias, g);
  return result;
}

}  // namespace reel::kernels
