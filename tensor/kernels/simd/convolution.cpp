// The loops of the two direct methods in conv/.

#include "reel/tensor/kernels/simd/convolution_jobs.hpp"
#include "reel/tensor/kernels/simd/tiles.hpp"

namespace reel::kernels::REEL_ISA {
namespace {

/// Outer tiles whose operands are found through lists, for `tiles` times Rows rows from `first` on.
template <int Rows, int Vectors, bool Lanewise, bool Paired, class T>
void listed_tiles(const ListedProduct<T>& job, int64_t first, int64_t tiles) {
  for (; tiles > 0; --tiles, first += Rows) {
    Vec<T> sums[Rows][Vectors];
    const T* rows[Rows];
    REEL_UNROLL
    for (int r = 0; r < Rows; ++r) {
      rows[r] = job.a + job.a_rows[first + r];
      keep_address(rows[r]);
      REEL_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = job.bias != nullptr ? load(job.bias + v * lanes<T>) : Vec<T>{};
    }
    for (int64_t p = 0; p < job.k; ++p) {
      const int64_t column = job.a_columns[p];
      add_outer_product<Paired>(sums, job.b + job.b_rows[p], [&](int r) __attribute__((always_inline)) {
        return Lanewise ? load(rows[r] + column) : splat(rows[r][column]);
      });
    }
    const bool accumulate = job.accumulate;
    REEL_UNROLL
    for (int r = 0; r < Rows; ++r) {
      T* out = job.c + job.c_rows[first + r];
      REEL_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        store(out + v * lanes<T>, accumulate ? load(out + v * lanes<T>) + sums[r][v] : sums[r][v]);
      }
    }
  }
}

/// One vector leaves room for the nine taps of a depthwise filter.
constexpr int most_listed_rows(int64_t vectors) { return vectors == 1 ? 9 : max_rows(vectors); }

template <class T>
void run(const ListedProduct<T>& job) {
  constexpr int shapes = 9 * max_vectors;
  static constexpr auto table = []<int... I>(std::integer_sequence<int, I...>) {
    struct {
      void (*at[sizeof...(I)])(const ListedProduct<T>&, int64_t, int64_t);
    } functions{{listed_tiles < least(I % 9 + 1, most_listed_rows(I % shapes / 9 + 1)), I % shapes / 9 + 1,
                 I / shapes == 1, I / shapes == 2, T > ...}};
    return functions;
  }(std::make_integer_sequence<int, (1 + kinds_of_tile<T>)*shapes>{});

  if (job.m == 0) return;
  const int64_t kind = job.lanewise ? 1 : job.operands == Operands::paired ? 2 : 0;
  const int64_t depth = job.k <= 192 ? job.k : divide_up(job.k, divide_up(job.k, 128));  // Keeps b in the first level
  for (int64_t vector = 0; vector < job.vectors; vector += max_vectors) {
    const int64_t vectors = least(max_vectors, job.vectors - vector);
    const Cuts rows(job.m, most_listed_rows(vectors));
    ListedProduct<T> block = job;
    block.b += vector * lanes<T>;
    block.c += vector * lanes<T>;
    if (job.bias != nullptr) block.bias += vector * lanes<T>;
    int64_t left = job.k;
    do {
      block.k = least(depth, left);
      rows.for_each_run([&](int64_t first, int64_t tiles, int64_t size) {
        table.at[kind * shapes + (vectors - 1) * 9 + size - 1](block, first, tiles);
      });
      block.a_columns += block.k;
      block.b_rows += block.k;
      block.bias = nullptr;
      block.accumulate = true;
    } while ((left -= block.k) > 0);
  }
}

/// For one vector of the inputs that are a stride apart: the kernel's columns that reach them, and in which lanes.
template <class T>
class Reaching {
 public:
  explicit Reaching(const FoldColumns<T>& job) : job_(job), offsets_(job.width.kernel), masks_(job.width.kernel) {}

  void find(int64_t first) {
    const auto [input, output, kernel, stride, padding, dilation] = job_.width;
    count_ = 0;
    for (int64_t column = 0; column < kernel; ++column) {
      const int64_t distance = first + padding - column * dilation;
      const int64_t at = distance / stride;
      if (distance % stride != 0 || at <= -lanes<T> || at >= output) continue;
      offsets_.data()[count_] = column * job_.column_stride + at;
      masks_.data()[count_++] = first_lanes<T>(least(lanes<T>, output - at)) & ~first_lanes<T>(at > 0 ? 0 : -at);
    }
  }

  REEL_INLINE Vec<T> sum(const T* row) const {
    Vec<T> total{};
    for (int64_t i = 0; i < count_; ++i) total += (Vec<T>)((Mask)load(row + offsets_.data()[i]) & masks_.data()[i]);
    return total;
  }

 private:
  using Mask = Vec<Bits<T>>;
  const FoldColumns<T>& job_;
  Scratch<int64_t> offsets_;
  Scratch<Mask> masks_;
  int64_t count_ = 0;
};

template <class T>
void run(const FoldColumns<T>& job) {
  const auto each_row = [job](int64_t first, const auto& write) __attribute__((always_inline)) {
    for (int64_t plane = 0; plane < job.planes; ++plane) {
      const T* in = job.in + plane * job.width.kernel * job.column_stride;
      T* out = job.out + plane * job.out_plane_stride + first;
      for (int64_t row = 0; row < job.rows; ++row, in += job.width.output, out += job.out_row_stride) write(out, in);
    }
  };
  const int64_t stride = job.width.stride;
  Reaching<T> own(job);
  Reaching<T> next(job);
  for (int64_t start = 0; start < job.width.input; start += stride * lanes<T>) {
    const int64_t left = job.width.input - start;
    if (stride == 1) {
      own.find(start);
      each_row(start, [&](T* out, const T* in) { store(out, own.sum(in), left); });
    } else if (stride == 2) {
      own.find(start);
      next.find(start + 1);
      each_row(start, [&](T* out, const T* in) {
        const Vec<T> even = own.sum(in);
        const Vec<T> odd = next.sum(in);
        store(out, interleave<0>(even, odd), left);
        if (left > lanes<T>) store(out + lanes<T>, interleave<1>(even, odd), left - lanes<T>);
      });
    }
    for (int64_t phase = 0; stride > 2 && phase < least(stride, left); ++phase) {
      own.find(start + phase);
      each_row(start + phase, [&, count = least(lanes<T>, divide_up(left - phase, stride))](T* out, const T* in) {
        T sums[lanes<T>];
        store(sums, own.sum(in));
        for (int64_t lane = 0; lane < count; ++lane) out[lane * stride] = sums[lane];
      });
    }
  }
}

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(ListedProduct<float>)
REEL_EXPORT_JOB(ListedProduct<double>)
REEL_EXPORT_JOB(FoldColumns<float>)
REEL_EXPORT_JOB(FoldColumns<double>)
