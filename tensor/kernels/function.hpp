#pragma once

#include <cstdint>

namespace reel::kernels {

/// The elementwise functions. Their loops are in simd/map.cpp and simd/transcendental.cpp.
enum class Fn : std::uint8_t {
  // Of one operand. These take int64 too:
  neg,
  abs,
  square,
  relu,
  // and these do not:
  clamp,
  exp,
  log,
  log1p,
  sqrt,
  rsqrt,
  reciprocal,
  sin,
  cos,
  erf,
  tanh,
  sigmoid,
  silu,
  leaky_relu,
  elu,
  gelu,
  gelu_tanh,
  softplus,
  smooth_l1,
  // Of two
  add,
  sub,
  mul,
  div,
  pow,
  maximum,
  minimum,
  // Of two, giving bool
  eq,
  ne,
  lt,
  le,
  // Of a bool and two more
  where,
  // Of x and a uniform random number: x * second where that number is at least first, and x * 0 elsewhere
  dropout,
  // Of d and g: (first * d) * g
  mse_gradient,
  // Of a, b and y = pow(a, b): the derivative in a
  pow_slope,
  // Of lp, one-hot and g: (exp(lp) - one_hot) * g / first
  cross_entropy_gradient,
};

/// A function with its constants: a slope, two bounds, ...
struct Function {
  Fn fn;
  double first = 0;
  double second = 0;
  /// For a function of one operand: takes (g, saved) to g times the derivative. `saved` is the function's output if
  /// derivative_reads_output, and otherwise its input.
  bool gradient = false;
};

constexpr bool derivative_reads_output(Fn fn) {
  return fn == Fn::relu || fn == Fn::exp || fn == Fn::sqrt || fn == Fn::rsqrt || fn == Fn::reciprocal ||
         fn == Fn::tanh || fn == Fn::sigmoid;
}

}  // namespace reel::kernels
