// Matrix products: which tile suits the shapes, how the work is blocked for the caches, and how threads share it.

#include "reel/tensor/kernels/simd/product_jobs.hpp"
#include "reel/tensor/kernels/simd/tiles.hpp"
#include "reel/tensor/runtime/parallel.hpp"

namespace reel::kernels::REEL_ISA {
namespace {

template <class T>
constexpr int64_t max_depth = 1536 / sizeof(T);        ///< Of a block along k.
constexpr int64_t a_block_bytes = int64_t{384} << 10;  ///< A block of a stays in the second-level cache,
constexpr int64_t strip_bytes = 512;                   ///< with a strip of b that is this wide.
constexpr int64_t first_level_bytes = int64_t{24} << 10;

/// What threads_for is told: a core does about eight multiply-adds in the time of one element of a plain loop.
int64_t cost_of(int64_t m, int64_t n, int64_t k) { return m * n * k / 8 + (m * k + k * n + m * n) / 2; }

/// The tiles that cover a panel of m rows.
template <class T>
class PanelTiles {
 public:
  REEL_INLINE PanelTiles(int64_t m, int64_t columns, Operands operands)
      : vectors_(divide_up(columns, lanes<T>)),
        first_((operands == Operands::paired ? shapes : 0) + (vectors_ - 1) * 8),
        cuts_(m, max_rows(vectors_)) {}

  REEL_INLINE void run(Panel<T> panel) const {
    static constexpr auto table = []<int... I>(std::integer_sequence<int, I...>) {
      struct {
        void (*at[sizeof...(I)])(const Panel<T>&);
      } functions{
          {outer_tiles<least(I % 8 + 1, max_rows(I % shapes / 8 + 1)), I % shapes / 8 + 1, (I >= shapes), T>...}};
      return functions;
    }(std::make_integer_sequence<int, kinds_of_tile<T> * shapes>{});

    cuts_.for_each_run([&](int64_t row, int64_t tiles, int64_t rows) __attribute__((always_inline)) {
      panel.tiles = tiles;
      panel.a = from(panel.a, row, 0);
      panel.c += row * panel.c_row_stride;
      panel.row_bias = from(panel.row_bias, row);
      table.at[first_ + rows - 1](panel);
    });
  }

