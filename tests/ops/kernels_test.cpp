// The tuned kernels against plain loops, on seeded shapes that end in every kind of partial vector, tile and block.

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "reel/ops/common.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/raw.hpp"
#include "tests/ops/evaluate.hpp"
#include "tests/ops/plain_loops.hpp"
#include "tests/support/support.hpp"

namespace reel::test {
namespace {

struct Kernels : ::testing::Test {
  /// Small, or next to a multiple of a vector's or a tile's width, or anything up to `most`.
  int64_t awkward(int64_t most) {
    const int64_t near_a_multiple = sample.among({6, 8, 16, 24, 32, 64}) * sample.between(1, 2) + sample.between(-1, 1);
    const int64_t size = sample.among({sample.between(1, 4), near_a_multiple, sample.between(1, most)});
    return size <= most ? size : sample.between(1, most);
  }
  Size2 pair(int64_t low, int64_t high) {
    const int64_t height = sample.between(low, high);
    return {height, sample.coin() ? height : sample.between(low, high)};
  }
  Tensors draw(std::initializer_list<Shape> shapes) {
    Tensors inputs;
    for (const Shape& shape : shapes) inputs.push_back(sample.uniform(shape));
    return inputs;
  }
  /// Few distinct values, so that extremes tie.
  Tensor coarse(const Shape& shape) { return sample.labels(shape, 5).to(DType::f32); }

  /// Runs `function` in both precisions and on each instruction set, with each input in a layout of its own.
  void expect_like(const Tensors& want, const OpFunction& function, const Tensors& inputs, std::string options = "") {
    std::vector<Layout> chosen;
    for (const Tensor& input : inputs) {
      chosen.push_back(layouts()[sample.among({0, 0, 0, 0, 1, 1, 2, 3, 4, 5})]);
      options += fmt::format(" {} {}", chosen.back().name, to_string(input.shape()));
    }
    SCOPED_TRACE(options);
    for (const DType precision : {DType::f32, DType::f64}) {
      SCOPED_TRACE(to_string(precision));
      Tensors converted = inputs;
      for (Tensor& x : converted) x = x.to(is_floating(x.dtype()) ? precision : x.dtype());
      const auto rearranged = [&](Tensors x) {
        for (std::size_t i = 0; i < x.size(); ++i) x[i] = chosen[i].of(x[i]);
        return function(x);
      };
      on_each_instruction_set([&] { expect_close(evaluate_at_each_thread_count(rearranged, converted), want); });
    }
  }

