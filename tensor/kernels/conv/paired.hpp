#pragma once
// A convolution in bfloat16 is one in float32 of half the depth: the terms of its sums go in pairs, and the direct
// methods move a pair as they would a float. Neighbouring channels pair up for the output, filters for the input's
// gradient, and pictures for the filters' gradients.

#include "reel/tensor/kernels/conv/problem.hpp"

namespace reel::kernels::conv {

/// The problem with those sizes halved. Its tensors stay as they are.
Problem with_paired_sizes(Problem problem);
/// The same, with the weight paired too if it is an operand. x and y are paired as `Planes` reads them.
Problem with_paired_weight(const Problem& problem);
double cost_of_pairing(const Problem& problem);

/// One thread's way to the problem's x or y: where it lies, or, for a paired operand, a copy that stays in the cache.
template <class T>
class Planes {
 public:
  /// Each read is of at most so many pictures, channels of one group, and pixels.
  Planes(const Problem& problem, const Tensor& tensor, int64_t pictures, int64_t channels, int64_t pixels);

  /// The first of those elements.
  const T* read(Range pictures, int64_t group, Range channels, Range pixels) const;
  int64_t plane_stride() const { return plane_stride_; }
  int64_t picture_stride() const { return picture_stride_; }
  /// Whether `count` elements can be read from `at` on.
  bool reaches(const T* at, int64_t count) const {
    const Tensor& held = pairs_.defined() ? pairs_ : tensor_;
    return raw::data<T>(held) + held.numel() - at >= count;
  }

 private:
  const Problem& p_;
  const Tensor& tensor_;
  int64_t area_, plane_stride_, picture_stride_;
  Tensor pairs_;
};

}  // namespace reel::kernels::conv
