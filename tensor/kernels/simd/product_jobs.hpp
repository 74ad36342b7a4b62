#pragma once
// The special kinds of matrix product. See jobs.hpp.

#include "reel/tensor/kernels/simd/jobs.hpp"

namespace reel::kernels {

/// Products of one size, whose operands lie evenly apart, on this thread.
template <class T>
struct Products {
  Product<T> first;
  int64_t count, a_stride, b_stride, c_stride;
};

/// c[i, j] = the dot product of row i of a and row j of b, where a row is `segments` contiguous runs of `length`.
template <class T>
struct Dots {
  int64_t m, n, segments, length;
  const T* a;
  int64_t a_row_stride, a_segment_stride;
  const T* b;
  const int64_t* b_rows;
  int64_t b_segment_stride;
  T* c;
  int64_t c_row_stride;
  bool accumulate;
  Operands operands;  ///< Plain or paired
};

/// Element [i, j] of the result is the pair of in[2 i, j] and in[2 i + 1, j], rounded to bfloat16. An odd last row is
/// paired with zeros. The result's rows or its columns are contiguous.
struct PairRows {
  int64_t rows, columns;
  Matrix<float> in;
  float* out;
  int64_t out_row_stride, out_column_stride;
};

/// Products so small that each takes one lane. The results are contiguous, and each operand fills a run of memory.
template <class T>
struct TinyProducts {
  Products<T> all;
  int64_t a_span, b_span;  ///< From an operand's first element to just past its last.
};

/// The bits of outer tiles, for a block that they would sum in one run, but by the non-zero elements of a alone.
template <class T>
struct SparseProduct {
  Product<T> block;
  void (*dense)(const Product<T>&);  ///< For a part in which the zeros matter.
};

}  // namespace reel::kernels
