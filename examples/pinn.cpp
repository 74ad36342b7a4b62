// A physics-informed network. It learns the motion of a damped spring from the equation alone, with no samples of it:
//   u'' + 2 d u' + w² u = 0,   u(0) = 1,   u'(0) = 0
#include <cmath>
#include <iostream>

#include "arguments.hpp"
#include <reel/reel.hpp>
using namespace reel;

constexpr double d = 0.5;  // Damping
constexpr double w = 4;    // Natural frequency
constexpr double duration = 2;

// Whatever the network gives, this starts at 1 and at rest.
Tensor position(const nn::Sequential& network, const Tensor& t) {
  return 1 + square(tanh(2 * t)) * network(2 * t - duration);
}

// Each u depends on its own t alone, so the gradient of the sum holds every du/dt. create_graph records this sweep, so
// that the result can be differentiated again: once more by t, and then by the weights.
Tensor derivative(Tape& tape, const Tensor& u, const Tensor& t) {
  return tape.grad(sum(u), {t}, {.create_graph = true})[0];
}

Tensor exact(const Tensor& t) {
  const double frequency = std::sqrt(w * w - d * d);
  return exp(-d * t) * (cos(frequency * t) + d / frequency * sin(frequency * t));
}

int main(int argc, char** argv) try {
  const int steps = read_arguments(argc, argv, 5000).steps;
  const nn::Sequential network{nn::Linear{1, 32}, nn::Tanh{}, nn::Linear{32, 32}, nn::Tanh{}, nn::Linear{32, 1}};
  optim::Adam optimizer{network.parameters(), {.betas = {0.9, 0.99}}};

  for (int step = 0; step < steps; ++step) {
    const Tensor t = parameter(duration * rand({64, 1}));  // A parameter, so that there are derivatives by it
    Tape tape;
    const Tensor u = position(network, t);
    const Tensor velocity = derivative(tape, u, t);
    const Tensor acceleration = derivative(tape, velocity, t);
    const Tensor loss = mean(square(acceleration + 2 * d * velocity + w * w * u));
    tape.backward(loss);
    optimizer.set_lr(optim::cosine_lr(0.01, step, steps));
    optimizer.step();
    if (step % 1000 == 0) std::cout << "step " << step << ": loss " << loss << '\n';
  }

  for (const double time : {0.0, 0.5, 1.0, 1.5, 2.0}) {
    const Tensor t = tensor({time});
    std::cout << "u(" << time << ") = " << position(network, t).item() << ", exactly " << exact(t).item() << '\n';
  }
  const Tensor t = unsqueeze(linspace(0, duration, 200), 1);
  std::cout << "largest error " << amax(abs(position(network, t) - exact(t))) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
