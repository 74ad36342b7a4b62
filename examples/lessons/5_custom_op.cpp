// Lesson 5: an op of your own, and how to know that its rule is right. See docs/lessons/5_custom_op.md.
#include <iostream>

#include "exercise.hpp"
#include <reel/reel.hpp>
using namespace reel;

Tensor cube(const Tensor& x) {
  const Tensor y = pow(x.detach(), 3);  // detach() keeps the forward computation off the tape.
  return record({"cube", "g * 3 * x * x"}, y, {x}, saved("x", x),
                [](const Tensor& g, const Tensor& x) { return g * 3 * x * x; });
}

// The commonest slip: the derivative is right, but the rule forgets the incoming gradient.
Tensor careless_cube(const Tensor& x) {
  return record({"careless_cube", "3 * x * x"}, pow(x.detach(), 3), {x}, saved("x", x),
                [](const Tensor& /*g*/, const Tensor& x) { return 3 * x * x; });
}

void use_it() {
  const Tensor x = parameter(tensor({1, 2, 3})).named("x");
  Tape tape;
  const Tensor loss = sum(cube(x));
  std::cout << tape;
  tape.backward(loss);
  std::cout << "gradient " << *x.grad() << "\n\n";
}

void check_it() {
  gradcheck(cube, tensor({1, 2, 3}), {.order = 2});
  std::cout << "cube passes, to the second derivative\n";
  try {
    gradcheck(careless_cube, tensor({1, 2, 3}));
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
}

// Exercise: give y = sqrt(a² + b²) its two rules. The `true` says that a and b may have been broadcast, so the engine
// takes each contribution through sum_to_size.
Tensor exercise(const Tensor& a, const Tensor& b) {
  const Tensor y = sqrt(square(a.detach()) + square(b.detach()));
  return record(
      {"hypot", "a: ?, b: ?", true}, y, {a, b}, saved("a", a, "b", b, "y", y),
      [](const Tensor& g, const Tensor& /*a*/, const Tensor& /*b*/, const Tensor& /*y*/) { return g; },
      [](const Tensor& g, const Tensor& /*a*/, const Tensor& /*b*/, const Tensor& /*y*/) { return g; });
}

bool check(Tensor (*hypot)(const Tensor&, const Tensor&)) {
  const Tensors inputs{tensor({{3, 1}, {-2, 5}}), tensor({4, -1})};
  gradcheck([&](const Tensors& in) { return hypot(in[0], in[1]); }, inputs, {.order = 2});  // It throws if they differ.
  return true;
}

Tensor solution(const Tensor& a, const Tensor& b);

int main(int argc, char** argv) {
  use_it();
  check_it();
  return mark(argc, argv, check, exercise, solution);
}

Tensor solution(const Tensor& a, const Tensor& b) {
  const Tensor y = sqrt(square(a.detach()) + square(b.detach()));
  return record(
      {"hypot", "a: g * a / y, b: g * b / y", true}, y, {a, b}, saved("a", a, "b", b, "y", y),
      [](const Tensor& g, const Tensor& a, const Tensor& /*b*/, const Tensor& y) { return g * a / y; },
      [](const Tensor& g, const Tensor& /*a*/, const Tensor& b, const Tensor& y) { return g * b / y; });
}
