#include "reel/tensor/kernels/normalize.hpp"

#include <algorithm>

#include "reel/tensor/create.hpp"
#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/kernels/reduce.hpp"
#include "reel/tensor/raw.hpp"
#include "reel/tensor/runtime/parallel.hpp"

namespace reel::kernels {
namespace {

/// Its sums across the lanes and its square root, in elements of a plain loop.
constexpr int64_t cost_of_group = 200;

/// A large batch is cut into pieces of a few samples, by its shape alone. The sums of all the pieces are made first,
/// and then each is read again. That is a pass more than taking one channel at a time, but each goes through memory in
/// order, on the core that made those samples: a step of the benchmarks' CNN or ResNet gets 1.15 times as fast.
struct Pieces {
  explicit Pieces(const Groups& layout)
      : whole(layout),
        unit(layout.length == 1 ? 16 : 1),
        segments(elements() < (1 << 17) ? layout.segments : (256 + layout.length - 1) / layout.length),
        count(segments >= layout.segments ? 1 : (layout.segments + segments - 1) / segments) {}

  int64_t elements() const { return whole.segments * whole.groups * whole.length; }
  int64_t units() const { return std::max<int64_t>(1, (whole.groups + unit - 1) / unit); }
  int64_t segments_in(int64_t piece) const { return std::min(segments, whole.segments - piece * segments); }

  /// Calls task(part, piece, its first element) for parts of the job, each of some groups of one piece. The first of
  /// two passes goes backwards, so that each starts on what the cache still holds.
  template <class Job, class Task>
  void share_out(const Job& job, bool backwards, const Task& task) const {
    const int64_t cost = 3 * elements() + cost_of_group * count * whole.groups;
    parallel_for(count * units(), cost, [job, task, backwards, units = units(), *this](int64_t begin, int64_t end) {
      const int64_t first = begin / units, last = (end - 1) / units;
      for (int64_t i = 0; i <= last - first; ++i) {
        const int64_t piece = backwards ? last - i : first + i;
        Job part = job;
        part.layout.segments = segments_in(piece);
        part.begin = std::max<int64_t>(0, begin - piece * units) * unit;
        part.end = std::min(whole.groups, (end - piece * units) * unit);
        task(part, piece, piece * segments * whole.groups * whole.length);
      }
    });
  }

