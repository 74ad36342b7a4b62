// Each method of convolution against the plain loop, whichever the costs would choose.

#include "reel/tensor/kernels/conv/convolution.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "reel/tensor/runtime/settings.hpp"
#include "tests/ops/evaluate.hpp"
#include "tests/ops/plain_loops.hpp"
#include "tests/support/support.hpp"

namespace reel::test {
namespace {

using kernels::ConvolutionMethod;

struct Convolutions : ::testing::Test {
  Tensors draw(const Shape& input, const Shape& weight) {
    return {sample.uniform(input), sample.uniform(weight), sample.uniform({weight[0]})};
  }
  Size2 pair(int64_t low, int64_t high) {
    const int64_t height = sample.between(low, high);
    return {height, sample.coin() ? height : sample.between(low, high)};
  }

  static kernels::Convolution describe(const Tensors& t, const Shape& y, const Conv2dOptions& o) {
    const auto axis = [&](int i, int64_t Size2::* side) {
      return kernels::WindowAxis{t[0].size(i), y[i], t[1].size(i), o.stride.*side, o.padding.*side, o.dilation.*side};
    };
    return {axis(2, &Size2::height), axis(3, &Size2::width), o.groups};
  }

  /// The output and the three gradients, which must have the same bits at each thread count.
  static Tensors solve(const kernels::Convolution& c, const Tensors& inputs, const Tensor& seed, DType dtype) {
    const Tensor x = inputs[0].to(dtype), weight = inputs[1].to(dtype), g = seed.to(dtype);
    Tensors first;
    at_each_thread_count([&] {
      const auto [dweight, dbias] = kernels::convolution_filter_gradients(c, g, x);
      const Tensors results = {kernels::convolve(c, x, weight, inputs[2].to(dtype)),
                               kernels::convolution_input_gradient(c, g, weight), dweight, dbias};
      if (first.empty()) first = results;
      expect_same_bits(results, first);
    });
    return first;
  }

  static void check_rounded(kernels::Convolution c, const Tensors& inputs, const Conv2dOptions& o, const Tensor& seed) {
    const Tensors want =
        plain::conv2d({plain::rounded(inputs[0]), plain::rounded(inputs[1]), inputs[2]}, o, plain::rounded(seed));
    for (const auto method : {ConvolutionMethod::rounded_across_pixels, ConvolutionMethod::rounded_across_channels}) {
      SCOPED_TRACE(fmt::format("method {}: {} with {}", static_cast<int>(method), to_string(inputs[0].shape()),
                               to_string(inputs[1].shape())));
      c.method = method;
      expect_close(solve(c, inputs, seed, DType::f32), want);
    }
  }

  static void check(const Tensors& inputs, const Conv2dOptions& o) {
    using enum ConvolutionMethod;
    const Tensors want = plain::conv2d(inputs, o);
    kernels::Convolution c = describe(inputs, want[0].shape(), o);
    const auto is_plain = [](const auto& axis, int64_t side) {
      return axis.kernel == side && axis.stride * axis.dilation == 1;
    };
    const auto is_square = [&](int64_t side) { return is_plain(c.height, side) && is_plain(c.width, side); };
    for (const ConvolutionMethod method : {across_pixels, across_channels, across_groups, winograd}) {
      if (method == across_groups && o.groups == 1) continue;
      if (method == winograd && !is_square(3) && !is_square(5)) continue;
      c.method = method;
      for (const DType dtype : {DType::f32, DType::f64}) {
        SCOPED_TRACE(fmt::format("method {} in {}: {} with {}, stride {}x{}, padding {}x{}, dilation {}x{}",
                                 static_cast<int>(method), to_string(dtype), to_string(inputs[0].shape()),
                                 to_string(inputs[1].shape()), o.stride.height, o.stride.width, o.padding.height,
                                 o.padding.width, o.dilation.height, o.dilation.width));
        on_each_instruction_set([&] { expect_close(solve(c, inputs, seed_for(want[0].shape(), dtype), dtype), want); });
      }
    }
    expect_close(evaluate([&](const Tensors& t) { return conv2d(t[0], t[1], t[2], o); }, inputs), want);
    if (has_fast_bf16()) check_rounded(c, inputs, o, seed_for(want[0].shape(), DType::f32));
  }

