// Trains a convolutional network on the bundled pictures, or on the pictures at the path given as its argument.
#include <iostream>

#include "arguments.hpp"
#include <reel/reel.hpp>
using namespace reel;

// [N, in, H, W] gives [N, out, H / 2, W / 2].
nn::Sequential stage(int64_t in, int64_t out) {
  return nn::Sequential{nn::Conv2d{in, out, 3, {.padding = 1, .bias = false}}, nn::MaxPool2d{2}, nn::BatchNorm2d{out},
                        nn::ReLU{}};
}

int main(int argc, char** argv) try {
  const auto [steps, path] = read_arguments(argc, argv, 1000, "DATA");
  const auto [train, test] = path.empty() ? data::sample() : data::load(path);
  const Shape shape = train.stored_inputs().shape();
  if (shape.rank() != 4) throw std::runtime_error(path + ": a convolutional network needs pictures, not a table.");

  const int64_t features = 32 * (shape[2] / 4) * (shape[3] / 4);
  const nn::Sequential model{stage(shape[1], 16), stage(16, 32), nn::Flatten{}, nn::Dropout{0.3},
                             nn::Linear{features, train.preprocessing.classes.size()}};
  optim::AdamW optimizer{model.parameters()};
  std::cout << model << "\n\n";

  for (int step = 0; step < steps;) {
    for (auto [x, y] : data::batches(train, {.size = 64, .shuffle = true})) {
      Tape tape;
      const Tensor loss = cross_entropy(model(x), y);
      tape.backward(loss);
      optimizer.set_lr(optim::one_cycle_lr(5e-3, step, steps));
      optimizer.step();
      if (step % 100 == 0) std::cout << "step " << step << ": loss " << loss << '\n';
      if (++step == steps) break;
    }
  }

  model.eval();  // Dropout stops, and batch norm uses the statistics that it gathered.
  double correct = 0;
  for (auto [x, y] : data::batches(test)) correct += accuracy(model(x), y) * x.size(0);
  std::cout << "test accuracy " << correct / test.size() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
