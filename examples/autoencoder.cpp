// Squeezes each picture into 32 numbers and restores it. autoencoder.png shows test pictures above their copies.
#include <iostream>

#include "arguments.hpp"
#include <reel/reel.hpp>
using namespace reel;

struct Autoencoder : nn::Module {
  nn::Sequential encoder =
      register_module("encoder", nn::Sequential{nn::Flatten{}, nn::Linear{784, 256}, nn::ReLU{}, nn::Linear{256, 32}});
  nn::Sequential decoder =
      register_module("decoder", nn::Sequential{nn::Linear{32, 256}, nn::ReLU{}, nn::Linear{256, 784}, nn::Sigmoid{}});

  Tensor operator()(const Tensor& pictures) const { return reshape(decoder(encoder(pictures)), pictures.shape()); }
};

// The first 16 of the pictures [N, 1, 28, 28], side by side.
Tensor in_a_row(const Tensor& pictures) { return squeeze(cat(split(slice(pictures, 0, 0, 16), 1), 3)); }

int main(int argc, char** argv) try {
  const int steps = read_arguments(argc, argv, 3000).steps;
  const auto [train, test] = data::sample();
  const Tensor pictures = train.inputs();
  const Autoencoder model;
  optim::Adam optimizer{model.parameters()};

  for (int step = 0; step < steps; ++step) {
    const Tensor x = index_select(pictures, 0, randint(train.size(), {64}));
    Tape tape;
    const Tensor loss = mse_loss(model(x), x);  // The input is its own target.
    tape.backward(loss);
    optimizer.set_lr(optim::cosine_lr(3e-3, step, steps));
    optimizer.step();
    if (step % 500 == 0) std::cout << "step " << step << ": loss " << loss << '\n';
  }

  const Tensor originals = test.inputs();
  const Tensor copies = model(originals);
  std::cout << "test error " << mse_loss(copies, originals) << '\n';
  std::cout << "always answering with the mean picture gives " << mse_loss(mean(pictures, {0}), originals) << '\n';
  data::write_png(cat({in_a_row(originals), in_a_row(copies)}), "autoencoder.png");
  std::cout << "wrote autoencoder.png\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
