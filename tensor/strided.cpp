#include "reel/tensor/strided.hpp"

#include "reel/tensor/kernels/copy.hpp"

namespace reel::strided {
namespace {

/// The strides that show the same elements in `shape`, if there are any. Each run of old axes that step evenly through
/// memory can be cut into new axes at will, but no new axis can span two runs.
std::optional<Shape> view_strides(const Tensor& tensor, const Shape& shape) {
  Shape strides = shape;
  int old_axis = tensor.rank() - 1;
  int64_t left = 1;  // What the new axes have not yet used of the current run
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    while (left % shape[axis] != 0) {
      const int64_t old_size = tensor.shape()[old_axis];
      const int64_t old_stride = tensor.strides()[old_axis--];
      if (left == 1) stride = old_stride;
      if (old_size > 1 && old_stride != stride * left) return std::nullopt;
      left *= old_size;
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

}  // namespace

Shape expanded_strides(const Tensor& tensor, const Shape& shape) {
  Shape strides = shape;
  const int lead = shape.rank() - tensor.rank();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides[axis] = axis < lead || tensor.shape()[axis - lead] == 1 ? 0 : tensor.strides()[axis - lead];
  }
  return strides;
}

Tensor expand(const Tensor& tensor, const Shape& shape) {
  return raw::view(tensor, shape, expanded_strides(tensor, shape));
}

Shape reordered(const Shape& values, const Axes& order) {
  Shape result;
  for (const int64_t axis : order) result.push_back(values[axis]);
  return result;
}

Tensor permute(const Tensor& tensor, const Axes& order) {
  return raw::view(tensor, reordered(tensor.shape(), order), reordered(tensor.strides(), order));
}

Tensor transpose(const Tensor& tensor, int first, int second) {
  Shape shape = tensor.shape();
  Shape strides = tensor.strides();
  std::swap(shape[first], shape[second]);
  std::swap(strides[first], strides[second]);
  return raw::view(tensor, shape, strides);
}

Tensor narrow(const Tensor& tensor, int axis, int64_t start, int64_t length, int64_t step) {
  const int64_t stride = tensor.strides()[axis];
  return raw::view(tensor, tensor.shape().with(axis, length),
                   tensor.strides().with(axis, length > 1 ? stride * step : stride), start * stride);
}

Tensor reshape(const Tensor& tensor, const Shape& shape) {
  if (!tensor.is_contiguous()) {
    if (const auto strides = view_strides(tensor, shape)) return raw::view(tensor, shape, *strides);
  }
  return raw::view(kernels::contiguous(tensor), shape, contiguous_strides(shape));
}

Axes inverse(const Axes& order) {
  Axes undo = order;
  for (int axis = 0; axis < order.rank(); ++axis) undo[order[axis]] = axis;
  return undo;
}

Axes memory_order(const Tensor& tensor) {
  // An axis of length 1, or an expanded one, lies nowhere. It goes first, so that the last axis is a real one.
  const auto key = [&](int64_t axis) {
    const int64_t stride = tensor.strides()[axis];
    return tensor.shape()[axis] == 1 || stride == 0 ? INT64_MAX : stride;
  };
  Axes order;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    order.push_back(axis);
    for (int i = axis; i > 0 && key(order[i - 1]) < key(order[i]); --i) std::swap(order[i - 1], order[i]);
  }
  return order;
}

Tensor allocate_in_order(const Shape& shape, const Axes& order, DType dtype) {
  return strided::permute(raw::allocate(reordered(shape, order), dtype), inverse(order));
}

}  // namespace reel::strided
