// Learns whether a point lies inside the unit circle, and tests on new points.

#include <iostream>

#include <reel/reel.hpp>

using namespace reel;

Tensor inside(const Tensor& points) { return (sum(square(points), {1}) < 1).to(DType::i64); }

int main() {
  nn::Sequential model{nn::Linear{2, 32}, nn::ReLU{}, nn::Linear{32, 2}};
  optim::Adam optimizer{model.parameters(), {.lr = 0.01}};

  for (int step = 0; step < 500; ++step) {
    const Tensor x = randn({128, 2});
    Tape tape;
    tape.backward(cross_entropy(model(x), inside(x)));
    optimizer.step();
  }

  const Tensor x = randn({1000, 2});
  const double score = accuracy(model(x), inside(x));
  std::cout << "accuracy " << score << '\n';
  return score > 0.95 ? 0 : 1;
}
