#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace reel {

using std::int64_t;

inline constexpr int max_rank = 8;

/// Up to eight integers, stored inline: a tensor's sizes, its strides, or a list of axes.
class Shape {
 public:
  Shape() = default;
  template <std::integral... Sizes>
    requires(sizeof...(Sizes) > 0)
  Shape(Sizes... sizes) {
    (push_back(static_cast<int64_t>(sizes)), ...);
  }
  template <std::integral Size>
  Shape(const std::vector<Size>& sizes) {
    for (const Size size : sizes) push_back(static_cast<int64_t>(size));
  }

  int rank() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  /// Unchecked, from 0 to rank() - 1. Tensor::size is the checked form and takes negative axes.
  int64_t operator[](int64_t axis) const { return sizes_[axis]; }
  int64_t& operator[](int64_t axis) { return sizes_[axis]; }
  int64_t back() const { return sizes_[rank_ - 1]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }

  /// The product of the sizes: 1 at rank 0. Throws if a size is negative or the product is too large to address.
  int64_t numel() const;

  void push_back(int64_t size) {
    if (rank_ == max_rank) refuse_rank();
    sizes_[rank_++] = size;
  }
  /// The axes from `first` up to, but without, `last`.
  Shape slice(int first, int last) const;
  Shape with(int axis, int64_t size) const;
  Shape inserted(int axis, int64_t size) const;
  Shape without(int axis) const;

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.rank_ != b.rank_) return false;
    for (int axis = 0; axis < a.rank_; ++axis) {
      if (a[axis] != b[axis]) return false;
    }
    return true;
  }

 private:
  [[noreturn]] static void refuse_rank();

  std::array<int64_t, max_rank> sizes_{};
  int rank_ = 0;
};

/// A list of axes. A negative one counts from the end.
using Axes = Shape;

/// "[2, 3]".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

/// The axes of `front`, then those of `back`.
Shape join(Shape front, const Shape& back);

/// Row-major strides, in elements.
Shape contiguous_strides(const Shape& shape);

/// The shape that both operands stretch to under NumPy's rules. `op` begins the message if there is none.
Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);

/// Whether `shape` stretches to exactly `target`.
bool broadcasts_to(const Shape& shape, const Shape& target);

/// Checks an axis of `shape` and counts it from the front. As in PyTorch, rank 0 accepts 0 and -1.
int wrap_axis(std::string_view op, int64_t axis, const Shape& shape);

}  // namespace reel