  Sampler sample{2025};
};

TEST_F(Convolutions, AnyGeometry) {
  for (int i = 0; i < 120; ++i) {
    const bool usual = i % 4 == 0;
    const Conv2dOptions o = {pair(1, usual ? 1 : 4), pair(0, 4), pair(1, usual ? 1 : 4),
                             sample.among({1, 1, 2, 3, 17})};
    const Size2 kernel = usual && sample.coin() ? Size2(sample.among({3, 5})) : pair(1, 5);
    const int64_t height = std::max<int64_t>(1, o.dilation.height * (kernel.height - 1) + 1 - 2 * o.padding.height);
    const int64_t width = std::max<int64_t>(1, o.dilation.width * (kernel.width - 1) + 1 - 2 * o.padding.width);
    const int64_t most = o.groups > 3 ? 3 : 19;
    const Shape weight = {o.groups * sample.between(1, most), sample.between(1, most), kernel.height, kernel.width};
    check(draw({sample.among({1, 1, 2, 5}), o.groups * weight[1], height + sample.among({0, 1, 3, 8}),
                width + sample.among({0, 1, sample.between(2, 36)})},
               weight),
          o);
  }
}

TEST_F(Convolutions, BundlesBandsPanelsAndPieces) {
  check(draw({33, 1, 28, 28}, {6, 1, 5, 5}), {.padding = 2});
  check(draw({1, 2, 70, 150}, {3, 2, 3, 3}), {.stride = 2, .padding = 3});
  check(draw({2, 5, 67, 45}, {7, 5, 3, 3}), {.padding = {3, 0}});
  check(draw({1, 4, 90, 40}, {5, 4, 3, 2}), {.stride = {3, 1}, .padding = 7, .dilation = 6});
  check(draw({17, 24, 6, 6}, {48, 1, 3, 3}), {.padding = 1, .groups = 24});
  check(draw({2, 18, 60, 50}, {18, 1, 3, 3}), {.stride = 2, .padding = 1, .groups = 18});
  check(draw({70, 33, 2, 2}, {17, 33, 1, 1}), {});
  check(draw({2, 30, 33, 31}, {26, 15, 1, 1}), {.groups = 2});
  check(draw({37, 20, 2, 2}, {83, 20, 3, 3}), {.padding = 1});
  check(draw({1, 140, 5, 6}, {150, 140, 3, 3}), {.padding = 1});
  check(draw({3, 70, 21, 17}, {67, 70, 5, 5}), {.padding = 2});
  check(draw({35, 18, 7, 5}, {20, 9, 3, 3}), {.padding = 1, .groups = 2});
  check(draw({9, 1, 21, 50}, {14, 1, 4, 50}), {});
  check(draw({3, 7, 1, 2100}, {13, 7, 1, 5}), {.stride = {1, 2}, .padding = {0, 6}, .dilation = {1, 3}});
  check(draw({3, 7, 1, 700}, {13, 7, 1, 9}), {.padding = {0, 4}});
}

TEST_F(Convolutions, NanAndInfinityReachOnlyWhatTheyTouch) {
  for (const double special : {HUGE_VAL, std::nan("")}) {
    for (const int64_t stride : {1, 2}) {
      for (const int operand : {0, 1}) {
        const Tensors inputs = draw({3, 34, 9, 10}, {36, 17, 3, 3});
        select(flatten(inputs[operand]), 0, 3255).assign(scalar(special));
        // Whether padding times an infinite weight is NaN is left open.
        check(inputs, {.stride = stride, .padding = 1 - operand, .groups = 2});
      }
    }
  }
}

TEST_F(Convolutions, OperandsInAnyLayout) {
  const Tensors inputs = draw({3, 6, 7, 9}, {5, 6, 3, 2});
  for (const Layout& layout : layouts()) {
    expect_close(evaluate([](const Tensors& t) { return conv2d(t[0], t[1], t[2]); }, inputs, layout),
                 plain::conv2d(inputs, {}));
  }
}

}  // namespace
}  // namespace reel::test
