#pragma once

#include "reel/tensor/kernels/simd/jobs.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::kernels {

/// Which operands of a product have their last two axes swapped.
struct Transposed {
  bool a = false;
  bool b = false;
};

/// a [..., m, k] times b [..., k, n], plus a bias [n] if there is one. The leading axes broadcast.
Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed = {}, const Tensor& bias = {});

/// A stack of matrices: a tensor of rank 2 or more, whose leading axes are broadcast to `batch`.
template <class T>
class Stack {
 public:
  Stack(const Tensor& tensor, const Shape& batch) : tensor_(tensor), batch_(batch) {}

  /// The matrix at a row-major position in the batch.
  T* data(int64_t position) const {
    T* first = raw::data<T>(tensor_);
    for (int axis = batch_.rank() - 1, own = tensor_.rank() - 3; own >= 0; position /= batch_[axis--], --own) {
      if (tensor_.shape()[own] != 1) first += position % batch_[axis] * tensor_.strides()[own];
    }
    return first;
  }
  int64_t row_stride() const { return tensor_.strides()[tensor_.rank() - 2]; }
  Matrix<T> matrix(int64_t position, bool transposed = false) const {
    const int64_t column_stride = tensor_.strides().back();
    return {data(position), transposed ? column_stride : row_stride(), transposed ? row_stride() : column_stride};
  }

 private:
  const Tensor& tensor_;
  const Shape& batch_;
};

}  // namespace reel::kernels
