// Precision::bf16 against plain loops on rounded operands. Each method of convolution is in convolution_test.cpp.

#include <cmath>

#include <fmt/format.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "reel/reel.hpp"
#include "tests/ops/evaluate.hpp"
#include "tests/ops/plain_loops.hpp"
#include "tests/support/support.hpp"

namespace reel::test {
namespace {

struct InBf16 : ::testing::Test {
  void SetUp() override { set_matmul_precision(Precision::bf16); }
  void TearDown() override { set_matmul_precision(Precision::f32); }

  /// a b as a large product gives it with the instruction set in use, in float64. Both are matrices, or stacks.
  static Tensor times(const Tensor& a, const Tensor& b) {
    const auto operand = [](const Tensor& x) {
      return reshape(has_fast_bf16() ? plain::rounded(x) : x, {-1, x.size(-2), x.size(-1)});
    };
    const Tensor stack = plain::matmul({operand(a), operand(b)})[0];
    return a.rank() == 2 ? squeeze(stack, {0}) : stack;
  }
  static Tensor turned(const Tensor& x) { return transpose(x, -2, -1); }

  static Tensors in_float32(const OpFunction& function, const Tensors& inputs) {
    set_matmul_precision(Precision::f32);
    Tensors results = evaluate(function, inputs);
    set_matmul_precision(Precision::bf16);
    return results;
  }

  /// Where one product feeds another, a last bit now and then tips a rounding. So only the mean error is as small as
  /// float32's, and a hundredth of what rounding itself changes.
  static void expect_close_on_average(const Tensors& got, const Tensors& want, double share = 3e-5) {
    ASSERT_EQ(got.size(), want.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      const Tensor exact = want[i].to(DType::f64);
      EXPECT_LE(mean(abs(got[i].to(DType::f64) - exact)).item(), share * mean(abs(exact)).item()) << "tensor " << i;
    }
  }

  /// For ops whose roundings are too many to follow here.
  static void expect_near_float32(const OpFunction& function, const Tensors& inputs) {
    const Tensors got = evaluate_at_each_thread_count(function, inputs);
    const Tensors exact = in_float32(function, inputs);
    expect_close_on_average(got, exact, 1e-2);
    EXPECT_EQ(static_cast<bool>(same_bits(got[0], exact[0])), !has_fast_bf16());
  }

  static void check_linear(const Tensors& x, const Layout& layout = layouts()[0]) {
    SCOPED_TRACE(fmt::format("{} by {}, {}", to_string(x[0].shape()), to_string(x[1].shape()), layout.name));
    const auto function = [&](const Tensors& t) { return linear(layout.of(t[0]), layout.of(t[1]), t[2]); };
    const Tensor g = seed_for({x[0].size(0), x[1].size(0)}, DType::f32);
    expect_close(evaluate_at_each_thread_count(function, x), {times(x[0], turned(x[1])) + x[2].to(DType::f64),
                                                              times(g, x[1]), times(turned(g), x[0]), sum(g, {0})});
  }
  Tensors draw_linear(const Shape& s) {
    return {sample.uniform({s[0], s[1]}), sample.uniform({s[2], s[1]}), sample.uniform({s[2]})};
  }

