// Tells two interlocking spirals apart, and draws the decision boundary in spirals.png.
#include <iostream>

#include "arguments.hpp"
#include <reel/reel.hpp>
using namespace reel;

// Points [count, 2] within the square from -1 to 1. The label is the arm that a point lies on.
data::Batch make_spirals(int64_t count) {
  const double pi = 3.141592653589793;
  const Tensor arm = randint(2, {count});
  const Tensor radius = 0.05 + 0.85 * sqrt(rand({count}));
  const Tensor angle = 4 * pi * radius + pi * arm;
  return {stack({radius * cos(angle), radius * sin(angle)}, 1) + 0.02 * randn({count, 2}), arm};
}

// A picture [3, side, side]: each pixel is tinted by the model's answer there, and the examples are dots.
Tensor draw(const nn::Sequential& model, const data::Batch& examples) {
  const int64_t side = 400;
  const Tensor ticks = expand(linspace(-1, 1, side), {side, side});
  const Tensor grid = stack({flatten(ticks), flatten(transpose(ticks, 0, 1))}, 1);
  const Tensor colours = tensor({{0.11, 0.38, 0.79}, {0.81, 0.31, 0.05}});
  const Tensor picture = reshape(0.65 + 0.35 * matmul(softmax(model(grid), 1), colours), {side, side, 3});

  const auto places = clamp((examples.inputs + 1) / 2 * side, 2, side - 2).to_vector<int64_t>();
  const auto arms = examples.targets.to_vector<int64_t>();
  for (std::size_t i = 0; i < arms.size(); ++i) {
    const int64_t x = places[2 * i];
    const int64_t y = places[2 * i + 1];
    slice(slice(picture, 0, y - 2, y + 2), 1, x - 2, x + 2)
        .assign(select(colours, 0, arms[i]));  // A view shares pixels.
  }
  return permute(picture, {2, 0, 1});
}

int main(int argc, char** argv) try {
  const int steps = read_arguments(argc, argv, 500).steps;
  const data::Batch train = make_spirals(500);
  const data::Batch test = make_spirals(1000);
  const nn::Sequential model{nn::Linear{2, 64}, nn::ReLU{}, nn::Linear{64, 64}, nn::ReLU{}, nn::Linear{64, 2}};
  optim::Adam optimizer{model.parameters()};

  for (int step = 0; step < steps; ++step) {
    Tape tape;
    const Tensor loss = cross_entropy(model(train.inputs), train.targets);
    tape.backward(loss);
    optimizer.set_lr(optim::cosine_lr(0.02, step, steps));
    optimizer.step();
    if (step % 100 == 0) std::cout << "step " << step << ": loss " << loss << '\n';
  }
  std::cout << "test accuracy " << accuracy(model(test.inputs), test.targets) << '\n';
  data::write_png(draw(model, train), "spirals.png");
  std::cout << "wrote spirals.png\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
