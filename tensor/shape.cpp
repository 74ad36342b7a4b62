#include "reel/tensor/shape.hpp"

#include <algorithm>
#include <ostream>

#include "reel/tensor/fail.hpp"

namespace reel {

int64_t Shape::numel() const {
  // The limit leaves room to count bytes. It also binds the other axes of an empty shape, whose strides multiply them.
  constexpr int64_t limit = int64_t{1} << 56;
  int64_t product = 1;
  bool is_empty = false;
  for (const int64_t size : *this) {
    if (size < 0) fail(ErrorCode::InvalidArgument, "the shape {} has a negative size.", *this);
    if (size == 0) {
      is_empty = true;
    } else if (__builtin_mul_overflow(product, size, &product) || product > limit) {
      fail(ErrorCode::LimitExceeded, "the shape {} has too many elements: the limit is 2^56.", *this);
    }
  }
  return is_empty ? 0 : product;
}

Shape Shape::slice(int first, int last) const {
  Shape part;
  for (int axis = first; axis < last; ++axis) part.push_back(sizes_[axis]);
  return part;
}

Shape Shape::with(int axis, int64_t size) const {
  Shape changed = *this;
  changed[axis] = size;
  return changed;
}

Shape Shape::inserted(int axis, int64_t size) const {
  Shape front = slice(0, axis);
  front.push_back(size);
  return join(front, slice(axis, rank_));
}

Shape Shape::without(int axis) const { return join(slice(0, axis), slice(axis + 1, rank_)); }

void Shape::refuse_rank() {
  fail(ErrorCode::LimitExceeded, "a shape has at most {} axes. Merge some with reshape.", max_rank);
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const int64_t size : shape) text += (text.size() > 1 ? ", " : "") + std::to_string(size);
  return text + "]";
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

Shape join(Shape front, const Shape& back) {
  for (const int64_t size : back) front.push_back(size);
  return front;
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  const int lead = result.rank() - shorter.rank();
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int64_t& size = result[lead + axis];
    if (shorter[axis] == size || shorter[axis] == 1) continue;
    if (size != 1) {
      fail(ErrorCode::IncompatibleBroadcast,
           "{}: the shapes {} and {} do not broadcast. Aligned on the right, sizes must be equal or 1.", op, a, b);
    }
    size = shorter[axis];
  }
  return result;
}

bool broadcasts_to(const Shape& shape, const Shape& target) {
  const int lead = target.rank() - shape.rank();
  if (lead < 0) return false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1 && shape[axis] != target[lead + axis]) return false;
  }
  return true;
}

int wrap_axis(std::string_view op, int64_t axis, const Shape& shape) {
  const int rank = std::max(shape.rank(), 1);
  if (axis < -rank || axis >= rank) {
    fail(ErrorCode::BadAxis, "{}: there is no axis {} in {}. Use {} to {}.", op, axis, shape, -rank, rank - 1);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace reel
