// A weight's gradient over a few rows is held as its two factors until it is read. Nobody may be able to tell.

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

/// Three steps on batches whose gradients have rows of zeros, as after a ReLU.
Tensor trained(const MakeOptimizer& make, const Shape& sizes, DType dtype, bool reads_gradient) {
  manual_seed(1);
  const Tensor w = parameter(randn({sizes[1], sizes[2]}, dtype));
  optim::Optimizer optimizer = make(w);
  for (int step = 0; step < 3; ++step) {
    const Tensor x = transpose(randn({sizes[2], sizes[0]}, dtype), 0, 1);
    const Tensor g = relu(randn({sizes[0], sizes[1]}, dtype));
    backward_through_linear(x, w, g);
    if (reads_gradient) {
      EXPECT_TRUE(test::close(w.slot().gradient(), plain_gradient(x, g)));
    }
    optimizer.step();
  }
  return w;
}

TEST(DeferredGradient, IsHeldAsFactorsUntilItIsRead) {
  const Tensor w = parameter(zeros({100, 100}));
  backward_through_linear(ones({2, 100}), w, ones({2, 100}));
  const Tensor gradient = w.slot().take();
  EXPECT_EQ(kernels::factors_of(gradient).terms, 2);
  EXPECT_TRUE(same_bits(gradient, full({100, 100}, 2)));
  EXPECT_EQ(kernels::factors_of(gradient).terms, 0);
}

TEST(DeferredGradient, GivesEveryUpdateTheSameBitsWhetherOrNotItWasRead) {
  for (const Shape& sizes : {Shape{1, 128, 96}, Shape{2, 17, 531}, Shape{3, 131, 65}, Shape{4, 301, 333}}) {
    ASSERT_TRUE(kernels::worth_deferring(sizes[1], sizes[2], sizes[0]));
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
  const Tensor w = parameter(zeros({100, 100}));
  const Tensor x = ones({1, 100});
  const Tensor g = full({1, 100}, 2);
  backward_through_linear(x, w, g);
  x.assign(scalar(5));
  g.assign(scalar(7));
  backward_through_linear(x, w, g);
  x.assign(scalar(0));
  const Tensor kept = w.slot().gradient();
  optim::SGD{{w}, {.lr = 1}}.step();
  EXPECT_TRUE(same_bits(kept, full({100, 100}, 37)));
  EXPECT_TRUE(same_bits(w, full({100, 100}, -37)));
}

TEST(DeferredGradient, OfZeroTimesInfinityIsNaN) {
  for (const int64_t column : {0, 99}) {
    const Tensor w = parameter(ones({100, 100}));
    const Tensor x = ones({1, 100});
    select(x, 1, column).assign(scalar(std::numeric_limits<double>::infinity()));
    backward_through_linear(x, w, zeros({1, 100}));
    optim::SGD{{w}, {.lr = 1}}.step();
    EXPECT_TRUE(test::close(w, expand(1 - x * 0, w.shape())));
  }
}

}  // namespace
}  // namespace reel
