#pragma once

#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::kernels {

/// Which operands of a product have their last two axes swapped.
struct Transposed {
  bool a = false;
  bool b = false;
};

/// a [..., m, k] times b [..., k, n], where the leading axes broadcast. A bias [n] needs b to be a matrix.
Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed = {}, const Tensor& bias = {});

/// The same, summed to the leading axes `batch`. Each axis longer than 1 is in at least two of a, b and the result.
Tensor summed_matmul(const Tensor& a, const Tensor& b, Transposed transposed, const Shape& batch);

/// The product, in the precision that the user has chosen. No thread's share may have gone into its sizes.
template <class T>
Product<T> in_precision(Product<T> job) {
  // Rounding takes a pass over each operand. It gains about 1.2 times at these limits, and 1.9 times on large products.
  const int64_t m = job.m, n = job.n, k = job.k;
  const bool gains = m >= 16 && n >= 16 && k >= 16 && m * n >= 1024 && m * n * k >= 65536;
  if (gains && may_round(dtype_of<T>)) job.operands = Operands::to_round;
  return job;
}

/// The axes before the last two.
inline Shape batch_of(const Tensor& x) { return x.shape().slice(0, x.rank() - 2); }

template <class T>
Matrix<T> transposed(Matrix<T> x) {
  return {x.data, x.column_stride, x.row_stride};
}

/// Zeroes rows that start `stride` apart.
template <class T>
void clear(T* first, int64_t rows, int64_t stride, int64_t length) {
  const T zero = 0;
  if (rows > 0 && length > 0) launch(Copy<T>{{1, rows, length}, first, {0, stride, 1}, &zero, {}});
}

/// A stack of matrices: a tensor of rank 2 or more, whose leading axes are broadcast to `batch`.
template <class T>
class Stack {
 public:
  Stack(const Tensor& tensor, const Shape& batch)
      : first_(raw::data<T>(tensor)),
        row_stride_(tensor.strides()[tensor.rank() - 2]),
        column_stride_(tensor.strides().back()) {
    for (int axis = batch.rank() - 1, own = tensor.rank() - 3; own >= 0; --axis, --own) {
      axes_[rank_++] = {batch[axis], tensor.shape()[own] == 1 ? 0 : tensor.strides()[own]};
    }
  }

  /// The matrix at a row-major position in the batch.
  T* data(int64_t position) const {
    T* at = first_;
    for (int axis = 0; axis < rank_; position /= axes_[axis++].size)
      at += position % axes_[axis].size * axes_[axis].stride;
    return at;
  }
  int64_t row_stride() const { return row_stride_; }
  Matrix<T> matrix(int64_t position, bool transposed = false) const {
    return {data(position), transposed ? column_stride_ : row_stride_, transposed ? row_stride_ : column_stride_};
  }

 private:
  struct Axis {
    int64_t size, stride;
  };

  T* first_;
  int64_t row_stride_, column_stride_;
  int rank_ = 0;
  Axis axes_[max_rank - 2];  ///< From the innermost outwards
};

}  // namespace reel::kernels
