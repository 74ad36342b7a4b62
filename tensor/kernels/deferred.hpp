#pragma once
// For a batch of one row, a weight's gradient gᵀ x is an outer product, and writing it out and reading it back is half
// of a training step. So it is deferred: the tensor's buffer holds the two vectors, which an optimizer's update
// multiplies in registers. For any other reader raw::data first computes the elements, with the same bits.

#include "reel/tensor/tensor.hpp"

namespace reel::kernels {

/// It pays once the product is well past the first-level cache, in rows so long that their ends matter little.
inline bool worth_deferring(int64_t rows, int64_t columns) {
  return rows > 1 && columns >= 256 && rows * columns >= 49152;
}

/// aᵀ b, from copies of a [1, rows] and b [1, columns].
Tensor deferred_product(const Tensor& a, const Tensor& b);

/// The contiguous factors of a deferred product. They are null for any other tensor.
struct Factors {
  void* a = nullptr;
  void* b = nullptr;
};

/// The factors are overwritten by the first read of the elements, so only a sole holder is given them.
Factors factors_of(const Tensor& tensor);

/// Computes the elements, once however many threads ask, and returns the first.
void* compute_deferred(const Tensor& tensor);

}  // namespace reel::kernels