 private:
  static constexpr int shapes = 8 * max_vectors;
  int64_t vectors_, first_;
  Cuts cuts_;
};

/// Whether lines this far apart crowd into so few sets that they evict one another.
template <class T>
bool crowds_cache(int64_t stride) {
  return stride * int64_t{sizeof(T)} % 1024 == 0;
}

/// One block of a against every panel of b. A strip of b is copied first if its rows are not contiguous or it ends
/// within a vector, and if many tiles would read rows that straddle cache lines or crowd the cache.
template <class T>
void multiply_dense_block(const Product<T>& job) {
  constexpr int64_t widest = max_vectors * lanes<T>;
  const bool awkward =
      job.m > 48 && job.k > 16 && (crowds_cache<T>(job.b.row_stride) || job.b.row_stride % lanes<T> != 0);
  const bool always_copy = job.b_rows == nullptr && (job.b.column_stride != 1 || awkward);
  const bool copy_last = job.b_rows == nullptr && !job.b_has_slack && job.n % lanes<T> != 0;
  const int64_t strip = least(job.n, always_copy && job.b.column_stride == 1 ? strip_bytes / sizeof(T) : widest);
  const int64_t stride = strip <= widest ? divide_up(strip, lanes<T>) * lanes<T> : padded_stride<T>(strip);
  const Scratch<T> copy(always_copy || copy_last ? job.k * stride : 0);

  for (int64_t column = 0, copy_begin = 0, copy_end = 0; column < job.n;) {
    const int64_t vectors_left = divide_up(job.n - column, lanes<T>);
    const int64_t vectors =
        vectors_left == max_vectors + 1 ? max_vectors - max_vectors / 4 : least(vectors_left, max_vectors);
    const int64_t columns = least(vectors * lanes<T>, job.n - column);
    Matrix<T> b = from(job.b, 0, column);
    Matrix<T> next{job.a.data, 0, 1};
    if (always_copy || (copy_last && columns % lanes<T> != 0)) {
      if (column + columns > copy_end) {
        const int64_t taken = least(strip, job.n - column);
        // Stale bits in the spare lanes could be subnormals, which are slow.
        for (int64_t p = 0; taken % lanes<T> != 0 && p < job.k; ++p) {
          store(copy.data() + p * stride + taken / lanes<T> * lanes<T>, Vec<T>{});
        }
        copy_matrix(copy.data(), stride, b, job.k, taken);
        copy_begin = column;
        copy_end = column + taken;
      }
      b = {copy.data() + column - copy_begin, stride, 1};
    } else if (job.b_rows == nullptr && column + columns < job.n) {
      next = from(b, 0, columns);
    }
    PanelTiles<T>(job.m, columns, job.operands)
        .run({0, columns, job.k, job.a, b.data, b.row_stride, job.b_rows, job.c + column, job.c_row_stride,
              job.accumulate, from(job.column_bias, column), job.row_bias, next});
    column += columns;
  }
}

/// The share of a's elements that are not zero, from a sample. Either operand's layout gives runs of a vector.
template <class T>
double density(const Product<T>& job) {
  constexpr int64_t samples = 24;
  const bool by_rows = job.a.column_stride == 1;
  const int64_t lines = by_rows ? job.m : job.k;
  const int64_t starts = (by_rows ? job.k : job.m) - lanes<T> + 1;
  Vec<T> count{};
  for (int64_t i = 0; i < samples; ++i) {
    const T* line = job.a.data + lines * i / samples * (by_rows ? job.a.row_stride : job.a.column_stride);
    count += load(line + starts * (i * 7 % samples) / samples) != 0 ? splat<T>(1) : Vec<T>{};
  }
  return static_cast<double>(total(count)[0]) / (samples * lanes<T>);
}

/// Skipping zeros breaks even where a third of the elements are not zero. At a fifth it is 1.2 to 2 times as fast as
/// the dense tiles, and at a tenth 1.5 to 3 times.
template <class T>
void multiply_sparse_or_dense_block(const Product<T>& job) {
  if constexpr (std::is_same_v<T, float>) {
    const bool may_skip = job.m >= 16 && job.k >= 32 && job.n >= 8 * lanes<T> && job.b_rows == nullptr &&
                          job.row_bias == nullptr && !job.only_outer_tiles &&
                          (job.a.column_stride == 1 || job.a.row_stride == 1);
    if (may_skip && density(job) < 0.3) {
      return run_on<REEL_ISA_NUMBER>(SparseProduct<T>{job, multiply_dense_block<T>});
    }
  }
  multiply_dense_block(job);
}

/// Pairs a block of a along k, in the layout that it has, and then one strip of b after another.
template <class T>
void round_and_multiply_block(const Product<T>& job) {
  const int64_t depth = divide_up(job.k, 2);
  const bool by_rows = job.a.column_stride == 1;
  const int64_t a_stride = padded_stride<T>(by_rows ? depth : job.m);
  const int64_t strip = least(job.n, 128);
  const int64_t b_stride = padded_stride<T>(strip);
  const Scratch<T> a((by_rows ? job.m : depth) * a_stride);
  const Scratch<T> b(depth * b_stride);
  const Matrix<T> paired{a.data(), by_rows ? a_stride : 1, by_rows ? 1 : a_stride};
  run_on<REEL_ISA_NUMBER>(
      PairRows{job.k, job.m, turned_over(job.a), a.data(), paired.column_stride, paired.row_stride});
  for (int64_t column = 0; column < job.n; column += strip) {
    Product<T> part = part_of(job, 0, job.m, column, least(strip, job.n - column));
    run_on<REEL_ISA_NUMBER>(PairRows{job.k, part.n, part.b, b.data(), b_stride, 1});
    part.k = depth;
    part.a = paired;
    part.b = {b.data(), b_stride, 1};
    part.b_has_slack = true;
    part.operands = Operands::paired;
    multiply_sparse_or_dense_block(part);
  }
}

template <class T>
void multiply_block(const Product<T>& job) {
  if constexpr (has_pairs<T>) {
    if (job.operands == Operands::to_round) return round_and_multiply_block(job);
  }
  multiply_sparse_or_dense_block(job);
}

/// How many of its terms take the room of one element in a block.
template <class T>
int64_t terms_in_element(const Product<T>& job) {
  return job.operands == Operands::to_round ? 2 : 1;
}

/// Blocks along k are summed apart and then added in order, so their depth decides the bits, and no thread's share may
/// change it. In a weight's gradient gᵀ x, k is the batch, and an even number of blocks lets threads share that.
template <class T>
int64_t block_depth(const Product<T>& job) {
  const int64_t blocks = divide_up(job.k, max_depth<T> * terms_in_element(job));
  return divide_up(job.k, blocks > 1 && job.a.column_stride != 1 ? blocks + blocks % 2 : blocks);
}

template <class T>
void multiply_by_outer_tiles(const Product<T>& job) {
  if (job.k <= max_depth<T> && job.m * job.k * int64_t{sizeof(T)} <= first_level_bytes) return multiply_block(job);
  const int64_t depth = block_depth(job);
  const int64_t height =
      divide_up(job.m, divide_up(job.m * depth * int64_t{sizeof(T)}, a_block_bytes * terms_in_element(job)));
  // A transposed a is walked down its columns, once for every panel.
  const bool copy_a = job.a.column_stride > 1 && crowds_cache<T>(job.a.column_stride) &&
                      job.n > 4 * max_vectors * lanes<T> && job.operands != Operands::to_round;
  const Scratch<T> copy(copy_a ? depth * padded_stride<T>(height) : 0);

  for (int64_t row = 0; row < job.m; row += height) {
    for (int64_t p = 0; p < job.k; p += depth) {
      Product<T> block = part_of(job, row, least(height, job.m - row), 0, job.n);
      block.k = least(depth, job.k - p);
      block.a = from(block.a, 0, p);
      if (job.b_rows != nullptr) {
        block.b_rows += p;
      } else {
        block.b = from(block.b, p, 0);
      }
      if (copy_a) {
        const int64_t stride = padded_stride<T>(height);
        copy_matrix<T>(copy.data(), stride, turned_over(block.a), block.k, block.m);
        block.a = {copy.data(), 1, stride};
      }
      if (p > 0) {
        block.accumulate = true;
        block.column_bias = block.row_bias = nullptr;
      }
      multiply_block(block);
    }
  }
}

/// Covers [m, n] with dot tiles like `whole`, where row j of b starts at b_row(j). A few rows of b stay in the
/// first-level cache while a block of a passes by from the second.
template <class T, class RowOfB>
void run_dot_tiles(const DotTile<T>& whole, int64_t m, int64_t n, Operands operands, const RowOfB& b_row) {
  constexpr int shapes = max_dot_rows * max_dot_columns;
  static constexpr auto table = []<int... I>(std::integer_sequence<int, I...>) {
    struct {
      void (*at[sizeof...(I)])(const DotTile<T>&);
    } functions{{dot_tiles<I % shapes / max_dot_columns + 1, I % max_dot_columns + 1, (I >= shapes), T>...}};
    return functions;
  }(std::make_integer_sequence<int, kinds_of_tile<T> * shapes>{});

  const int64_t blocks = divide_up(m * whole.segments * whole.length * int64_t{sizeof(T)}, a_block_bytes);
  const int64_t height = blocks == 1 ? m : divide_up(m, blocks * max_dot_rows) * max_dot_rows;
  DotTile<T> tile = whole;
  for (int64_t first = 0; first < m; first += height) {
    const Cuts rows(least(height, m - first), max_dot_rows);
    Cuts(n, max_dot_columns).for_each_run([&](int64_t first_column, int64_t count, int64_t columns) {
      for (int64_t column = first_column; column < first_column + count * columns; column += columns) {
        for (int64_t j = 0; j < columns; ++j) tile.b[j] = b_row(column + j);
        for (int64_t j = 0; j < columns; ++j) tile.next_b[j] = b_row(least(n - 1, column + columns + j));
        rows.for_each_run([&](int64_t row, int64_t tiles, int64_t tile_rows) {
          tile.tiles = tiles;
          tile.a = whole.a + (first + row) * whole.a_row_stride;
          tile.c = whole.c + (first + row) * whole.c_row_stride + column;
          tile.addend = from(whole.addend, (first + row) * whole.addend_row_stride + column);
          table.at[(operands == Operands::paired ? shapes : 0) + (tile_rows - 1) * max_dot_columns + columns - 1](tile);
        });
      }
    });
  }
}

/// In blocks along k, of which a tile's rows of b fit in the first-level cache.
template <class T>
void multiply_by_dot_tiles(const Product<T>& job) {
  constexpr int64_t deepest = first_level_bytes / max_dot_columns / sizeof(T);
  const int64_t depth = job.k <= deepest ? job.k : divide_up(job.k, divide_up(job.k, deepest) * lanes<T>) * lanes<T>;
  for (int64_t p = 0; p < job.k; p += depth) {
    run_dot_tiles<T>({1,
                      least(depth, job.k - p),
                      job.a.data + p,
                      job.a.row_stride,
                      0,
                      {},
                      0,
                      job.c,
                      job.c_row_stride,
                      p == 0 ? job.column_bias : job.c,
                      p == 0 ? 0 : job.c_row_stride},
                     job.m, job.n, job.operands, [&](int64_t j) { return job.b.data + j * job.b.column_stride + p; });
  }
}

/// Where both operands are contiguous along k, outer tiles must transpose b, and dot tiles must add up their lanes.
/// The estimates count vector instructions. Dot tiles make a small MLP's step at batch 1 1.8 times as fast.
template <class T>
bool prefers_dot_tiles(const Product<T>& job) {
  if (job.a.column_stride != 1 || job.b.row_stride != 1 || job.b_rows != nullptr || job.row_bias != nullptr ||
      job.accumulate || job.only_outer_tiles || job.operands != Operands::plain)
    return false;
  const int64_t transposition = job.n * job.k * int64_t{sizeof(T)} > a_block_bytes ? 32 : 12;  // Of a vector
  const int64_t dot = job.m * job.n * (divide_up(job.k, lanes<T>) * (job.k % lanes<T> == 0 ? 16 : 18) / 16 + 5);
  const int64_t outer = (job.m + transposition) * divide_up(job.n, lanes<T>) * job.k;
  return dot < outer;
}

/// For the gradient of a small weight over a long batch, if its blocks share out evenly. On two threads it makes a
/// 20 x 8 layer over 100,000 rows 1.25 times as fast.
template <class T>
bool prefers_sharing_the_batch(const Product<T>& job, int64_t threads) {
  const bool plain = job.b_rows == nullptr && job.column_bias == nullptr && job.row_bias == nullptr &&
                     !job.accumulate && job.c_row_stride == job.n;
  if (threads == 1 || !plain || job.a.column_stride == 1) return false;
  const int64_t depth = block_depth(job);
  const int64_t blocks = divide_up(job.k, depth);
  return job.m <= depth && (blocks % threads == 0 || blocks >= 4 * threads);
}

/// Each thread takes the rows of the batch that are in its cache, and only the blocks' sums cross between cores.
template <class T>
void multiply_sharing_the_batch(const Product<T>& job, int64_t cost) {
  const int64_t depth = block_depth(job);
  const int64_t blocks = divide_up(job.k, depth);
  const int64_t size = job.m * job.n;
  const Scratch<T> scratch(blocks * size);
  T* const sums = scratch.data();
  parallel_for(blocks, cost, [=](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t p = block * depth;
      Product<T> own{job.m, job.n, least(depth, job.k - p), from(job.a, 0, p), from(job.b, p, 0), sums + block * size,
                     job.n};
      own.operands = job.operands;
      multiply_by_outer_tiles(own);
    }
  });
  parallel_for(divide_up(size, lanes<T>), blocks * size, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin * lanes<T>; i < end * lanes<T>; i += lanes<T>) {
      Vec<T> total = load(sums + i, size - i);
      for (int64_t block = 1; block < blocks; ++block) total += load(sums + block * size + i, size - i);
      store(job.c + i, total, size - i);
    }
  });
}

