#include "reel/ops/derivatives.hpp"

#include <optional>

#include "reel/autograd/tape.hpp"
#include "reel/ops/arithmetic.hpp"
#include "reel/ops/indexing.hpp"
#include "reel/ops/views.hpp"
#include "reel/tensor/fail.hpp"

namespace reel {
namespace {

/// seed · d output / d variable, which is zero for a constant output.
Tensor pull_back(const Tensor& output, const Tensor& variable, const Tensor& seed, bool create_graph) {
  if (!output.requires_grad()) return zeros_like(variable);
  return RecordingScope::current()->grad(output, {variable},
                                         {.seed = seed, .retain = true, .create_graph = create_graph})[0];
}

/// The tape that a derivative is taken on, and the variable that it is taken for.
class Workspace {
 public:
  Workspace(std::string_view op, const Tensor& x, DerivativeOptions options) : connected_(options.create_graph) {
    if (!is_floating(x.dtype())) {
      fail(ErrorCode::DTypeMismatch, "{}: x is {}, which has no derivatives. Convert it: x.to(DType::f32).", op,
           x.dtype());
    }
    if (connected_ && !is_recording()) {
      fail(ErrorCode::NotOnTape,
           "{}: create_graph records on the caller's tape, but none is recording. Create a Tape first.", op);
    }
    if (!connected_) own_tape_.emplace();
    // A value of its own, so that other uses of x within the function count as constants.
    x_ = connected_ && x.requires_grad() ? x.clone() : parameter(x.detach());
  }

  const Tensor& x() const { return x_; }

  /// One sweep for each element of `y`.
  Tensor jacobian_of(const Tensor& y) const {
    const Shape shape = join(y.shape(), x_.shape());
    if (y.numel() == 0) return zeros(shape, x_.dtype());
    const Tensor positions = reshape(arange(y.numel()), y.shape());
    Tensors rows;
    for (int64_t i = 0; i < y.numel(); ++i) {
      rows.push_back(flatten(pull_back(y, x_, eq(positions, i).to(y.dtype()), connected_)));
    }
    return reshape(cat(rows), shape);
  }

 private:
  bool connected_;
  std::optional<Tape> own_tape_;
  Tensor x_;
};

}  // namespace

Tensor jacobian(const TensorFunction& function, const Tensor& x, DerivativeOptions options) {
  const Workspace workspace("jacobian", x, options);
  return workspace.jacobian_of(function(workspace.x()));
}

Tensor hessian(const TensorFunction& function, const Tensor& x, DerivativeOptions options) {
  const Workspace workspace("hessian", x, options);
  const Tensor y = function(workspace.x());
  if (y.numel() != 1) {
    fail(ErrorCode::ShapeMismatch,
         "hessian: the function must return one element, but returned {}. Sum it, or use jacobian.", y.shape());
  }
  return workspace.jacobian_of(pull_back(y, workspace.x(), ones_like(y), true));
}

Jvp jvp(const TensorFunction& function, const Tensor& x, const Tensor& v, DerivativeOptions options) {
  if (v.shape() != x.shape()) {
    fail(ErrorCode::ShapeMismatch, "jvp: the direction v is {}, but it must have the shape of x, {}.", v.shape(),
         x.shape());
  }
  const Workspace workspace("jvp", x, options);
  const Tensor y = function(workspace.x());
  // Jᵀu is linear in u, so pulling v back through it gives Jv, whatever u is.
  const Tensor u = parameter(zeros_like(y));
  const Tensor transposed = pull_back(y, workspace.x(), u, true);
  return {y, pull_back(transposed, u, options.create_graph ? v : v.detach(), options.create_graph)};
}

}  // namespace reel
