// Lesson 7: one training step on Fashion-MNIST, from pixels to new weights. See docs/lessons/7_one_step.md.
#include <iostream>

#include "exercise.hpp"
#include <reel/reel.hpp>
using namespace reel;

nn::Sequential make_model() {
  manual_seed(1);
  return nn::Sequential{nn::Linear{784, 256}, nn::ReLU{}, nn::Linear{256, 128}, nn::ReLU{}, nn::Linear{128, 10}};
}

// 64 of the bundled pictures, each as a row of 784 pixels, and their classes.
data::Batch first_batch() {
  const auto [pictures, labels] = data::batches(data::sample().train, {.size = 64})[0];
  return {flatten(pictures, 1).named("pixels"), labels};
}

void one_step() {
  const nn::Sequential model = make_model();
  const auto [pixels, labels] = first_batch();
  const double rate = 0.01;
  optim::SGD optimizer{model.parameters(), {.lr = rate}};

  Tape tape;
  const inspect::Replay replay(tape, "One step of a 784-256-128-10 network");
  const Tensor logits = model(pixels).named("logits");
  const Tensor loss = cross_entropy(logits, labels).named("loss");
  std::cout << tape << "loss " << loss << "\n\n";

  for (inspect::Stepper stepper(tape, loss); !stepper.done();) std::cout << stepper.step();
  replay.save("lesson_7.html");
  std::cout << "wrote lesson_7.html\n\n";

  // Moving by -rate * gradient should lower the loss by about rate * |gradient|².
  const NoGrad paused;
  double promised = 0;
  for (const Tensor& p : model.parameters()) promised += rate * sum(square(*p.grad())).item();
  optimizer.step();
  std::cout << "the gradient promised a fall of " << promised << '\n';
  std::cout << "the loss fell by " << loss - cross_entropy(model(pixels), labels) << '\n';
}

// Exercise: do what optimizer.step() does, with p.grad(), p.assign(values) and p.slot().reset().
void exercise(const Tensors& /*parameters*/, double /*rate*/) {}

bool check(void (*step)(const Tensors&, double)) {
  const data::Batch batch = first_batch();
  const auto loss_after_ten = [&](const nn::Sequential& model, auto update) {
    for (int i = 0; i < 10; ++i) {
      Tape tape;
      tape.backward(cross_entropy(model(batch.inputs), batch.targets));
      update();
    }
    return cross_entropy(model(batch.inputs), batch.targets);
  };
  const nn::Sequential reference = make_model();
  optim::SGD optimizer{reference.parameters(), {.lr = 0.1}};
  const Tensor want = loss_after_ten(reference, [&] { optimizer.step(); });
  const nn::Sequential model = make_model();
  const Tensor got = loss_after_ten(model, [&] { step(model.parameters(), 0.1); });
  std::cout << "after ten steps your loss is " << got << ", and that of optim::SGD is " << want << '\n';
  return abs(got - want).item() < 1e-3;
}

void solution(const Tensors& parameters, double rate);

int main(int argc, char** argv) {
  one_step();
  return mark(argc, argv, check, exercise, solution);
}

void solution(const Tensors& parameters, double rate) {
  for (const Tensor& p : parameters) {
    if (const auto g = p.grad()) p.assign(p - rate * *g);
    p.slot().reset();  // Or the next backward adds to this gradient.
  }
}
