#include "reel/reel.hpp"
#include "tests/memory/heap.hpp"
#include "tests/support/support.hpp"

namespace reel::test {
namespace {

TEST(ModulesAndOptimizers, MakeNoCallToTheSystemAllocatorInASteadyStep) {
  if (!heap::is_watched()) GTEST_SKIP() << "this build cannot watch the system allocator";
  const nn::Sequential model{nn::Conv2d{1, 2, 3}, nn::BatchNorm2d{2}, nn::ReLU{},      nn::MaxPool2d{2},
                             nn::Flatten{},       nn::Dropout{0.1},   nn::Linear{8, 3}};
  const Tensor x = randn({4, 1, 6, 6});
  const Tensors parameters = model.parameters();
  std::vector<optim::Optimizer> optimizers{optim::SGD{parameters, {.momentum = 0.9}}, optim::AdamW{parameters},
                                           optim::RMSprop{parameters}};
  const auto requests_of = [&](int steps) {
    const int64_t before = heap::requests();
    for (int step = 0; step < steps; ++step) {
      Tape tape;
      tape.backward(cross_entropy(model(x), {0, 1, 2, 0}));
      clip_grad_norm(model.parameters(), 1e-3);
      optim::Optimizer& optimizer = optimizers[step % optimizers.size()];
      optimizer.set_lr(optim::cosine_lr(1e-3, step, steps));
      optimizer.step();
    }
    return heap::requests() - before;
  };
  requests_of(9);
  EXPECT_EQ(requests_of(30), 0);
}

TEST(Pictures, ThatDoNotFitInMemoryAreRefusedByName) {
  if (!heap::is_watched()) GTEST_SKIP() << "the allocator cannot be made to fail in this build";
  const TempDir folder;
  const Tensor picture = zeros({600, 600}, DType::u8);
  data::write_png(picture, folder / "a.png");
  write_file(folder / "a.pgm", "P5 600 600 255\n" + std::string(picture.numel(), '\0'));

  heap::refuse_above(300'000);
  for (const char* name : {"a.png", "a.pgm"}) {
    EXPECT_TRUE(throws(ErrorCode::OutOfMemory, [&] { data::read_picture(folder / name); }, {name}));
  }
  EXPECT_TRUE(throws(ErrorCode::OutOfMemory, [&] { data::encode_png(picture); }, {"encode_png"}));
  heap::refuse_above(SIZE_MAX);
}

}  // namespace
}  // namespace reel::test
