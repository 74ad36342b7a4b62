// Trains a small MLP on the bundled pictures, or on the data at the path given as its argument.
#include <iostream>

#include <reel/reel.hpp>
using namespace reel;

int main(int argc, char** argv) try {
  auto [train, test] = argc > 1 ? data::load(argv[1]) : data::sample();
  nn::Sequential model{nn::Flatten{}, nn::Linear{784, 128}, nn::ReLU{}, nn::Linear{128, 10}};
  optim::SGD optimizer{model.parameters(), {.lr = 0.1}};

  for (int epoch = 1; epoch <= 10; ++epoch) {
    for (auto [x, y] : data::batches(train, {.size = 64, .shuffle = true})) {
      Tape tape;  // records until the end of the scope
      Tensor loss = cross_entropy(model(x), y);
      tape.backward(loss);  // adds into each parameter's gradient slot
      optimizer.step();     // applies the gradients and empties the slots
    }
    std::cout << "epoch " << epoch << ": test accuracy " << accuracy(model(test.inputs()), test.targets()) << '\n';
  }
  save(model, "mlp.safetensors");  // PyTorch's load_state_dict takes it as it is
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