  Groups whole;
  int64_t unit;  ///< Threads cut the groups at whole vectors where the loops take a vector of groups at a time.
  int64_t segments, count;
};

/// Writes the job's statistics. The variance is the mean of the pieces' variances, plus the variance of their means.
template <class T>
void measure_in_pieces(const Pieces& pieces, const Normalize<T>& job) {
  const int64_t groups = job.layout.groups;
  const Tensor measured = raw::allocate({pieces.count, 2, groups}, dtype_of<T>);
  T* const first = raw::data<T>(measured);
  pieces.share_out(job, true, [=](Normalize<T> part, int64_t piece, int64_t at) {
    part.x += at;
    part.mean = first + 2 * piece * groups;
    part.variance = part.mean + groups;
    part.y = nullptr;
    launch(part);
  });
  parallel_for(groups, 16 * pieces.count * groups, [&](int64_t begin, int64_t end) {
    for (int64_t group = begin; group < end; ++group) {
      const auto average = [&](const auto& term) {
        double total = 0;
        for (int64_t piece = 0; piece < pieces.count; ++piece) {
          const T* own = first + 2 * piece * groups + group;
          total += static_cast<double>(pieces.segments_in(piece)) * term(own[0], own[groups]);
        }
        return total / static_cast<double>(job.layout.segments);
      };
      const double mean = average([](double own, double) { return own; });
      job.mean[group] = static_cast<T>(mean);
      job.variance[group] =
          static_cast<T>(average([&](double own, double v) { return v + (own - mean) * (own - mean); }));
    }
  });
}

void normalize_into(const Tensor& y, const Groups& layout, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    Statistics& statistics) {
  const auto prepared = [&](const Tensor& given) {
    return layout.fixed_statistics ? contiguous(given) : raw::allocate({layout.groups}, x.dtype());
  };
  statistics = {prepared(statistics.mean), prepared(statistics.variance)};
  const Pieces pieces(layout);
  dispatch_floating(x.dtype(), [&]<class T>(T) {
    Normalize<T> job{layout,
                     0,
                     layout.groups,
                     raw::data<T>(x),
                     raw::data_or_null<T>(weight),
                     raw::data_or_null<T>(bias),
                     raw::data<T>(statistics.mean),
                     raw::data<T>(statistics.variance),
                     raw::data_or_null<T>(y)};
    if (pieces.count > 1 && !layout.fixed_statistics) {
      measure_in_pieces(pieces, job);
      job.layout.fixed_statistics = true;
    }
    pieces.share_out(job, false, [](Normalize<T> part, int64_t, int64_t at) {
      part.x += at;
      part.y += at;
      launch(part);
    });
  });
}

}  // namespace

Statistics measure(const Tensor& rows) {
  Statistics statistics;
  normalize_into({}, {1, rows.shape()[0], rows.shape()[1], false, false, 0}, rows, {}, {}, statistics);
  return statistics;
}

Tensor normalize(const Groups& layout, const Tensor& x, const Tensor& weight, const Tensor& bias,
                 Statistics& statistics) {
  Tensor y = raw::allocate(x.shape(), x.dtype());
  normalize_into(y, layout, contiguous(x), contiguous(weight), contiguous(bias), statistics);
  return y;
}

std::array<Tensor, 3> normalize_gradients(const Groups& layout, const Tensor& g, const Tensor& x, const Tensor& weight,
                                          const Statistics& statistics, bool wants_x) {
  const bool reuses_g = raw::can_reuse(g);
  const Tensor dense_g = contiguous(g);
  const Tensor dense_x = contiguous(x);
  const Tensor dense_weight = contiguous(weight);
  const Tensor dx = !wants_x ? Tensor{} : reuses_g ? g.detach() : raw::allocate(x.shape(), x.dtype());

  // Where every group adds to the same weight's gradient, each of a fixed number of units keeps a sum of its own.
  const bool shared = layout.affine_by_position;
  const int64_t width = shared ? layout.length : layout.groups * layout.channels;
  Pieces pieces(layout);
  if (shared) pieces.unit = std::max<int64_t>(32, layout.groups / 64);
  Tensor sums = zeros({shared ? pieces.units() : pieces.count, 2, width}, x.dtype());
  dispatch_floating(x.dtype(), [&]<class T>(T) {
    NormalizeGradient<T> job{layout,
                             0,
                             layout.groups,
                             raw::data<T>(dense_g),
                             raw::data<T>(dense_x),
                             raw::data_or_null<T>(dense_weight),
                             raw::data<T>(statistics.mean),
                             raw::data<T>(statistics.variance),
                             pieces.count == 1 ? raw::data_or_null<T>(dx) : nullptr,
                             raw::data<T>(sums),
                             nullptr};
    const auto run = [width](NormalizeGradient<T> part, int64_t sum, int64_t at) {
      part.g += at;
      part.x += at;
      if (part.dx != nullptr) part.dx += at;
      part.dweight += sum * 2 * width;
      part.dbias = part.dweight + width;
      launch(part);
    };
    pieces.share_out(job, true, [=, unit = pieces.unit](NormalizeGradient<T> part, int64_t piece, int64_t at) {
      if (!shared) return run(part, piece, at);
      for (const int64_t end = part.end; part.begin < end; part.begin += unit) {
        part.end = std::min(end, part.begin + unit);
        run(part, part.begin / unit, at);
      }
    });
    if (sums.shape()[0] != 1) sums = fold(Reduce::sum, sums, {sums.shape(), 1}, {2, width});
    if (pieces.count == 1 || !wants_x) return;
    job.dx = raw::data<T>(dx);
    job.dweight = raw::data<T>(sums);
    job.summed_segments = layout.segments;
    pieces.share_out(job, false, [run](const NormalizeGradient<T>& part, int64_t, int64_t at) { run(part, 0, at); });
  });
  return {dx, raw::view(sums, {width}, {1}), raw::view(sums, {width}, {1}, width)};
}

}  // namespace reel::kernels
