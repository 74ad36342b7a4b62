#include "reel/tensor/kernels/simd/vector.hpp"

namespace reel::kernels::REEL_ISA {
namespace {

/// in[at], in[at + step], ... Lanes that fall outside [0, size) hold any value.
template <class T>
REEL_INLINE Vec<T> load_every(const T* in, int64_t size, int64_t at, int64_t step) {
  if (step <= 2 && at >= 0 && at + 2 * lanes<T> <= size) [[likely]] {
    return step == 1 ? load(in + at) : alternate<0>(load(in + at), load(in + at + lanes<T>));
  }
  T values[lanes<T>];
  for (int64_t lane = 0; lane < lanes<T>; ++lane, at += step) values[lane] = at >= 0 && at < size ? in[at] : 0;
  return load(values);
}

/// Each lane takes one window of a row. As in PyTorch, the first of equal values wins, and the last NaN.
template <class T>
void run(const MaxPool<T>& shared) {
  using Index = Bits<T>;
  const MaxPool<T> job = shared;
  const WindowAxis& height = job.height;
  const WindowAxis& width = job.width;
  const int64_t plane_size = height.input * width.input;
  const int64_t size = job.planes * plane_size;

  for (int64_t plane = 0, out_row = 0; plane < job.planes; ++plane) {
    for (int64_t row = 0; row < height.output; ++row, out_row += width.output) {
      for (int64_t column = 0; column < width.output; column += lanes<T>) {
        Vec<T> best = splat(-infinity<T>);
        Vec<Index> position = splat<Index>(-1);
        const int64_t left = column * width.stride - width.padding;
        const Vec<Index> lefts = iota<T>() * static_cast<Index>(width.stride) + static_cast<Index>(left);
        for (int64_t i = 0, y = row * height.stride - height.padding; i < height.kernel; ++i, y += height.dilation) {
          if (y < 0 || y >= height.input) continue;
          for (int64_t j = 0, shift = 0; j < width.kernel; ++j, shift += width.dilation) {
            const Vec<T> value =
                load_every(job.in, size, plane * plane_size + y * width.input + left + shift, width.stride);
            const Vec<Index> x = lefts + static_cast<Index>(shift);
            using Unsigned = std::make_unsigned_t<Index>;
            const auto inside = (Vec<Unsigned>)x < static_cast<Unsigned>(width.input);
            const auto wins = inside & ((value > best) | is_nan(value) | (position < 0));
            best = wins ? value : best;
            position = wins ? x + static_cast<Index>(y * width.input) : position;
          }
        }
        store(job.out + out_row + column, best, width.output - column);
        if (job.positions != nullptr) {
          // A dilated window can miss the plane altogether.
          store_as(job.positions + out_row + column, position < 0 ? Vec<Index>{} : position, width.output - column);
        }
      }
    }
  }
}

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(MaxPool<float>)
REEL_EXPORT_JOB(MaxPool<double>)