template <class T>
void run(const Product<T>& job) {
  const auto multiply = prefers_dot_tiles(job) ? multiply_by_dot_tiles<T> : multiply_by_outer_tiles<T>;
  const int64_t cost = cost_of(job.m, job.n, job.k);
  if (cost < 2 * cost_per_thread) return multiply(job);
  if (prefers_sharing_the_batch(job, threads_for(cost))) return multiply_sharing_the_batch(job, cost);
  // A thread keeps the same rows of a weight matrix in x Wᵀ, in the weight's gradient gᵀ x and in its update, and the
  // same rows of a batch that is larger than the weight. In g W it takes whichever share fetches less from the others.
  const bool b_outweighs =
      job.m < 16 ? job.n > job.m : job.a.column_stride == 1 && job.k * job.n > job.m * (2 * job.k + job.n);
  const bool by_columns = job.b.column_stride != 1 ? job.n >= job.m : b_outweighs;
  const int64_t units = by_columns ? divide_up(job.n, lanes<T>) : job.m;
  parallel_for(units, cost, [=](int64_t begin, int64_t end) {
    if (!by_columns) return multiply(part_of(job, begin, end - begin, 0, job.n));
    return multiply(part_of(job, 0, job.m, begin * lanes<T>, least(job.n, end * lanes<T>) - begin * lanes<T>));
  });
}

