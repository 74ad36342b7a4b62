// Recovers the four constants of a damped wave from noisy samples, with mse_loss and no module.
#include <iostream>

#include "arguments.hpp"
#include <reel/reel.hpp>
using namespace reel;

struct Wave {
  Tensor amplitude, decay, frequency, phase;

  Tensor operator()(const Tensor& t) const { return amplitude * exp(-decay * t) * cos(frequency * t + phase); }
};

std::ostream& operator<<(std::ostream& out, const Wave& wave) {
  return out << "amplitude " << wave.amplitude << ", decay " << wave.decay << ", frequency " << wave.frequency
             << ", phase " << wave.phase;
}

int main(int argc, char** argv) try {
  const int steps = read_arguments(argc, argv, 400).steps;
  const Wave truth{scalar(2), scalar(0.5), scalar(3), scalar(0.8)};
  const Tensor t = linspace(0, 5, 400);
  const Tensor samples = truth(t) + 0.05 * randn({400});

  // Any tensor can be a parameter. These four have rank 0, and broadcast over the samples.
  const Wave fit{parameter(scalar(1)), parameter(scalar(1)), parameter(scalar(2)), parameter(scalar(0))};
  optim::Adam optimizer{{fit.amplitude, fit.decay, fit.frequency, fit.phase}};

  for (int step = 0; step < steps; ++step) {
    Tape tape;
    const Tensor loss = mse_loss(fit(t), samples);
    tape.backward(loss);
    optimizer.set_lr(optim::cosine_lr(0.05, step, steps));
    optimizer.step();
    if (step % 50 == 0) std::cout << "step " << step << ": loss " << loss << '\n';
  }
  std::cout << "fitted " << fit << "\ntruth  " << truth << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
