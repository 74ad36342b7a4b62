// A weight's gradient for one row is held as its two factors until it is read. Nobody may be able to tell.

#include "reel/tensor/kernels/deferred.hpp"

#include <limits>

#include "reel/reel.hpp"
#include "tests/support/support.hpp"

namespace reel {
namespace {

using test::same_bits;

/// Gives `w` the gradient gᵀ x.
void backward_through_linear(const Tensor& x, const Tensor& w, const Tensor& g) {
  Tape tape;
  tape.backward(linear(x, w), {.seed = g});
}

Tensor plain_gradient(const Tensor& x, const Tensor& g) { return sum(unsqueeze(g, 2) * unsqueeze(x, 1), {0}); }

using MakeOptimizer = std::function<optim::Optimizer(const Tensor&)>;

const std::vector<MakeOptimizer> every_update = {
    [](const Tensor& w) { return optim::SGD{{w}, {.lr = 0.1}}; },
    [](const Tensor& w) { return optim::SGD{{w}, {.lr = 0.1, .weight_decay = 0.1}}; },
    [](const Tensor& w) { return optim::SGD{{w}, {.lr = 0.1, .momentum = 0.9, .nesterov = true}}; },
    [](const Tensor& w) { return optim::AdamW{{w}, {.amsgrad = true}}; },
    [](const Tensor& w) { return optim::RMSprop{{w}, {.momentum = 0.5, .centered = true}}; },
};

/// Three steps on strided inputs, whose gradients have rows of zeros, as after a ReLU.
Tensor trained(const MakeOptimizer& make, const Shape& sizes, DType dtype, bool reads_gradient) {
  manual_seed(1);
  const Tensor w = parameter(randn(sizes, dtype));
  optim::Optimizer optimizer = make(w);
  for (int step = 0; step < 3; ++step) {
    const Tensor x = transpose(slice(randn({sizes[1], 2}, dtype), 1, 0, 1), 0, 1);
    const Tensor g = relu(randn({1, sizes[0]}, dtype));
    backward_through_linear(x, w, g);
    if (reads_gradient) {
      EXPECT_TRUE(test::close(w.slot().gradient(), plain_gradient(x, g)));
    }
    optimizer.step();
  }
  return w;
}

TEST(DeferredGradient, IsHeldAsFactorsUntilItIsRead) {
  const Tensor w = parameter(zeros({300, 300}));
  backward_through_linear(ones({1, 300}), w, full({1, 300}, 2));
  const Tensor gradient = w.slot().take();
  EXPECT_NE(kernels::factors_of(gradient).a, nullptr);
  EXPECT_TRUE(same_bits(gradient, full({300, 300}, 2)));
  EXPECT_EQ(kernels::factors_of(gradient).a, nullptr);
}

TEST(DeferredGradient, GivesEveryUpdateTheSameBitsWhetherOrNotItWasRead) {
  for (const Shape& sizes : {Shape{192, 256}, Shape{3, 16385}, Shape{301, 333}}) {
    ASSERT_TRUE(kernels::worth_deferring(sizes[0], sizes[1]));
    for (const MakeOptimizer& make : every_update) {
      for (const DType dtype : {DType::f32, DType::f64}) {
        test::on_each_instruction_set([&] {
          const Tensor want = trained(make, sizes, dtype, true);
          test::at_each_thread_count([&] { EXPECT_TRUE(same_bits(trained(make, sizes, dtype, false), want)); });
        });
      }
    }
  }
}

TEST(DeferredGradient, KeepsItsValuesWhenItsOperandsAreWrittenAndAddsUp) {
  const Tensor w = parameter(zeros({300, 300}));
  const Tensor x = ones({1, 300});
  const Tensor g = full({1, 300}, 2);
  backward_through_linear(x, w, g);
  x.assign(scalar(5));
  g.assign(scalar(7));
  backward_through_linear(x, w, g);
  x.assign(scalar(0));
  const Tensor kept = w.slot().gradient();
  optim::SGD{{w}, {.lr = 1}}.step();
  EXPECT_TRUE(same_bits(kept, full({300, 300}, 37)));
  EXPECT_TRUE(same_bits(w, full({300, 300}, -37)));
}

TEST(DeferredGradient, OfZeroTimesInfinityIsNaN) {
  for (const int64_t column : {0, 299}) {
    const Tensor w = parameter(ones({300, 300}));
    const Tensor x = ones({1, 300});
    select(x, 1, column).assign(scalar(std::numeric_limits<double>::infinity()));
    backward_through_linear(x, w, zeros({1, 300}));
    optim::SGD{{w}, {.lr = 1}}.step();
    EXPECT_TRUE(test::close(w, expand(1 - x * 0, w.shape())));
  }
}

}  // namespace
}  // namespace reel
