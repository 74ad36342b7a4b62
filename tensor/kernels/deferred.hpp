#pragma once
// Over a batch of a few rows, a weight's gradient gᵀ x is far larger than g and x, and writing it out and reading it
// back is half of a training step. So it is deferred: the tensor's buffer holds the two factors, which an optimizer's
// update multiplies in registers. For any other reader raw::data first computes the elements, with the same bits.

#include "reel/tensor/tensor.hpp"

namespace reel::kernels {

/// Whether aᵀ b is better deferred, for a [terms, rows] and b [terms, columns].
inline bool worth_deferring(int64_t rows, int64_t columns, int64_t terms) {
  return terms >= 1 && terms <= 4 && rows >= 16 && columns >= 64 && rows * columns >= 8192;
}

/// aᵀ b, from copies of a and b.
Tensor deferred_product(const Tensor& a, const Tensor& b);

/// The contiguous factors of a deferred product. There are no terms for any other tensor.
struct Factors {
  int64_t terms = 0;
  void* a = nullptr;
  void* b = nullptr;
};

/// The factors are overwritten by the first read of the elements, so only a sole holder is given them.
Factors factors_of(const Tensor& tensor);

/// Computes the elements, once however many threads ask, and returns the first.
void* compute_deferred(const Tensor& tensor);

}  // namespace reel::kernels
