// A tour of the tools that look into a tape. docs/inspect.md goes through it.
#include <iostream>

#include <reel/reel.hpp>
using namespace reel;

void list_and_step() {
  const nn::Sequential model{nn::Linear{tensor({{1, -1}, {2, 1}}), tensor({0, 1})}, nn::ReLU{}};
  const Tensor x = tensor({{1, 2}, {3, 1}}).named("x");
  Tape tape;
  const inspect::Replay replay(tape, "A layer");
  const Tensor loss = mean(model(x)).named("loss");
  std::cout << tape << inspect::to_dot(tape);
  for (inspect::Stepper stepper(tape, loss); !stepper.done();) std::cout << stepper.step();
  replay.save("debugging.html");
}

void change_a_gradient() {
  const Tensor w = parameter(tensor({1, 5}));
  Tape tape;
  const Tensor h = 2 * w;
  const inspect::GradientHook hook(tape, h, [](const Tensor& g) {
    std::cout << "the gradient of h is " << g << '\n';
    return clamp(g, -5, 5);
  });
  tape.backward(sum(h * h));
  std::cout << "that of w is " << *w.grad() << '\n';
}

struct GradientNorms : inspect::Inspector {
  using Inspector::Inspector;
  void entering(std::size_t record, Tensors& gradients) override {
    std::cout << tape().records()[record].op.name.text << " receives " << sqrt(sum(square(gradients[0]))) << '\n';
  }
};

void watch_every_gradient() {
  Tape tape;
  const GradientNorms norms(tape);
  tape.backward(sigmoid(sigmoid(sigmoid(parameter(scalar(0))))));
}

void find_a_nan() {
  const Tensor x = parameter(tensor({0, 3})).named("x");
  Tape tape;
  const inspect::AnomalyCheck anomalies(tape);
  try {
    tape.backward(sum(sqrt(x * x)));
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
}

void find_a_lost_gradient() {
  const Tensor w = parameter(ones({3})).named("w");
  const Tensor b = parameter(ones({3})).named("b");
  Tape tape;
  const Tensor loss = sum(tanh(w).detach() + b);
  tape.backward(loss);
  std::cout << inspect::why_no_gradient(tape, loss, w) << '\n';
}

void measure() {
  const nn::Sequential model{nn::Linear{784, 128}, nn::ReLU{}, nn::Linear{128, 10}};
  const Tensor x = rand({64, 784});
  const Tensor labels = randint(10, {64});
  inspect::Profile profile;
  for (int step = 0; step < 100; ++step) {
    Tape tape;
    profile.watch(tape);
    tape.backward(cross_entropy(model(x), labels));
  }
  std::cout << profile;
}

int main() try {
  for (const auto part :
       {list_and_step, change_a_gradient, watch_every_gradient, find_a_nan, find_a_lost_gradient, measure}) {
    part();
    std::cout << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
