// Each lane takes one window of a row. As in PyTorch, the first of equal values wins, and the last NaN.

#include "reel/tensor/kernels/simd/vector.hpp"

namespace reel::kernels::REEL_ISA {
namespace {

/// A vector of windows, of which the first has its corner at (top, left) of a plane.
template <class T>
struct Windows {
  using Index = Bits<T>;
  const MaxPool<T>& job;
  int64_t plane_start, top, left;
  Vec<T> best{};
  Vec<Index> position{};

  /// No window leaves the plane, the stride is 1 or 2, and whole vectors can be read. A Side other than 0 is the
  /// kernel's.
  template <int Stride, int Side = 0>
  REEL_INLINE void search_inside() {
    const T* plane = job.in + plane_start;
    const auto tap = [&](int64_t at) __attribute__((always_inline)) {
      return Stride == 1 ? load(plane + at) : alternate<0>(load(plane + at), load(plane + at + lanes<T>));
    };
    int64_t row = top * job.width.input + left;
    best = splat(-infinity<T>);
    position = splat(static_cast<Index>(row));
#pragma GCC unroll 2
    for (int64_t i = 0; i < (Side > 0 ? Side : job.height.kernel); ++i, row += job.height.dilation * job.width.input) {
#pragma GCC unroll 2
      for (int64_t j = 0, at = row; j < (Side > 0 ? Side : job.width.kernel); ++j, at += job.width.dilation) {
        const Vec<T> value = tap(at);
        const auto wins = (value > best) | is_nan(value);
        best = wins ? value : best;
        position = wins ? splat(static_cast<Index>(at)) : position;
      }
    }
    position += iota<T>() * Stride;
  }

  void search_anywhere() {
    const WindowAxis& width = job.width;
    const int64_t size = job.planes * job.height.input * width.input;
    const Vec<Index> lefts = iota<T>() * static_cast<Index>(width.stride) + static_cast<Index>(left);
    best = splat(-infinity<T>);
    position = splat<Index>(-1);
    for (int64_t i = 0, y = top; i < job.height.kernel; ++i, y += job.height.dilation) {
      if (y < 0 || y >= job.height.input) continue;
      for (int64_t j = 0, shift = 0; j < width.kernel; ++j, shift += width.dilation) {
        const Vec<T> value = load_every(size, plane_start + y * width.input + left + shift);
        const Vec<Index> x = lefts + static_cast<Index>(shift);
        const auto wins =
            (x >= 0) & (x < static_cast<Index>(width.input)) & ((value > best) | is_nan(value) | (position < 0));
        best = wins ? value : best;
        position = wins ? x + static_cast<Index>(y * width.input) : position;
      }
    }
    position = position < 0 ? Vec<Index>{} : position;  // A dilated window can miss the plane altogether.
  }

  /// One value for each window, from in[at] on. Lanes that fall outside [0, size) hold anything.
  REEL_INLINE Vec<T> load_every(int64_t size, int64_t at) const {
    const int64_t step = job.width.stride;
    if (step <= 2 && at >= 0 && at + 2 * lanes<T> <= size) {
      return step == 1 ? load(job.in + at) : alternate<0>(load(job.in + at), load(job.in + at + lanes<T>));
    }
    T values[lanes<T>] = {};
    for (int64_t lane = 0; lane < least(lanes<T>, job.width.output); ++lane, at += step) {
      if (at >= 0 && at < size) values[lane] = job.in[at];
    }
    return load(values);
  }
};

bool stays_inside(const WindowAxis& axis) {
  return axis.padding == 0 && (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation < axis.input;
}

template <class T, class Search>
REEL_INLINE void pool_planes(const MaxPool<T>& job, int64_t first, int64_t last, const Search& search) {
  const WindowAxis& height = job.height;
  const WindowAxis& width = job.width;
  for (int64_t plane = first, out = first * height.output * width.output; plane < last; ++plane) {
    for (int64_t row = 0; row < height.output; ++row, out += width.output) {
      for (int64_t column = 0; column < width.output; column += lanes<T>) {
        Windows<T> windows{job, plane * height.input * width.input, row * height.stride - height.padding,
                           column * width.stride - width.padding};
        search(windows);
        store(job.out + out + column, windows.best, width.output - column);
        // The processor does not fetch ahead of partial stores.
        __builtin_prefetch(job.out + out + column + 256, 1);
        if (job.positions == nullptr) continue;
        store_as(job.positions + out + column, windows.position, width.output - column);
        __builtin_prefetch(job.positions + out + column + 256, 1);
        __builtin_prefetch(job.positions + out + column + 264, 1);
      }
    }
  }
}

template <class T>
[[gnu::flatten]] void run(const MaxPool<T>& shared) {
  const MaxPool<T> job = shared;
  int64_t inside = 0;  // The planes after which two more vectors can be read
  if (stays_inside(job.height) && stays_inside(job.width) && job.width.stride <= 2) {
    inside = job.planes - least(job.planes, divide_up(2 * lanes<T>, job.height.input * job.width.input));
  }
  if (job.width.stride == 1) {
    pool_planes(job, 0, inside, [](Windows<T>& windows) { windows.template search_inside<1>(); });
  } else if (job.height.kernel == 2 && job.width.kernel == 2) {
    pool_planes(job, 0, inside, [](Windows<T>& windows) { windows.template search_inside<2, 2>(); });
  } else {
    pool_planes(job, 0, inside, [](Windows<T>& windows) { windows.template search_inside<2>(); });
  }
  pool_planes(shared, inside, job.planes, [](Windows<T>& windows) { windows.search_anywhere(); });
}

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(MaxPool<float>)
REEL_EXPORT_JOB(MaxPool<double>)
