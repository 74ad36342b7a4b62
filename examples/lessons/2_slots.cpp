// Lesson 2: a tensor that is used twice gets two contributions, which meet in its slot. See docs/lessons/2_slots.md.
#include <iostream>

#include "exercise.hpp"
#include <reel/reel.hpp>
using namespace reel;

void fan_out() {
  const Tensor x = parameter(scalar(3)).named("x");
  Tape tape;
  const Tensor y = (x * x).named("y");
  const Tensor z = (y * y + y).named("z");
  std::cout << tape << '\n';

  // The same as tape.backward(z), a record at a time.
  for (inspect::Stepper stepper(tape, z); !stepper.done();) std::cout << stepper.step();
  std::cout << "dz/dx = " << *x.grad() << '\n';
}

// A parameter's slot outlives the tape, and goes on adding until something empties it.
void across_tapes() {
  const Tensor w = parameter(scalar(1));
  for (const double input : {10, 20}) {
    Tape tape;
    tape.backward(w * input);
    std::cout << "after input " << input << " the slot holds " << *w.grad() << '\n';
  }
  optim::SGD({w}, {.lr = 0.01}).step();
  std::cout << "after step(), w is " << w << " and the slot is " << (w.grad() ? "set" : "unset") << '\n';
}

// The first contribution is moved in. Adding it to zeros would be slower, and not quite the same.
void first_contribution() {
  GradientSlot slot(Shape{1});
  slot.accumulate(tensor({-0.0}));
  std::cout << "moved in: " << slot.gradient() << ", added to zeros: " << zeros({1}) + tensor({-0.0}) << '\n';
}

Tensor loss_of(const Tensor& w, const Tensor& rows) { return mean(square(matmul(rows, w))); }

// Exercise: a batch is too large to run at once, so it comes in pieces. Leave in w's slot the gradient that the whole
// batch would give. Mind that the loss is a mean, and that the pieces differ in size.
void exercise(const Tensor& w, const Tensors& pieces, int64_t /*all_rows*/) {
  for (const Tensor& piece : pieces) {
    Tape tape;
    tape.backward(loss_of(w, piece));
  }
}

bool check(void (*accumulate)(const Tensor&, const Tensors&, int64_t)) {
  const Tensor w = parameter(tensor({1, -2}));
  const Tensor batch = tensor({{1, 2}, {3, 1}, {0, 1}, {2, 2}});
  accumulate(w, split(batch, {3, 1}), batch.size(0));

  Tape tape;
  const Tensor whole = tape.grad(loss_of(w, batch), {w})[0];
  std::cout << "in pieces " << w.slot().gradient() << ", at once " << whole << '\n';
  return amax(abs(w.slot().gradient() - whole)).item() < 1e-5;
}

void solution(const Tensor& w, const Tensors& pieces, int64_t all_rows);

int main(int argc, char** argv) {
  fan_out();
  std::cout << '\n';
  across_tapes();
  first_contribution();
  return mark(argc, argv, check, exercise, solution);
}

void solution(const Tensor& w, const Tensors& pieces, int64_t all_rows) {
  for (const Tensor& piece : pieces) {
    Tape tape;
    tape.backward(loss_of(w, piece) * piece.size(0) / all_rows);  // Each piece counts by its share of the rows.
  }
}
