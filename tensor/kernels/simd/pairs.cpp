// Rounds the operands of a product to bfloat16, and pairs them.

#include "reel/tensor/kernels/simd/product_jobs.hpp"
#include "reel/tensor/kernels/simd/tiles.hpp"

namespace reel::kernels::REEL_ISA {
namespace {

/// The rows of both the operand and the result are contiguous.
template <class T>
void pair_across_rows(const PairRows job) {
  for (int64_t row = 0; row < job.rows; row += 2) {
    const T* first = job.in.data + row * job.in.row_stride;
    T* out = job.out + row / 2 * job.out_row_stride;
    for (int64_t at = 0; at < job.columns; at += lanes<T>) {
      const int64_t left = job.columns - at;
      const Vec<T> a = load(first + at, left);
      const Vec<T> b = row + 1 < job.rows ? load(first + job.in.row_stride + at, left) : Vec<T>{};
      store(out + at, pair_neighbours(interleave<0>(a, b), interleave<1>(a, b)), left);
    }
  }
}

/// Their columns are.
template <class T>
void pair_within_columns(const PairRows job) {
  for (int64_t column = 0; column < job.columns; ++column) {
    const T* in = job.in.data + column * job.in.column_stride;
    T* out = job.out + column * job.out_column_stride;
    int64_t left = job.rows;
    for (; left >= 2 * lanes<T>; left -= 2 * lanes<T>, in += 2 * lanes<T>, out += lanes<T>) {
      store(out, pair_neighbours(load(in), load(in + lanes<T>)));
    }
    if (left == 0) continue;
    const Vec<T> second = left > lanes<T> ? load(in + lanes<T>, left - lanes<T>) : Vec<T>{};
    store(out, pair_neighbours(load(in, left), second), divide_up(left, 2));
  }
}

/// Any other operand goes through a copy, a few columns at a time.
template <class T = float>
void run(const PairRows& job) {
  if constexpr (has_pairs<T>) {
    if (job.in.row_stride == 1 && job.out_row_stride == 1) return pair_within_columns<T>(job);
    if (job.in.column_stride == 1 && job.out_column_stride == 1) return pair_across_rows<T>(job);
    const int64_t pairs = divide_up(job.rows, 2);
    const int64_t stride = padded_stride<T>(job.rows);
    const Scratch<T> copy(lanes<T> * stride);
    for (int64_t column = 0; column < job.columns; column += lanes<T>) {
      const int64_t columns = least(lanes<T>, job.columns - column);
      Matrix<T> in = from(job.in, 0, column);
      if (in.row_stride != 1) {
        copy_matrix<T>(copy.data(), stride, turned_over(in), columns, job.rows);
        in = {copy.data(), 1, stride};
      }
      pair_within_columns<T>({job.rows, columns, in, copy.data(), 1, stride});
      run_on<REEL_ISA_NUMBER>(Copy<T>{{1, pairs, columns},
                                      job.out + column * job.out_column_stride,
                                      {0, job.out_row_stride, job.out_column_stride},
                                      copy.data(),
                                      {0, 1, stride}});
    }
  }
}

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(PairRows)