template <class T>
void run(const Products<T>& job) {
  Product<T> one = job.first;
  const auto multiply = prefers_dot_tiles(one) ? multiply_by_dot_tiles<T> : multiply_by_outer_tiles<T>;
  const bool one_panel = multiply == multiply_by_outer_tiles<T> && one.k <= max_depth<T> && one.b.column_stride == 1 &&
                         one.n <= max_vectors * lanes<T> && (one.b_has_slack || one.n % lanes<T> == 0) &&
                         one.operands != Operands::to_round;
  const PanelTiles<T> tiles(one.m, one.n, one.operands);
  for (int64_t i = 0; i < job.count; ++i) {
    if (one_panel) {
      const Matrix<T> next{one.b.data + (i + 1 < job.count ? job.b_stride : 0), one.b.row_stride, 1};
      tiles.run({0, one.n, one.k, one.a, one.b.data, one.b.row_stride, one.b_rows, one.c, one.c_row_stride,
                 one.accumulate, one.column_bias, one.row_bias, next});
    } else {
      multiply(one);
    }
    one.a.data += job.a_stride;
    one.b.data += job.b_stride;
    one.c += job.c_stride;
  }
}

template <class T>
void run(const Dots<T>& job) {
  run_dot_tiles<T>({job.segments,
                    job.length,
                    job.a,
                    job.a_row_stride,
                    job.a_segment_stride,
                    {},
                    job.b_segment_stride,
                    job.c,
                    job.c_row_stride,
                    job.accumulate ? job.c : nullptr,
                    job.c_row_stride},
                   job.m, job.n, job.operands, [&](int64_t j) { return job.b + job.b_rows[j]; });
}

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(Product<float>)
REEL_EXPORT_JOB(Product<double>)
REEL_EXPORT_JOB(Products<float>)
REEL_EXPORT_JOB(Products<double>)
REEL_EXPORT_JOB(Dots<float>)
REEL_EXPORT_JOB(Dots<double>)
