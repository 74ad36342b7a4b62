#pragma once
// Like all kernels, these trust their arguments, record nothing, and return constants.

#include <cmath>
#include <concepts>

#include "reel/tensor/tensor.hpp"

namespace reel::kernels {

/// static_cast, made total: a float goes to an integer through int64, where it saturates, and NaN becomes 0.
template <class To, class From>
To cast(From value) {
  if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    if (std::abs(value) < From(0x1p63)) return static_cast<To>(static_cast<int64_t>(value));
    return static_cast<To>(value > 0 ? INT64_MAX : value < 0 ? INT64_MIN : 0);
  } else {
    return static_cast<To>(value);
  }
}

/// Writes `source`, broadcast, over `destination`. They have one dtype and do not overlap.
void copy(const Tensor& destination, const Tensor& source);

/// A contiguous copy.
Tensor clone(const Tensor& tensor);

/// The tensor itself if it is contiguous or absent, and otherwise its clone.
inline Tensor contiguous(const Tensor& tensor) {
  return !tensor.defined() || tensor.is_contiguous() ? tensor : clone(tensor);
}

/// A contiguous copy in `dtype`.
Tensor convert(const Tensor& tensor, DType dtype);

}  // namespace reel::kernels
