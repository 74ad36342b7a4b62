#include "reel/autograd/sum_to_size.hpp"

#include "reel/autograd/record.hpp"
#include "reel/tensor/fail.hpp"
#include "reel/tensor/kernels/reduce.hpp"
#include "reel/tensor/strided.hpp"

namespace reel {

Tensor reduce_to(const Tensor& contribution, const Shape& target, ReduceToOptions options) {
  const Shape& shape = contribution.shape();
  if (!broadcasts_to(target, shape)) {
    fail(ErrorCode::NotReducible,
         "reduce_to: {} cannot be summed to {}, since together they broadcast to the larger {}.", shape, target,
         broadcast_shapes("reduce_to", shape, target));
  }
  if (options.run < 0) fail(ErrorCode::InvalidArgument, "reduce_to: the run, {}, is negative.", options.run);

  // The broadcast stretched the axes that the target lacks, and those in which it has length 1.
  kernels::Fibers fibers{shape};
  const int lead = shape.rank() - target.rank();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis < lead || target[axis - lead] == 1) fibers.reduced |= 1U << axis;
  }
  return record({"reduce_to", "expand(g)"},
                kernels::fold(kernels::Reduce::sum, contribution, fibers, target, options.run), {contribution}, saved(),
                [shape](const Tensor& g) { return expand(g, shape); });
}

Tensor sum_to_size(Tensor contribution, const Shape& target) {
  if (contribution.shape() == target) return contribution;
  return reduce_to(contribution, target);
}

Tensor expand(const Tensor& input, const Shape& size) {
  Shape shape = size;
  const int lead = size.rank() - input.rank();
  for (int axis = 0; lead >= 0 && axis < input.rank(); ++axis) {
    if (size[lead + axis] == -1) shape[lead + axis] = input.shape()[axis];
  }
  if (!broadcasts_to(input.shape(), shape)) {
    fail(ErrorCode::IncompatibleBroadcast,
         "expand: {} cannot stretch to {}. Only axes of length 1 and new leading ones can.", input.shape(), size);
  }
  // The rule has nothing to do: the engine sums the gradient of whatever was broadcast.
  return record({"expand", "g", true}, strided::expand(input, shape), {input}, saved(), [](Tensor g) { return g; });
}

}  // namespace reel
