// Lesson 4: what mse_loss and cross_entropy save for backward, and why. See docs/lessons/4_losses.md.
#include <iostream>

#include "exercise.hpp"
#include <reel/reel.hpp>
using namespace reel;

// Both operands are parameters here, to show that each has its own saved difference.
void mean_squared_error() {
  const Tensor input = parameter(tensor({1, 2, 5, 0})).named("input");
  const Tensor target = parameter(tensor({1, 3, 3, 0.5})).named("target");
  Tape tape;
  const Tensor loss = mse_loss(input, target).named("loss");
  std::cout << inspect::Stepper(tape, loss).step();
}

void softmax_cross_entropy() {
  const Tensor logits = parameter(tensor({{2, 1, 0}, {0, 0, 0}})).named("logits");
  Tape tape;
  const Tensor loss = cross_entropy(logits, {0, 2}).named("loss");
  std::cout << inspect::Stepper(tape, loss).step();
}

// The textbook's formula, op by op, on a model that is very sure and wrong.
void why_logarithms() {
  const Tensor logits = parameter(tensor({{100, 0}})).named("logits");
  Tape tape;
  std::cout << "cross_entropy gives " << cross_entropy(logits, {1}) << '\n';
  const inspect::AnomalyCheck anomalies(tape);
  try {
    const Tensor e = exp(logits);
    std::cout << "the textbook gives " << -log(select(e, 1, 1) / sum(e)) << '\n';
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
}

// Exercise: from the two saved tensors alone, give the gradient of the loss with respect to the logits.
Tensor exercise(const Tensor& lp, const Tensor& /*one_hot*/) { return zeros_like(lp); }

bool check(Tensor (*rule)(const Tensor&, const Tensor&)) {
  const Tensor logits = parameter(tensor({{1, 2}, {0, 3}, {1, 1}}));
  Tape tape;
  const inspect::Step step = inspect::Stepper(tape, cross_entropy(logits, {0, 1, 1})).step();
  const Tensor got = rule(step.saved[0].tensor, step.saved[1].tensor);
  std::cout << "yours    " << flatten(got) << "\nbackward " << flatten(*logits.grad()) << '\n';
  return amax(abs(got - *logits.grad())).item() < 1e-6;
}

Tensor solution(const Tensor& lp, const Tensor& one_hot);

int main(int argc, char** argv) {
  mean_squared_error();
  std::cout << '\n';
  softmax_cross_entropy();
  std::cout << '\n';
  why_logarithms();
  return mark(argc, argv, check, exercise, solution);
}

// The probabilities that the model gave, less those that it should have given, and averaged over the rows.
Tensor solution(const Tensor& lp, const Tensor& one_hot) { return (exp(lp) - one_hot) / lp.size(0); }