  Sampler sample{2024};
};

std::string text(Size2 size) { return fmt::format("{}x{}", size.height, size.width); }

/// Sizes that span several cache blocks or threads in one or two dimensions.
const std::vector<Shape> long_products = {{3, 4100, 5},  {1, 1500, 131}, {131, 1500, 1}, {1, 9001, 1},   {2100, 7, 19},
                                          {19, 7, 2100}, {64, 784, 128}, {67, 1100, 83}, {261, 70, 530}, {5, 0, 7}};

TEST_F(Kernels, Matmul) {
  const auto check = [&](int64_t batch, int64_t m, int64_t k, int64_t n) {
    const Tensors x = draw({{batch, m, k}, {sample.coin() ? batch : 1, k, n}});
    expect_like(plain::matmul(x), [](const Tensors& t) { return matmul(t[0], t[1]); }, x);
  };
  for (int i = 0; i < 80; ++i) {
    const Shape s = {sample.among({1, 1, 2, 5}), awkward(100), awkward(100), awkward(140)};
    check(s[0], s[1], s[2], s[3]);
  }
  for (const Shape& s : long_products) check(1, s[0], s[1], s[2]);
  check(130, 17, 16, 33);
}

TEST_F(Kernels, StacksOfTinyMatrices) {
  for (int i = 0; i < 60; ++i) {
    const int64_t batch = i == 0 ? 20000 : 7 + awkward(70);
    const Shape s = {sample.between(1, 9), sample.between(1, 9), sample.between(1, 9)};
    const Tensors x = draw({{batch, s[0], s[1]}, {i % 4 == 3 ? 1 : batch, s[1], s[2]}});
    if (i % 5 == 1) select(flatten(x[0]), 0, 5).assign(scalar(i % 2 == 0 ? NAN : INFINITY));
    expect_like(plain::matmul(x), [](const Tensors& t) { return matmul(t[0], t[1]); }, x);
  }
}

TEST_F(Kernels, ProductsSumTheGradientOfABroadcastOperand) {
  for (int i = 0; i < 60; ++i) {
    const Shape batch = {sample.between(1, 4), sample.between(1, 9), sample.between(1, 3)};
    const auto some_of_batch = [&] {
      Shape own = batch.slice(static_cast<int>(sample.among({0, 0, 1, 3})), 3);
      for (int axis = 0; axis < own.rank(); ++axis) own[axis] = sample.coin() ? own[axis] : 1;
      return own;
    };
    const int64_t m = awkward(40), k = awkward(40), n = awkward(40);
    const Tensors x = draw({join(some_of_batch(), {m, k}), join(some_of_batch(), {k, n})});
    const auto term_by_term = [](const Tensors& t) { return sum(unsqueeze(t[0], -1) * unsqueeze(t[1], -3), {-2}); };
    expect_like(
        evaluate(term_by_term, {x[0].to(DType::f64), x[1].to(DType::f64)}),
        [](const Tensors& t) { return matmul(t[0], t[1]); }, x);
  }
}

TEST_F(Kernels, SkippingZerosKeepsTheBits) {
  for (int i = 0; i < 48; ++i) {
    const int64_t m = 15 + awkward(120), k = i < 4 ? 800 : 31 + awkward(260), n = 127 + awkward(200);
    // The smallest terms underflow to -0, which a later zero's term turns into +0.
    const double size = i % 6 == 5 ? 1e-25 : 1;
    const Tensor values = where(sample.uniform({m, k}) > (i % 2 == 0 ? 0.7 : 0.2), sample.uniform({m, k}) * size, 0);
    const Tensor b = sample.uniform({k, n}) * size;
    const Tensor bias = i % 3 == 0 ? sample.uniform({n}) : Tensor{};
    if (i % 4 == 1) select(select(b, 0, k / 2), 0, n / 3).assign(scalar(i % 8 == 1 ? NAN : -INFINITY));
    if (i % 8 == 2) select(select(values, 0, m / 2), 0, k / 3).assign(scalar(NAN));
    const Tensor a = sample.coin() ? values : transpose(transpose(values, 0, 1).clone(), 0, 1);
    const auto multiply = [&](bool dense) {
      const Tensor c = raw::allocate({m, n}, DType::f32);
      kernels::launch(kernels::Product<float>{.m = m,
                                              .n = n,
                                              .k = k,
                                              .a = {raw::data<float>(a), a.strides()[0], a.strides()[1]},
                                              .b = {raw::data<float>(b), n, 1},
                                              .c = raw::data<float>(c),
                                              .c_row_stride = n,
                                              .column_bias = raw::data_or_null<float>(bias),
                                              .only_outer_tiles = dense});
      return where(c != c, NAN, c);
    };
    SCOPED_TRACE(fmt::format("case {}: {} x {} x {}", i, m, k, n));
    everywhere([&] { EXPECT_TRUE(same_bits(multiply(false), multiply(true))); });
    const Tensors x = {a, transpose(b, 0, 1), bias.defined() ? bias : zeros({n})};
    expect_like(plain::linear(x), [](const Tensors& t) { return linear(t[0], t[1], t[2]); }, x);
  }
}

TEST_F(Kernels, Linear) {
  std::vector<Shape> sizes = long_products;
  for (const int64_t batch : {385, 1025, 5300}) sizes.push_back({batch, 37, 29});  // Threads share its blocks.
  for (int i = 0; i < 80; ++i) sizes.push_back({awkward(140), awkward(200), awkward(140)});
  for (const Shape& s : sizes) {
    const Tensors x = draw({{s[0], s[1]}, {s[2], s[1]}, {s[2]}});
    expect_like(plain::linear(x), [](const Tensors& t) { return linear(t[0], t[1], t[2]); }, x);
  }
}

TEST_F(Kernels, Pooling) {
  for (int i = 0; i < 80; ++i) {
    const bool usual = i % 3 == 0;
    const Size2 kernel = usual ? Size2(2) : pair(1, 4);
    const Size2 stride = usual ? kernel : pair(1, 4);
    const Size2 padding =
        usual ? Size2(0) : Size2{sample.between(0, kernel.height / 2), sample.between(0, kernel.width / 2)};
    const MaxPool2dOptions max = {stride, padding, pair(1, usual ? 1 : 2), sample.coin()};
    const AvgPool2dOptions avg = {stride, padding, sample.coin(), sample.coin()};
    const Shape shape = {i < 2 ? 400 : awkward(9), max.dilation.height * kernel.height + awkward(9) - 1,
                         max.dilation.width * kernel.width + awkward(70) - 1};
    const Size2 output_size = pair(1, 9);
    const Tensors x = {sample.coin() ? coarse(shape) : sample.uniform(shape)};
    SCOPED_TRACE(fmt::format("kernel {} stride {} padding {}", text(kernel), text(stride), text(padding)));
    expect_like(
        plain::max_pool2d(x, kernel, max), [&](const Tensors& t) { return max_pool2d(t[0], kernel, max); }, x,
        fmt::format("max, dilation {} ceil_mode {}", text(max.dilation), max.ceil_mode));
    expect_like(
        plain::avg_pool2d(x, kernel, avg), [&](const Tensors& t) { return avg_pool2d(t[0], kernel, avg); }, x,
        fmt::format("avg, ceil_mode {} count_include_pad {}", avg.ceil_mode, avg.count_include_pad));
    expect_like(
        plain::adaptive_avg_pool2d(x, output_size),
        [&](const Tensors& t) { return adaptive_avg_pool2d(t[0], output_size); }, x, "adaptive " + text(output_size));
  }
}

TEST_F(Kernels, MaxPoolingThatHalvesThePicture) {
  for (int i = 0; i < 40; ++i) {
    const Shape shape = {i == 0 ? 900 : awkward(9), 2 * awkward(9), 2 * awkward(70)};
    const Tensors x = {i % 2 == 0 ? coarse(shape) : sample.uniform(shape)};
    if (i % 4 == 1) select(flatten(x[0]), 0, shape.numel() / 2).assign(scalar(i % 8 == 1 ? INFINITY : -INFINITY));
    expect_like(plain::max_pool2d(x, 2, {.stride = 2}), [](const Tensors& t) { return max_pool2d(t[0], 2); }, x);
  }
}

TEST_F(Kernels, LayerNorm) {
  std::vector<Shape> shapes = {{4200, 9}, {3, 4200}, {1030, 64}, {5, 1}};
  for (int i = 0; i < 40; ++i) shapes.push_back({awkward(70), 3 + awkward(200)});
  for (const Shape& s : shapes) {
    const Tensors x = draw({s, {s[1]}, {s[1]}});
    expect_like(plain::layer_norm(x), [](const Tensors& t) { return layer_norm(t[0], t[1].shape(), t[1], t[2]); }, x);
  }
}

TEST_F(Kernels, BatchNorm) {
  std::vector<Shape> shapes = {{4200, 9, 1},  {1, 3, 4200},  {33, 6, 400},
                               {45, 12, 250}, {700, 200, 1}, {130, 21, 49}};  // The last three go in pieces.
  for (int i = 0; i < 40; ++i) shapes.push_back({3 + awkward(17), awkward(35), sample.among({1, awkward(50)})});
  for (const Shape& s : shapes) {
    const Tensors x = draw({s, {s[1]}, {s[1]}});
    expect_like(
        plain::batch_norm(x), [](const Tensors& t) { return batch_norm(t[0], {}, {}, t[1], t[2], {.training = true}); },
        x);
  }
}

TEST_F(Kernels, BatchNormInPiecesMeasuresFarFromZeroAndKeepsNanInItsChannel) {
  const Tensor x = sample.uniform({90, 3, 500}) + sample.uniform({90, 1, 1}) + 3000;
  select(flatten(x), 0, 50'500).assign(scalar(NAN));
  const Tensor exact = x.to(DType::f64);
  everywhere([&] {
    const Tensor means = zeros({3}), variances = zeros({3});
    batch_norm(x, means, variances, {}, {}, {.training = true, .momentum = 1});
    EXPECT_TRUE(close(means, mean(exact, {0, 2}), 2e-7, 0));
    EXPECT_TRUE(close(variances, var(exact, {0, 2}), 1e-4, 0));
    const auto with_those = [&](const Tensors& t) { return batch_norm(t[0], means, variances, t[1], t[2]); };
    const auto by_formula = [&](const Tensors& t) {
      const auto column = [](const Tensor& values) { return unsqueeze(values, 1).to(DType::f64); };
      return (t[0] - column(means)) / sqrt(column(variances) + 1e-5) * column(t[1]) + column(t[2]);
    };
    const Tensor weight = tensor({0.5, -2.0, 1.0}, DType::f32);
    expect_close(evaluate(with_those, {x, weight, weight}), evaluate(by_formula, {exact, weight, weight}));
  });
}

TEST_F(Kernels, Attention) {
  // Batch, queries, keys, and the widths of a key and a value.
  std::vector<Shape> sizes = {{8, 64, 64, 16, 16},  {1, 270, 270, 3, 2}, {2, 1, 1100, 8, 8}, {1, 5, 7, 300, 130},
                              {3, 130, 400, 5, 17}, {2, 200, 300, 4, 3}, {1, 400, 100, 2, 2}};
  for (int i = 0; i < 45; ++i)
    sizes.push_back({sample.between(1, 3), awkward(70), awkward(70), awkward(33), awkward(33)});
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const Shape s = sizes[i];
    const bool is_causal = i < 7 ? i != 2 && i != 5 : sample.coin();
    Tensors x = draw({{s[0], s[1], s[3]}, {s[0], s[2], s[3]}, {s[0], s[2], s[4]}});
    if (i % 3 == 2) x.push_back(sample.uniform({s[1], s[2]}) > 0);
    const auto attend = [&](const Tensors& t) {
      return scaled_dot_product_attention(t[0], t[1], t[2],
                                          {.attn_mask = t.size() > 3 ? t[3] : Tensor{}, .is_causal = is_causal});
    };
    expect_like(plain::attention(x, is_causal), attend, x, is_causal ? "causal" : "");
  }
}

/// With the whole matrix of scores.
Tensor attention_in_ops(const Tensors& t, const AttentionOptions& options) {
  const Tensor& mask = options.attn_mask;
  Tensor scores = matmul(t[0], transpose(t[1], -1, -2)) / std::sqrt(static_cast<double>(t[0].size(-1)));
  if (mask.defined()) scores = is_floating(mask.dtype()) ? scores + mask : where(mask, scores, -INFINITY);
  if (options.is_causal) scores = where(tril(ones({scores.size(-2), scores.size(-1)})) > 0, scores, -INFINITY);
  return matmul(dropout(attention_softmax(scores), {.p = options.dropout_p}), t[2]);
}

TEST_F(Kernels, AttentionWithMasksDropoutAndSharedKeys) {
  const Tensor hidden = where(sample.uniform({2, 1, 1, 210}) > 0, sample.uniform({150, 210}), -INFINITY);
  const Tensor blind_rows = expand(sample.uniform({150, 1}) > 0, {3, 150, 210});
  const Tensor far_below = where(sample.uniform({150, 1}) > 0, sample.uniform({150, 210}), -1e30);
  for (const Tensor& mask : {Tensor{}, hidden, hidden > 0, blind_rows, far_below, sample.uniform({210}) > 0}) {
    for (const double p : {0.0, 0.3, 1.0}) {
      SCOPED_TRACE(fmt::format("mask {}, dropout {}", mask.defined() ? to_string(mask.shape()) : "none", p));
      const Tensors x = draw({{2, 3, 150, 9}, {2, 1, 210, 9}, {2, 3, 210, 20}});
      const AttentionOptions options{mask, p, sample.coin()};
      const auto in_blocks = [&](const Tensors& t) {
        manual_seed(5);
        return scaled_dot_product_attention(t[0], t[1], t[2], options);
      };
      manual_seed(5);
      const Tensors want = evaluate([&](const Tensors& t) { return attention_in_ops(t, options); }, x);
      const Generator after = default_generator();
      on_each_instruction_set([&] { expect_close(evaluate_at_each_thread_count(in_blocks, x), want); });
      expect_close(evaluate(in_blocks, x, layouts()[0], true), want);
      EXPECT_TRUE(default_generator() == after);
    }
  }
}

TEST_F(Kernels, AttentionPassesOnNanAndInfinity) {
  for (const double special : {HUGE_VAL, std::nan("")}) {
    for (const int operand : {0, 1, 2}) {
      const Tensors x = draw({{2, 70, 5}, {2, 200, 5}, {2, 200, 6}});
      select(flatten(x[operand]), 0, 333).assign(scalar(special));
      const Tensors want = evaluate([](const Tensors& t) { return attention_in_ops(t, {}); }, x);
      on_each_instruction_set([&] {
        const Tensors got =
            evaluate([](const Tensors& t) { return scaled_dot_product_attention(t[0], t[1], t[2]); }, x);
        expect_close({got[0]}, {plain::attention(x, false)[0]});
        for (std::size_t i = 1; i < got.size(); ++i) EXPECT_TRUE(same_bits(isfinite(got[i]), isfinite(want[i]))) << i;
      });
    }
  }
}

/// [outer, length, inner].
std::vector<Shape> lines(Kernels& test) {
  std::vector<Shape> shapes = {{1, 9001, 1}, {3, 4100, 2}, {2100, 10, 1}, {1, 10, 2100}};
  for (int i = 0; i < 20; ++i)
    shapes.push_back({test.awkward(20), test.awkward(130), test.sample.among({1, test.awkward(35)})});
  return shapes;
}

TEST_F(Kernels, ReductionsAndScansAlongAnAxis) {
  using enum plain::AlongAxis;
  const std::vector<std::pair<plain::AlongAxis, OpFunction>> ops = {
      {mean, [](const Tensors& t) { return reel::mean(t[0], {1}, {.keepdim = true}); }},
      {prod, [](const Tensors& t) { return reel::prod(t[0], 1, {.keepdim = true}); }},
      {amax, [](const Tensors& t) { return reel::amax(t[0], {1}, {.keepdim = true}); }},
      {amin, [](const Tensors& t) { return reel::amin(t[0], {1}, {.keepdim = true}); }},
      {logsumexp, [](const Tensors& t) { return reel::logsumexp(t[0], {1}, {.keepdim = true}); }},
      {var, [](const Tensors& t) { return reel::var(t[0], {1}, {.correction = 0, .keepdim = true}); }},
      {cumsum, [](const Tensors& t) { return reel::cumsum(t[0], 1); }},
      {softmax, [](const Tensors& t) { return reel::softmax(t[0], 1); }},
      {log_softmax, [](const Tensors& t) { return reel::log_softmax(t[0], 1); }}};
  for (const auto& [op, function] : ops) {
    for (const Shape& shape : lines(*this)) {
      Tensor x = sample.coin() ? coarse(shape) - 5 : sample.uniform(shape, DType::f32, -5, 5);
      if (op == prod) x = sample.mixed(shape, DType::f32, {-100}, 1 / static_cast<double>(shape[1])) / 100 + 1;
      expect_like(plain::along_axis({x}, op), function, {x}, fmt::format("AlongAxis {}", static_cast<int>(op)));
    }
  }
}

TEST_F(Kernels, NanWinsAtEveryPosition) {
  constexpr int64_t n = 70;
  const Tensor on_diagonal = eye(n, DType::boolean);
  const Tensor all_nan = full({n}, NAN);
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Tensor x = masked_fill(sample.uniform({n, n}, dtype), on_diagonal, NAN);
    on_each_instruction_set([&] {
      for (const int64_t axis : {0, 1}) {
        for (const Tensor& y : {amax(x, {axis}), amin(x, {axis}), logsumexp(x, {axis})}) EXPECT_TRUE(close(y, all_nan));
        for (const Tensor& y : {argmax(x, axis), argmin(x, axis)}) EXPECT_TRUE(same_bits(y, arange(n)));
      }
      for (const Tensor& y : {relu(x), clamp(x, 0, 1), maximum(x, 0), maximum(0, x), minimum(x, 0), minimum(0, x)}) {
        EXPECT_TRUE(same_bits(y != y, on_diagonal));
      }
      for (const Tensor& picture : {x, pad(x, {1, -1})}) {
        const Tensor largest = max_pool2d(unsqueeze(picture, 0), 2);
        const Tensor average = avg_pool2d(unsqueeze(picture, 0), 2);
        EXPECT_TRUE(same_bits(largest != largest, average != average));
      }
    });
  }
}

TEST_F(Kernels, ArgmaxAndArgminFindTheFirstExtreme) {
  for (const Shape& shape : lines(*this)) {
    const Tensor x = sample.labels(shape, shape[1]).to(DType::f32);
    const std::vector<float> by_line = transpose(x, 1, 2).to_vector<float>();
    std::vector<int64_t> largest, smallest;
    for (auto line = by_line.begin(); line != by_line.end(); line += shape[1]) {
      largest.push_back(std::max_element(line, line + shape[1]) - line);
      smallest.push_back(std::min_element(line, line + shape[1]) - line);
    }
    everywhere([&] {
      EXPECT_TRUE(same_bits(argmax(x, 1), tensor(largest, shape.without(1)))) << shape;
      EXPECT_TRUE(same_bits(argmin(x, 1), tensor(smallest, shape.without(1)))) << shape;
    });
  }
}

}  // namespace
}  // namespace reel::test
