// Lesson 3: the gradient of a broadcast is a sum, and a sum has an order. See docs/lessons/3_broadcasting.md.
#include <iostream>

#include "exercise.hpp"
#include <reel/reel.hpp>
using namespace reel;

// Forward, each operand is repeated to [2, 3]. Backward, the copies' gradients are summed.
void broadcast_and_back() {
  const Tensor column = parameter(tensor({{1}, {2}})).named("column");
  const Tensor row = parameter(tensor({1, 2, 3})).named("row");
  Tape tape;
  const Tensor table = (column * row).named("table");
  std::cout << table << '\n';
  std::cout << inspect::Stepper(tape, table, {.seed = ones({2, 3})}).step();
}

// Floating-point addition rounds after each term, so the same terms in another order can give another total.
void order_of_a_sum() {
  std::cout << "(1e8 + 1) - 1e8 = " << reduce_to(tensor({1e8, 1, -1e8}), {}) << '\n';
  std::cout << "(1e8 - 1e8) + 1 = " << reduce_to(tensor({1e8, -1e8, 1}), {}) << '\n';
}

// The larger the running total, the more of each term is rounded away.
void long_sums() {
  const Tensor tenths = expand(scalar(0.1), {1'000'000});
  std::cout << "a million tenths, one by one: " << reduce_to(tenths, {}, {.run = 0}) << '\n';
  std::cout << "in runs of 4096:              " << reduce_to(tenths, {}) << '\n';
}

// Exercise: write sum_to_size with sum(g, {axis}, {.keepdim = true}) and reshape. Shapes line up on the right.
Tensor exercise(const Tensor& g, const Shape& /*target*/) { return g; }

bool check(Tensor (*reduce)(const Tensor&, const Shape&)) {
  const Tensor g = reshape(arange(24), {2, 3, 4}).to(DType::f32);
  for (const Shape& target : {Shape{2, 3, 4}, Shape{4}, Shape{3, 1}, Shape{2, 1, 4}, Shape{}}) {
    const Tensor got = reduce(g, target);
    const bool right = got.shape() == target && sum(got != sum_to_size(g, target)).item() == 0;
    std::cout << g.shape() << " to " << target << (right ? ": right\n" : ": wrong\n");
    if (!right) return false;
  }
  return true;
}

Tensor solution(const Tensor& g, const Shape& target);

int main(int argc, char** argv) {
  broadcast_and_back();
  std::cout << '\n';
  order_of_a_sum();
  long_sums();
  return mark(argc, argv, check, exercise, solution);
}

Tensor solution(const Tensor& g, const Shape& target) {
  const int new_axes = g.rank() - target.rank();
  Tensor total = g;
  for (int axis = 0; axis < g.rank(); ++axis) {
    if (axis < new_axes || target[axis - new_axes] == 1) total = sum(total, {axis}, {.keepdim = true});
  }
  return reshape(total, target);
}
