// A product whose left operand is mostly zeros, as after a ReLU and in its gradient.
//
// Each row of a is compressed to its non-zero values. A piece of b is copied into the first-level cache, and its rows
// are added up in the order of the dense tile. A zero's term changes that sum in only two ways: it makes NaN of a value
// that is not finite, and +0 of -0. A part in which either could happen goes to the dense tile, so the bits never
// differ.

#include "reel/tensor/kernels/simd/product_jobs.hpp"
#include "reel/tensor/kernels/simd/tiles.hpp"

namespace reel::kernels::REEL_ISA {
namespace {

constexpr int sparse_vectors = 4;
constexpr int64_t deepest_piece = 128;  ///< 32 kB of b with the widest vectors

template <bool Paired, class T>
REEL_INLINE Vec<T> minus_zero() {
  if constexpr (Paired) return pair_neighbours(splat(-T{}), splat(-T{}));
  return splat(-T{});
}

/// The rows of a [m, k], in twos that are summed side by side to hide the latency of an addition, and in pieces
/// along k. The shorter of two is filled up with -0 times a row of zeros, which changes no sum.
template <bool Paired, class T>
class Compressed {
 public:
  Compressed(const Product<T>& job, int64_t depth)
      : twos_(divide_up(job.m, 2)),
        room_(divide_up(job.m, 2) * divide_up(job.k, depth) * (depth + lanes<T>)),
        values_(2 * room_),
        offsets_(2 * room_),
        starts_(twos_ * divide_up(job.k, depth) + 1) {
    constexpr auto row_size = static_cast<Bits<T>>(sparse_vectors * lanes<T>);
    const bool turns = job.a.column_stride != 1;
    const Scratch<T> turned(turns ? lanes<T> * deepest_piece : 0);
    int64_t* start = starts_.data();
    *start = 0;
    for (int64_t p = 0; p < job.k; p += depth) {
      const int64_t length = least(depth, job.k - p);
      for (int64_t i = 0; i < job.m; i += 2, ++start) {
        Matrix<T> rows = from(job.a, i, p);
        if (turns && i % lanes<T> == 0)
          copy_matrix(turned.data(), deepest_piece, rows, least(lanes<T>, job.m - i), length);
        if (turns) rows = {turned.data() + i % lanes<T> * deepest_piece, deepest_piece, 1};
        int64_t ends[2] = {*start, *start};
        for (int64_t r = 0; r < least(2, job.m - i); ++r) {
          int64_t end = r * room_ + *start;
          Vec<Bits<T>> places = iota<T>() * row_size;
          for (int64_t at = 0; at < length; at += lanes<T>, places += row_size * Bits<T>{lanes<T>}) {
            const Vec<T> x = load(rows.data + r * rows.row_stride + at, length - at);
            // Read as a float, a pair may be subnormal, which a program built with -ffast-math takes for zero.
            const Vec<T> test = !Paired ? x : ((Vec<Bits<T>>)x & 0x7FFF'7FFF) != 0 ? splat<T>(1) : Vec<T>{};
            store_selected(offsets_.data() + end, places, test);
            end += store_selected(values_.data() + end, x, test);
          }
          ends[r] = end - r * room_;
        }
        const int64_t shorter = ends[0] < ends[1] ? 0 : 1;
        start[1] = ends[1 - shorter];
        for (int64_t at = ends[shorter]; at < start[1]; at += lanes<T>) {
          store(values_.data() + shorter * room_ + at, minus_zero<Paired, T>());
          store(offsets_.data() + shorter * room_ + at, splat(static_cast<Bits<T>>(depth * row_size)));
        }
      }
    }
  }

  REEL_INLINE void add_terms(Vec<T> (&sums)[2][sparse_vectors], int64_t piece, int64_t two, const T* b) const {
    const int64_t* start = starts_.data() + piece * twos_ + two;
    for (int64_t at = start[0]; at < start[1]; ++at) {
      REEL_UNROLL
      for (int r = 0; r < 2; ++r) {
        const Vec<T> x = splat(values_.data()[r * room_ + at]);
        const T* row = b + offsets_.data()[r * room_ + at];
        keep_address(row);
        REEL_UNROLL
        for (int v = 0; v < sparse_vectors; ++v)
          sums[r][v] = multiply_add<Paired>(x, load(row + v * lanes<T>), sums[r][v]);
      }
    }
  }

 private:
  int64_t twos_, room_;
  Scratch<T> values_;
  Scratch<Bits<T>> offsets_;
  Scratch<int64_t> starts_;
};

/// Copies rows of b, each filled up to a whole panel, and returns whether they are finite.
template <bool Paired, class T>
bool copy_piece(T* out, Matrix<T> b, int64_t rows, int64_t columns) {
  constexpr int64_t width = sparse_vectors * lanes<T>;
  if (b.column_stride != 1) {
    copy_matrix(out, width, b, rows, columns);
    b = {out, width, 1};
  }
  Vec<T> zero_or_nan[sparse_vectors] = {};
  for (int64_t p = 0; p < rows; ++p, b.data += b.row_stride, out += width) {
    REEL_UNROLL
    for (int v = 0; v < sparse_vectors; ++v) {
      const Vec<T> x = columns > v * lanes<T> ? load(b.data + v * lanes<T>, columns - v * lanes<T>) : Vec<T>{};
      __builtin_prefetch(b.data + width + v * lanes<T>, 0, 2);
      store(out + v * lanes<T>, x);
      zero_or_nan[v] = multiply_add<Paired>(x, Vec<T>{}, zero_or_nan[v]);
    }
  }
  return !any(is_nan(zero_or_nan[0] + zero_or_nan[1] + zero_or_nan[2] + zero_or_nan[3]));
}

template <bool Paired, class T>
[[gnu::flatten]] void multiply(const SparseProduct<T>& sparse) {
  using V = Vec<T>;
  constexpr int64_t width = sparse_vectors * lanes<T>;
  const Product<T> job = sparse.block;
  const int64_t pieces = divide_up(job.k, deepest_piece);
  const int64_t depth = divide_up(job.k, pieces);
  const Compressed<Paired, T> a(job, depth);
  const Scratch<T> b((depth + 2) * width);  // Then a row of zeros, and the bias
  const Scratch<T> unfinished(pieces > 1 ? (job.m + 1) * width : 0);
  T* const bias = b.data() + (depth + 1) * width;
  for (int64_t i = depth * width; i < (depth + 2) * width; i += lanes<T>) store(b.data() + i, V{});

  for (int64_t column = 0; column < job.n; column += width) {
    const int64_t columns = least(width, job.n - column);
    if (job.column_bias != nullptr) copy_piece<false, T>(bias, {job.column_bias + column, 0, 1}, 1, columns);
    for (int64_t piece = 0; piece < pieces; ++piece) {
      if (!copy_piece<Paired>(b.data(), from(job.b, piece * depth, column), least(depth, job.k - piece * depth),
                              columns)) {
        sparse.dense(part_of(job, 0, job.m, column, columns));
        break;
      }
      for (int64_t row = 0; row < job.m; row += 2) {
        V sums[2][sparse_vectors];
        const auto each = [&](const auto& visit) __attribute__((always_inline)) {
          REEL_UNROLL
          for (int i = 0; i < 2 * sparse_vectors; ++i) {
            visit(sums[i / sparse_vectors][i % sparse_vectors], i / sparse_vectors, i % sparse_vectors * lanes<T>);
          }
        };
        const T* before = piece == 0 ? bias : unfinished.data() + row * width;
        const int64_t step = piece == 0 ? 0 : width;
        T* const out = job.c + row * job.c_row_stride + column;
        each([&](V& sum, int64_t r, int64_t at) {
          sum = load(before + r * step + at);
          if constexpr (Paired) sum = multiply_add<true>(minus_zero<true, T>(), V{}, sum);  // Flushes a subnormal bias
          if (piece + 1 == pieces) __builtin_prefetch(out + r * job.c_row_stride + at, 1);
        });
        a.add_terms(sums, piece, row / 2, b.data());
        if (piece + 1 < pieces) {
          each([&](V sum, int64_t r, int64_t at) { store(unfinished.data() + (row + r) * width + at, sum); });
          continue;
        }
        using Integers = Vec<Bits<T>>;
        Integers lowest{};  // As an integer, -0 is the lowest of all.
        each([&](V sum, int64_t, int64_t) { lowest = (Integers)sum < lowest ? (Integers)sum : lowest; });
        if (any(lowest == (Integers)splat(-T{}))) [[unlikely]] {
          sparse.dense(part_of(job, row, least(2, job.m - row), column, columns));
          continue;
        }
        each([&](V sum, int64_t r, int64_t at) {
          if (row + r >= job.m || at >= columns) return;
          T* to = out + r * job.c_row_stride + at;
          store(to, job.accumulate ? load(to, columns - at) + sum : sum, columns - at);
        });
      }
    }
  }
}

template <class T>
void run(const SparseProduct<T>& sparse) {
  sparse.block.operands == Operands::paired ? multiply<has_pairs<T>>(sparse) : multiply<false>(sparse);
}

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(SparseProduct<float>)
