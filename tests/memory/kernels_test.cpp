#include <functional>
#include <vector>

#include "reel/reel.hpp"
#include "tests/memory/heap.hpp"
#include "tests/support/support.hpp"

namespace reel::test {
namespace {

struct Use {
  const char* name;
  std::vector<Shape> shapes;
  std::function<Tensor(const Tensors&)> function;
};

/// A forward and backward pass.
std::function<void()> pass_of(const Use& use) {
  Tensors inputs;
  for (const Shape& shape : use.shapes) inputs.push_back(parameter(randn(shape)));
  return [inputs, function = use.function] {
    Tape tape;
    tape.grad(sum(function(inputs)), inputs);
  };
}

Tensor attend(const Tensors& x) {
  return scaled_dot_product_attention(x[0], x[1], x[1], {.attn_mask = arange(x[1].size(-2)) > 2, .dropout_p = 0.1});
}

/// Each thread has a pool of its own, and which of them takes a part is left to chance.
struct OnOneThread : ::testing::Test {
  void SetUp() override {
    if (!heap::is_watched()) GTEST_SKIP() << "this build cannot watch the system allocator";
    set_num_threads(1);
  }
  void TearDown() override { set_num_threads(threads); }
  int threads = num_threads();
};

TEST_F(OnOneThread, NoKernelCallsTheSystemAllocatorInASteadyStep) {
  const auto convolve = [](const Conv2dOptions& options) {
    return [options](const Tensors& x) { return conv2d(x[0], x[1], {}, options); };
  };
  const auto multiply = [](const Tensors& x) { return matmul(x[0], x[1]); };
  for (const Use& use : std::vector<Use>{
           {"stem", {{4, 3, 32, 32}, {8, 3, 5, 5}}, convolve({.stride = 2})},
           {"3 x 3", {{16, 64, 8, 8}, {64, 64, 3, 3}}, convolve({.padding = 1})},
           {"tiny pictures", {{16, 64, 2, 2}, {64, 64, 3, 3}}, convolve({.stride = 2, .padding = 1})},
           {"depthwise", {{4, 32, 9, 9}, {32, 1, 3, 3}}, convolve({.groups = 32})},
           {"batch norm",
            {{64, 16, 256}},
            [](const Tensors& x) { return batch_norm(x[0], {}, {}, {}, {}, {.training = true}); }},
           {"tiny products", {{100, 3, 3}, {100, 3, 1}}, multiply},
           {"a shared matrix", {{30, 20}, {9, 20, 5}}, multiply},
           {"zeros", {{64, 200}, {200, 300}}, [](const Tensors& x) { return matmul(relu(x[0] - 1), x[1]); }},
           {"attention", {{2, 150, 8}, {2, 200, 8}}, attend}}) {
    const auto pass = pass_of(use);
    for (const Precision precision : {Precision::bf16, Precision::f32}) {
      set_matmul_precision(precision);
      for (int i = 0; i < 3; ++i) pass();
      const int64_t before = heap::requests();
      pass();
      EXPECT_EQ(heap::requests(), before) << use.name;
    }
  }
}

TEST_F(OnOneThread, AttentionAndSharedMatricesNeedNoBlockLargerThanAnOperand) {
  const auto attention = pass_of({"", {{2, 2048, 8}, {1, 2048, 8}}, attend});
  const auto product = pass_of({"", {{128, 128}, {256, 128, 1}}, [](const Tensors& x) { return matmul(x[0], x[1]); }});
  pool::trim();
  heap::refuse_above(200'000);  // The scores would take 34 MB, and the matrix's 256 gradients 17 MB.
  EXPECT_NO_THROW(attention());
  EXPECT_NO_THROW(product());
  heap::refuse_above(SIZE_MAX);
}

}  // namespace
}  // namespace reel::test
