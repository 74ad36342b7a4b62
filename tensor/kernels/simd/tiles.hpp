#pragma once
// The two register tiles of matrix products and convolutions. Neither needs its operands packed, which is what makes
// them faster than Eigen's product on small matrices. An element's bits do not depend on the tile that it falls in.

#include "reel/tensor/kernels/simd/vector.hpp"

namespace reel::kernels::REEL_ISA {

/// Cuts a length into pieces of at most `most`, in two neighbouring sizes, so that no tile is too small to keep the
/// multipliers busy.
class Cuts {
 public:
  REEL_INLINE Cuts(int64_t length, int64_t most)
      : pieces_(divide_up(length, most)),
        size_(pieces_ == 1 ? length : length / pieces_),
        larger_(length - size_ * pieces_) {}

  /// Calls visit(start, count, size) for each run of equal pieces.
  template <class Visit>
  REEL_INLINE void for_each_run(const Visit& visit) const {
    if (larger_ > 0) visit(int64_t{0}, larger_, size_ + 1);
    visit(larger_ * (size_ + 1), pieces_ - larger_, size_);
  }

 private:
  int64_t pieces_, size_, larger_;
};

template <class T>
void copy_matrix(T* out, int64_t out_row_stride, Matrix<T> in, int64_t rows, int64_t columns) {
  run_on<REEL_ISA_NUMBER>(
      Copy<T>{{1, rows, columns}, out, {0, out_row_stride, 1}, in.data, {0, in.row_stride, in.column_stride}});
}

/// A row stride for a copy: an odd number of cache lines, which spreads the rows over all the sets of a cache.
template <class T>
int64_t padded_stride(int64_t columns) {
  constexpr int64_t line = 64 / sizeof(T);
  return (divide_up(columns, line) | 1) * line;
}

template <class T>
Matrix<T> turned_over(Matrix<T> matrix) {
  return {matrix.data, matrix.column_stride, matrix.row_stride};
}

template <class T>
Matrix<T> from(Matrix<T> matrix, int64_t row, int64_t column) {
  matrix.data += row * matrix.row_stride + column * matrix.column_stride;
  return matrix;
}

template <class T>
const T* from(const T* optional, int64_t offset) {
  return optional != nullptr ? optional + offset : nullptr;
}

/// Rows [row, row + rows) and columns [column, column + columns) of the result.
template <class T>
Product<T> part_of(Product<T> job, int64_t row, int64_t rows, int64_t column, int64_t columns) {
  job.m = rows;
  job.n = columns;
  job.a = from(job.a, row, 0);
  job.b = from(job.b, 0, column);
  job.c += row * job.c_row_stride + column;
  job.column_bias = from(job.column_bias, column);
  job.row_bias = from(job.row_bias, row);
  return job;
}

/// A table of tiles holds those for plain operands, and then those for paired ones if there are any.
template <class T>
inline constexpr int kinds_of_tile = has_pairs<T> ? 2 : 1;

// The outer tile: a scalar of a times a vector from a row of b, for each step along k.

inline constexpr int max_vectors = registers == 32 ? 4 : 2;
constexpr int max_rows(int64_t vectors) { return vectors == max_vectors ? 6 : 8; }

/// One step along k.
template <bool Paired, int Rows, int Vectors, class T, class ColumnOfA>
REEL_INLINE void add_outer_product(Vec<T> (&sums)[Rows][Vectors], const T* row_of_b, const ColumnOfA& column_of_a) {
  Vec<T> y[Vectors];
  REEL_UNROLL
  for (int v = 0; v < Vectors; ++v) y[v] = load(row_of_b + v * lanes<T>);
  REEL_UNROLL
  for (int r = 0; r < Rows; ++r) {
    Vec<T> x = column_of_a(r);
    if constexpr (Vectors > 1) keep_in_register(x);
    REEL_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add<Paired>(x, y[v], sums[r][v]);
  }
}

/// `tiles` outer tiles, one below the other. Each vector of b is read whole.
template <class T>
struct Panel {
  int64_t tiles, columns, k;
  Matrix<T> a;
  const T* b;
  int64_t b_row_stride;
  const int64_t* b_rows;
  T* c;
  int64_t c_row_stride;
  bool accumulate;
  const T *column_bias, *row_bias;
  Matrix<T> next;  ///< The next panel of b, which the first tiles fetch into the cache, a vector of each row apiece.
};

template <int Rows, int Vectors, bool Paired, class T>
void outer_tiles(const Panel<T>& panel) {
  const auto [tiles, columns, k, a, b, b_row_stride, b_rows, c, c_row_stride, accumulate, column_bias, row_bias, next] =
      panel;
  const int64_t last = columns - (Vectors - 1) * lanes<T>;
  for (int64_t first = 0; first < tiles * Rows; first += Rows) {
    Vec<T> sums[Rows][Vectors];
    T* const out = c + first * c_row_stride;
    REEL_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const int64_t width = v == Vectors - 1 ? last : lanes<T>;
      const Vec<T> start = column_bias != nullptr ? load(column_bias + v * lanes<T>, width) : Vec<T>{};
      REEL_UNROLL
      for (int r = 0; r < Rows; ++r) sums[r][v] = start;
    }
    if (row_bias != nullptr) {
      REEL_UNROLL
      for (int i = 0; i < Rows * Vectors; ++i) sums[i / Vectors][i % Vectors] = splat(row_bias[first + i / Vectors]);
    }

    const T* column = a.data + first * a.row_stride;
    constexpr int upper = Rows > 6 ? 4 : Rows;
    const T* lower = column + upper * a.row_stride;  // With an offset for each of eight rows, registers run out.
    const T* ahead = next.data + least(first / Rows, max_vectors - 1) * lanes<T>;
    int64_t p = 0;
    do {
      add_outer_product<Paired>(sums, b + (b_rows != nullptr ? b_rows[p] : p * b_row_stride),
                                [&, stride = a.row_stride](int r) __attribute__((always_inline)) {
                                  return splat((r < upper ? column : lower)[r % upper * stride]);
                                });
      column += a.column_stride;
      lower += a.column_stride;
      __builtin_prefetch(ahead, 0, 2);
      ahead += next.row_stride;
    } while (++p < k);

    REEL_UNROLL
    for (int i = 0; i < Rows * Vectors; ++i) {
      const int64_t width = i % Vectors == Vectors - 1 ? last : lanes<T>;
      T* to = out + i / Vectors * c_row_stride + i % Vectors * lanes<T>;
      const Vec<T> sum = sums[i / Vectors][i % Vectors];
      store(to, accumulate ? load(to, width) + sum : sum, width);
    }
  }
}

