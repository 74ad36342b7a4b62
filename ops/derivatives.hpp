#pragma once
// Derivatives of a function of one tensor, on top of Tape::grad.

#include <functional>

#include "reel/tensor/tensor.hpp"

namespace reel {

using TensorFunction = std::function<Tensor(const Tensor&)>;

struct DerivativeOptions {
  /// Works on the caller's tape, so that the result can be differentiated. Otherwise the result is a constant.
  bool create_graph = false;
};

/// d function(x) / dx, of shape [output's axes..., x's axes...].
Tensor jacobian(const TensorFunction& function, const Tensor& x, DerivativeOptions options = {});

/// The second derivatives of a function with one output element, of shape [x's axes..., x's axes...].
Tensor hessian(const TensorFunction& function, const Tensor& x, DerivativeOptions options = {});

struct Jvp {
  Tensor output;   ///< function(x)
  Tensor tangent;  ///< The Jacobian times v, of the output's shape.
};
/// The derivative of `function` at x in the direction v, which has x's shape.
Jvp jvp(const TensorFunction& function, const Tensor& x, const Tensor& v, DerivativeOptions options = {});

}  // namespace reel
