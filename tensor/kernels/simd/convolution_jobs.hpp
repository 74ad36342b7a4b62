#pragma once
// The jobs that only convolutions use. See jobs.hpp.

#include "reel/tensor/kernels/simd/product_jobs.hpp"

namespace reel::kernels {

/// Row i of c starts at c_rows[i], is `vectors` long, and gets the sum over p of a[a_rows[i] + a_columns[p]] times the
/// row of b that starts at b_rows[p].
template <class T>
struct ListedProduct {
  int64_t m, vectors, k;
  const T* a;
  const int64_t *a_rows, *a_columns;
  const T* b;
  const int64_t* b_rows;
  T* c;
  const int64_t* c_rows;
  const T* bias;  ///< A row, or null.
  bool accumulate;
  bool lanewise;      ///< Each element of a is a vector, so that each lane has a product of its own.
  Operands operands;  ///< Plain, or paired if they are not lanewise.
};

/// Each element of out [planes, rows, width.input] gets the sum of those of in [planes, width.kernel, rows,
/// width.output] whose tap reads it. `in` may be read a vector before its start and past its end.
template <class T>
struct FoldColumns {
  WindowAxis width;
  int64_t planes, rows;
  const T* in;
  int64_t column_stride;
  T* out;
  int64_t out_plane_stride, out_row_stride;
};

/// Between each item's square of pixels and its 36 points; see conv/winograd.cpp. Each is a row of `vectors`.
template <class T>
struct ChangeBasis {
  bool to_pixels;
  int64_t side;  ///< 6 for a tile of the input, 4 or 2 for one of the output, and 3 or 5 for a filter.
  int64_t items, vectors;
  T* pixels;
  const int64_t* places;  ///< [items, side, side], from `pixels`.
  T* points;
  int64_t item_stride, point_stride;
  const T* bias;  ///< Added to each pixel that is written, unless it is null.
  bool* finite;   ///< Is told whether those pixels are.
};

}  // namespace reel::kernels
