// Lesson 1: reverse-mode differentiation of plain numbers, with no library. See docs/lessons/1_scalar_tape.md.
#include <cmath>
#include <iostream>
#include <vector>

#include "exercise.hpp"

// An input of an op: the record that made it, and the slope of the op's result with respect to it.
struct Edge {
  int from;
  double slope;
};

// One op that ran. A variable is a record with no inputs.
struct Record {
  const char* op;
  double value;
  std::vector<Edge> inputs;
};

std::vector<Record> tape;

// A number that knows its place on the tape.
struct Var {
  int place;
  double value;
};

Var record(const char* op, double value, const std::vector<Edge>& inputs) {
  tape.push_back({op, value, inputs});
  return {static_cast<int>(tape.size()) - 1, value};
}

// Each op computes its result, and writes down one slope for each input.
Var variable(double value) { return record("variable", value, {}); }
Var operator+(Var a, Var b) { return record("add", a.value + b.value, {{a.place, 1}, {b.place, 1}}); }
Var operator-(Var a, Var b) { return record("sub", a.value - b.value, {{a.place, 1}, {b.place, -1}}); }
Var operator*(Var a, Var b) { return record("mul", a.value * b.value, {{a.place, b.value}, {b.place, a.value}}); }
Var sin(Var x) { return record("sin", std::sin(x.value), {{x.place, std::cos(x.value)}}); }

// The derivative of `output` with respect to every record. An op comes after its inputs, so by the time the loop
// reaches a record, everything that used it has added its share.
std::vector<double> backward(Var output) {
  std::vector<double> gradient(tape.size());
  gradient[output.place] = 1;
  for (int place = output.place; place >= 0; --place) {
    for (const Edge& edge : tape[place].inputs) gradient[edge.from] += gradient[place] * edge.slope;  // The chain rule
  }
  return gradient;
}

void differentiate() {
  const Var x = variable(2);
  const Var y = variable(3);
  const Var xy = x * y;
  const Var z = xy + sin(x);
  const std::vector<double> gradient = backward(z);

  std::cout << "z = x * y + sin(x), at x = 2 and y = 3\n";
  for (int place = 0; place <= z.place; ++place) {
    const Record& entry = tape[place];
    std::cout << "  #" << place << ' ' << entry.op << ": value " << entry.value << ", gradient " << gradient[place]
              << '\n';
  }
  std::cout << "by hand, dz/dx = y + cos(x) = " << 3 + std::cos(2) << '\n';
}

// Training is a loop of three parts: run forward on an empty tape, run backward, and move against the gradient.
void fit_a_line() {
  double slope = 0;
  double offset = 0;
  for (int step = 0; step < 200; ++step) {
    tape.clear();
    const Var w = variable(slope);
    const Var b = variable(offset);
    Var loss = variable(0);
    for (const double x : {-1, 0, 1, 2}) {
      const Var error = w * variable(x) + b - variable(3 * x - 1);
      loss = loss + error * error;
    }
    const std::vector<double> gradient = backward(loss);
    slope -= 0.05 * gradient[w.place];
    offset -= 0.05 * gradient[b.place];
  }
  std::cout << "\nfitted to 3x - 1: slope " << slope << ", offset " << offset << '\n';
}

// Exercise: give a / b its two slopes.
Var exercise(Var a, Var b) { return record("div", a.value / b.value, {{a.place, 0}, {b.place, 0}}); }

bool check(Var (*divide)(Var, Var)) {
  const Var a = variable(3);
  const Var b = variable(5);
  const std::vector<double> gradient = backward(divide(a, b));
  const double h = 1e-6;  // Nudge each input, and see how far the result moves.
  const double want_a = ((a.value + h) / b.value - (a.value - h) / b.value) / (2 * h);
  const double want_b = (a.value / (b.value + h) - a.value / (b.value - h)) / (2 * h);
  std::cout << "the tape gives " << gradient[a.place] << " and " << gradient[b.place] << "; nudging gives " << want_a
            << " and " << want_b << '\n';
  return std::abs(gradient[a.place] - want_a) < 1e-6 && std::abs(gradient[b.place] - want_b) < 1e-6;
}

Var solution(Var a, Var b);

int main(int argc, char** argv) {
  differentiate();
  fit_a_line();
  return mark(argc, argv, check, exercise, solution);
}

Var solution(Var a, Var b) {
  const double y = a.value / b.value;
  return record("div", y, {{a.place, 1 / b.value}, {b.place, -y / b.value}});
}