  Sampler sample{2026};
};

TEST(Precision, IsFloat32ByDefault) { EXPECT_EQ(matmul_precision(), Precision::f32); }

TEST_F(InBf16, LinearRoundsItsOperandsInEveryLayout) {
  for (int i = 0; i < 36; ++i) {
    const Shape sizes{sample.between(41, 110), sample.between(41, 110), sample.between(41, 150)};
    check_linear(draw_linear(sizes), layouts()[i % layouts().size()]);
  }
  for (const Shape& sizes : std::vector<Shape>{{16, 64, 64}, {67, 1601, 17}, {3100, 37, 29}, {530, 771, 131}}) {
    check_linear(draw_linear(sizes));
  }
  on_each_instruction_set([&] { check_linear(draw_linear({64, 65, 66})); });
}

TEST_F(InBf16, NanAndInfinityReachOnlyWhatTheyTouch) {
  for (const double special : {HUGE_VAL, -HUGE_VAL, std::nan("")}) {
    for (const int operand : {0, 1}) {
      const Tensors x = draw_linear({45, 47, 49});
      for (const int64_t place : {100, 201, -1}) select(flatten(x[operand]), 0, place).assign(scalar(special));
      check_linear(x);
    }
  }
}

TEST_F(InBf16, SkippedZerosStillMeetNanAndInfinity) {
  for (int i = 0; i < 8; ++i) {
    Tensors x = draw_linear({61, i == 0 ? 901 : 133, 200});
    x[0] = where(sample.uniform(x[0].shape()) > 0.8, x[0], 0);
    select(x[0], 0, 5).assign(scalar(0));
    select(x[2], 0, 7).assign(scalar(1e-40));
    if (i >= 4) select(select(x[1], 0, 70), 0, 10 + i).assign(scalar(i < 6 ? NAN : INFINITY));
    check_linear(x);
  }
}

#ifdef __x86_64__
TEST_F(InBf16, APairWithOneZeroCountsInAProgramThatTakesSubnormalsForZero) {
  Tensors x = draw_linear({61, 133, 200});
  x[0] = where(sample.uniform(x[0].shape()) > 0.8, x[0], 0);
  const SingleThreaded alone;
  _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
  const Tensor got = linear(x[0], x[1]);
  _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_OFF);
  EXPECT_TRUE(same_bits(got, linear(x[0], x[1])));
}
#endif

TEST_F(InBf16, StacksOfProductsRoundTheirOperands) {
  for (const int64_t batch : {2, 9}) {
    const Tensors x{sample.uniform({batch, 45, 50}), sample.uniform({batch, 50, 64})};
    const Tensor g = seed_for({batch, 45, 64}, DType::f32);
    expect_close(evaluate_at_each_thread_count([](const Tensors& t) { return matmul(t[0], t[1]); }, x),
                 {times(x[0], x[1]), times(g, turned(x[1])), times(turned(x[0]), g)});
  }
}

TEST_F(InBf16, SmallProductsAndFloat64AreUntouched) {
  const auto dense = [](const Tensors& t) { return linear(t[0], t[1], t[2]); };
  for (const Shape& sizes : std::vector<Shape>{{1, 784, 128}, {15, 300, 300}, {500, 300, 10}, {32, 32, 32}}) {
    const Tensors x = draw_linear(sizes);
    expect_same_bits(evaluate(dense, x), in_float32(dense, x));
  }
  const auto convolve = [](const Tensors& t) { return conv2d(t[0], t[1], {}, {.stride = 2}); };
  const Tensors x{sample.uniform({8, 32, 17, 17}, DType::f64), sample.uniform({64, 32, 3, 3}, DType::f64)};
  expect_same_bits(evaluate(convolve, x), in_float32(convolve, x));
  const Tensors wide{flatten(x[1], 1), flatten(x[1], 1), zeros({64}, DType::f64)};
  expect_same_bits(evaluate(dense, wide), in_float32(dense, wide));
}

TEST_F(InBf16, ALargeConvolutionRoundsItsOperands) {
  const Tensors x{sample.uniform({16, 32, 17, 17}), sample.uniform({64, 32, 3, 3}), sample.uniform({64})};
  const Conv2dOptions options{.stride = 2};
  on_each_instruction_set([&] {
    const auto operand = [](const Tensor& t) { return has_fast_bf16() ? plain::rounded(t) : t; };
    expect_close(
        evaluate_at_each_thread_count([&](const Tensors& t) { return conv2d(t[0], t[1], t[2], options); }, x),
        plain::conv2d({operand(x[0]), operand(x[1]), x[2]}, options, operand(seed_for({16, 64, 8, 8}, DType::f32))));
  });
}

TEST_F(InBf16, AttentionRoundsTheOperandsOfEachProduct) {
  const Tensor q = sample.uniform({3, 128, 25}), k = sample.uniform({3, 91, 25}), v = sample.uniform({3, 91, 33});
  const Tensor g = seed_for({3, 128, 33}, DType::f32);
  const Tensor scores = times(q, turned(k)) / 5;
  const Tensor weights = exp(scores - amax(scores, {2}, {.keepdim = true}));
  const Tensor total = sum(weights, {2}, {.keepdim = true});
  const Tensor y = times(weights, v) / total, p = weights / total;
  const Tensor ds = p * (times(g, turned(v)) - sum(y * g.to(DType::f64), {2}, {.keepdim = true})) / 5;
  const auto attend = [](const Tensors& t) { return scaled_dot_product_attention(t[0], t[1], t[2]); };
  expect_close_on_average(evaluate_at_each_thread_count(attend, {q, k, v}),
                          {y, times(ds, k), times(turned(ds), q), times(turned(p), g)});

  for (const double special : {HUGE_VAL, std::nan("")}) {
    for (const int operand : {0, 1, 2}) {
      const Tensors x{q.clone(), k.clone(), v.clone()};
      select(flatten(x[operand]), 0, 333).assign(scalar(special));
      const Tensors got = evaluate(attend, x), want = in_float32(attend, x);
      for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(same_bits(isfinite(got[i]), isfinite(want[i]))) << i;
    }
  }
}

TEST_F(InBf16, AttentionOverSeveralBlocksIsNearFloat32) {
  const AttentionOptions options{.attn_mask = sample.uniform({230, 230}) > -0.5, .is_causal = true};
  expect_near_float32([&](const Tensors& t) { return scaled_dot_product_attention(t[0], t[1], t[2], options); },
                      {sample.uniform({2, 230, 32}), sample.uniform({2, 230, 32}), sample.uniform({2, 230, 20})});
}

TEST_F(InBf16, ARecurrentLayerRoundsTheOperandsOfEachProduct) {
  constexpr int64_t steps = 5, batch = 32, features = 37, width = 81;
  const Tensor x = sample.uniform({steps, batch, features}), g = seed_for({steps, batch, width}, DType::f32);
  const Tensor w_ih = sample.uniform({width, features}) / 4, w_hh = sample.uniform({width, width}) / 8;
  Tensors h{zeros({batch, width}, DType::f64)};
  for (const Tensor& row : unbind(x))
    h.push_back(tanh(times(row, turned(w_ih)) + times(h[h.size() - 1], turned(w_hh))));
  Tensors da = unbind(g.to(DType::f64));
  for (int64_t t = steps - 1; t >= 0; --t) {
    if (t + 1 < steps) da[t] = da[t] + times(da[t + 1], w_hh);
    da[t] = da[t] * (1 - square(h[t + 1]));
  }
  const Tensor all = cat(da), states = stack(h);
  const auto run = [](const Tensors& t) { return rnn_tanh(t[0], {}, {t[1], t[2]}, {.has_biases = false}).output; };
  expect_close_on_average(
      evaluate_at_each_thread_count(run, {x, w_ih, w_hh}),
      {slice(states, 0, 1), reshape(times(all, w_ih), x.shape()), times(turned(all), flatten(x, 0, 1)),
       times(turned(all), flatten(slice(states, 0, 0, steps), 0, 1))});

  for (const double special : {HUGE_VAL, std::nan("")}) {
    select(flatten(x), 0, 3000).assign(scalar(special));
    const Tensors got = evaluate(run, {x, w_ih, w_hh}), want = in_float32(run, {x, w_ih, w_hh});
    for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(same_bits(isfinite(got[i]), isfinite(want[i]))) << i;
  }
}

TEST_F(InBf16, GatedLayersOverRowsOfUnequalLengthsAreNearFloat32) {
  const RecurrentOptions options{.lengths = sample.labels({70}, 9) + 1};
  const auto draw = [&](int64_t gates) {
    return Tensors{sample.uniform({9, 70, 20}), sample.uniform({gates * 48, 20}) / 4,
                   sample.uniform({gates * 48, 48}) / 4, sample.uniform({gates * 48}), sample.uniform({gates * 48})};
  };
  expect_near_float32([&](const Tensors& t) { return lstm(t[0], {}, {t[1], t[2], t[3], t[4]}, options).output; },
                      draw(4));
  expect_near_float32([&](const Tensors& t) { return gru(t[0], {}, {t[1], t[2], t[3], t[4]}, options).output; },
                      draw(3));
}

TEST_F(InBf16, OrthogonalWeightsAreStillOrthogonal) {
  const Tensor weight = zeros({200, 200});
  nn::init::orthogonal(weight);
  const Tensor exact = weight.to(DType::f64);
  EXPECT_TRUE(close(linear(exact, exact), eye(200), 0, 1e-5));
}

}  // namespace
}  // namespace reel::test
