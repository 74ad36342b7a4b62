#pragma once
// What the methods of convolution share: the sizes, the operands, and how the work is cut up.

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "reel/tensor/kernels/conv/convolution.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/kernels/simd/convolution_jobs.hpp"
#include "reel/tensor/raw.hpp"
#include "reel/tensor/runtime/parallel.hpp"

namespace reel::kernels::conv {

template <class T>
using Pooled = std::vector<T, pool::Allocator<T>>;

/// Rounds up, and takes a negative number too.
constexpr int64_t divide_up(int64_t a, int64_t b) { return a > 0 ? (a + b - 1) / b : a / b; }

struct Range {
  int64_t begin, end;

  int64_t size() const { return std::max<int64_t>(0, end - begin); }
  Range within(Range other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
  /// One of `count` nearly equal parts.
  Range part(int64_t index, int64_t count) const {
    return {begin + size() * index / count, begin + size() * (index + 1) / count};
  }
  bool operator==(const Range&) const = default;
};

/// The whole numbers j for which first + j * step lies in [0, size).
inline Range steps_inside(int64_t first, int64_t step, int64_t size) {
  return {divide_up(-first, step), divide_up(size - first, step)};
}

enum class Wanted : std::uint8_t { output, input_gradient, filter_gradients };

struct Problem {
  Wanted wanted;
  WindowAxis height, width;
  int64_t batch, groups;
  int64_t channels, filters;  ///< Of one group
  int64_t lanes;              ///< Of a vector
  /// Contiguous, and not empty. Those that are wanted are written, and in the backward passes y is its gradient.
  Tensor x, weight, bias, y;
  Operands operands = Operands::plain;  ///< Plain or paired

  /// The operand whose products with y add up to the bias's gradient.
  template <class T>
  T one() const {
    return operands == Operands::paired ? std::bit_cast<float>(0x3F80'3F80U) : 1;
  }
  int64_t taps() const { return height.kernel * width.kernel; }
  int64_t inputs() const { return height.input * width.input; }
  int64_t outputs() const { return height.output * width.output; }
};

// A cost is in cycles of a core that does two vector multiply-adds in each. The constants were fitted to the times of
// each method on the shapes of `./run bench convolutions`.

double cost_across_pixels(const Problem& problem);
void solve_across_pixels(const Problem& problem);

double cost_channels_last(const Problem& problem, bool across_groups);
void solve_channels_last(const Problem& problem, bool across_groups);

/// Infinite if the method does not apply.
double cost_by_winograd(const Problem& problem);
/// Returns whether the result is finite. If not it may be wrong: the method subtracts, and makes NaN of an infinity.
bool solve_by_winograd(const Problem& problem);

/// The work is cut at least this many ways where it can be.
inline constexpr int64_t enough_parts = 16;

/// Some rows of some pictures.
struct Slab {
  Range pictures, rows;
};

/// A batch cut into slabs: bundles of small pictures, or bands of large ones.
struct Slabs {
  /// A slab has about `wanted_rows`, and a band is a multiple of `unit` rows if it can be.
  Slabs(int64_t pictures, int64_t picture_rows, int64_t wanted_rows, int64_t unit = 1);

  int64_t count() const { return divide_up(batch, bundle) * bands; }
  Slab operator[](int64_t index) const {
    const int64_t picture = index / bands * bundle;
    const int64_t row = index % bands * band;
    return {{picture, std::min(batch, picture + bundle)}, {row, std::min(rows, row + band)}};
  }

  int64_t batch, rows;
  int64_t bundle, band, bands;
};

/// Into how many pieces the slabs fall for the filters' gradients. Each piece has a sum of its own, so their number
/// follows from the shapes, and never from the threads. A piece splits `ways` further, at some cost.
int64_t pieces_for(const Problem& problem, int64_t slabs, int64_t ways, int64_t outputs_worth_a_sum);

/// The sum over the first axis.
Tensor add_pieces(const Tensor& sums);

using Box = std::array<Range, 3>;
Box box_of(const std::array<int64_t, 3>& sizes, int part, int parts);

/// Calls task(box) on boxes that together cover a grid. Cutting its second or third axis repeats some work, so they
/// are cut only when the first cannot keep the threads busy. No result may depend on the cuts.
template <class Task>
void parallel_boxes(const std::array<int64_t, 3>& sizes, double cycles, const Task& task) {
  parallel_parts(sizes[0] * sizes[1] * sizes[2], static_cast<int64_t>(4 * cycles), [&](int part, int parts) {
    const Box box = box_of(sizes, part, parts);
    if (box[0].size() > 0) task(box);
  });
}

/// The copy that undoes `job`.
template <class T>
Copy<T> reversed(Copy<T> job) {
  job.out = const_cast<T*>(std::exchange(job.in, job.out));
  std::swap(job.out_stride, job.in_stride);
  return job;
}

/// Runs a copy with its axes in the order that the loops like.
template <class T>
void run_copy(Copy<T> job) {
  const auto exchange = [&](int first, int second) {
    std::swap(job.size[first], job.size[second]);
    std::swap(job.out_stride[first], job.out_stride[second]);
    std::swap(job.in_stride[first], job.in_stride[second]);
  };
  if (job.out_stride[1] == 1 && (job.size[2] == 1 || job.out_stride[2] != 1)) exchange(1, 2);
  if (job.size[0] > 0 && job.size[1] > 0 && job.size[2] > 0) launch(job);
}

}  // namespace reel::kernels::conv