// The dot tile: rows of a against rows of b, a vector of each at a time, with the lanes added up at the end.

inline constexpr int max_dot_rows = registers == 32 ? 4 : 3;
inline constexpr int max_dot_columns = registers == 32 ? 6 : 4;

template <class T>
struct DotTile {
  int64_t segments, length;
  const T* a;
  int64_t a_row_stride, a_segment_stride;
  const T* b[max_dot_columns];
  int64_t b_segment_stride;
  T* c;
  int64_t c_row_stride;
  const T* addend;  ///< Added to the result, if not null.
  int64_t addend_row_stride;
  const T* next_b[max_dot_columns] =
      {};             ///< The next rows of b, which the first tiles fetch into the cache, one apiece.
  int64_t tiles = 0;  ///< One below the other.
};

/// Writes the total of each vector's lanes, in order. Each round adds neighbouring lanes and packs two vectors in one.
template <int Width, int Count, class V>
REEL_INLINE void store_totals(Lane<V>* out, const V (&vectors)[Count]) {
  if constexpr (Width == 1) {
    REEL_UNROLL
    for (int64_t i = 0; i < Count; ++i) store(out + i * lanes<Lane<V>>, vectors[i]);
  } else {
    V halved[(Count + 1) / 2];
    REEL_UNROLL
    for (int i = 0; i < Count; i += 2) {
      const V next = vectors[least(i + 1, Count - 1)];
      halved[i / 2] = alternate<0>(vectors[i], next) + alternate<1>(vectors[i], next);
    }
    store_totals<Width / 2>(out, halved);
  }
}

template <int Rows, int Columns, bool Paired, class T>
void dot_tiles(const DotTile<T>& shared) {
  const DotTile<T> tile = shared;
  for (int64_t first = 0; first < tile.tiles * Rows; first += Rows) {
    Vec<T> sums[Rows * Columns];
    REEL_UNROLL
    for (Vec<T>& sum : sums) sum = Vec<T>{};
    for (int64_t segment = 0; segment < tile.segments; ++segment) {
      const T* a = tile.a + first * tile.a_row_stride + segment * tile.a_segment_stride;
      int64_t at = segment * tile.b_segment_stride;
      const T* ahead = shared.next_b[least(first / Rows, Columns - 1)];
      const auto step = [&](int64_t count) __attribute__((always_inline)) {
        __builtin_prefetch(ahead + at, 0, 2);
        Vec<T> x[Rows];
        REEL_UNROLL
        for (int r = 0; r < Rows; ++r) x[r] = load(a + r * tile.a_row_stride, count);
        REEL_UNROLL
        for (int j = 0; j < Columns; ++j) {
          Vec<T> y = load(tile.b[j] + at, count);
          keep_in_register(y);
          REEL_UNROLL
          for (int r = 0; r < Rows; ++r) sums[r * Columns + j] = multiply_add<Paired>(x[r], y, sums[r * Columns + j]);
        }
      };
      const int64_t tail = tile.length & (lanes<T> - 1);
      for (const int64_t end = at + tile.length - tail; at < end; at += lanes<T>, a += lanes<T>) step(lanes<T>);
      if (tail > 0) step(tail);
    }
    T totals[Rows * Columns + lanes<T>];
    store_totals<lanes<T>>(totals, sums);
    REEL_UNROLL
    for (int r = 0; r < Rows; ++r) {
      REEL_UNROLL
      for (int j = 0; j < Columns; j += lanes<T>) {
        Vec<T> row = load(totals + r * Columns + j);
        if (tile.addend != nullptr) row += load(tile.addend + (first + r) * tile.addend_row_stride + j, Columns - j);
        store(tile.c + (first + r) * tile.c_row_stride + j, row, Columns - j);
      }
    }
  }
}

}  // namespace reel::kernels::REEL_ISA
