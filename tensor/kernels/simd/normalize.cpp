// Layer norm, batch norm and group norm, which differ only in how the elements fall into groups.

#include "reel/tensor/kernels/simd/vector.hpp"

namespace reel::kernels::REEL_ISA {
namespace {

template <class V>
struct Two {
  V first, second;
};

/// What one pass works on: one group, whose elements lie along the lanes, or, where the groups' segments are single
/// elements, a vector of groups side by side. Either way each lane has the statistics of its own element's group.
template <class T, bool SideBySide>
struct Unit {
  using V = Vec<T>;
  static constexpr int64_t width = SideBySide ? lanes<T> : 1;

  const Groups& layout;
  int64_t group, groups_left;

  /// Calls visit(offset, position, left) for each vector, of which `left` lanes are real.
  template <class Visit>
  REEL_INLINE void each_vector(const Visit& visit) const {
    for (int64_t segment = 0; segment < layout.segments; ++segment) {
      const int64_t start = (segment * layout.groups + group) * layout.length;
      if constexpr (SideBySide) {
        visit(start, 0, groups_left);
      } else {
        int64_t i = 0;
        for (; i + lanes<T> <= layout.length; i += lanes<T>) visit(start + i, i, lanes<T>);
        if (i < layout.length) visit(start + i, i, (layout.length - i) & (lanes<T> - 1));
      }
    }
  }

  /// Calls visit(unit) for each of the group's channels. A loop over only one would cost layer norm a quarter more.
  template <bool Several, class Visit>
  REEL_INLINE void each_channel(const Visit& visit) const {
    if constexpr (Several) {
      const Groups apart{1, layout.groups * layout.channels, layout.length / layout.channels, false, false, 0};
      for (int64_t i = 0; i < layout.channels; ++i) visit(Unit{apart, group * layout.channels + i, 1});
    } else {
      visit(*this);
    }
  }

  /// The sums over each group of the pair that term(offset, position, left) gives. They go in blocks, lest a long one
  /// stall.
  template <class Term>
  REEL_INLINE Two<V> sums(const Term& term) const {
    V recent[2] = {};
    V earlier[2] = {};
    unsigned count = 0;
    each_vector([&](int64_t at, int64_t position, int64_t left) __attribute__((always_inline)) {
      const auto [first, second] = term(at, position, left);
      recent[0] += first;
      recent[1] += second;
      if (++count % 128 != 0) [[likely]]
        return;
      earlier[0] += recent[0];
      earlier[1] += recent[1];
      recent[0] = recent[1] = V{};
    });
    if constexpr (SideBySide) return {earlier[0] + recent[0], earlier[1] + recent[1]};
    return {total(earlier[0] + recent[0]), total(earlier[1] + recent[1])};
  }

  /// From an array with an entry for each group.
  REEL_INLINE V read(const T* values) const {
    return SideBySide ? load(values + group, groups_left) : splat(values[group]);
  }
  REEL_INLINE void write(T* values, V v) const {
    if constexpr (SideBySide) return store(values + group, v, groups_left);
    values[group] = v[0];
  }

  /// A weight or a bias, as a function of the position and of the lanes that are left.
  REEL_INLINE auto affine(const T* values, T absent) const {
    const T* row = layout.affine_by_position ? values : nullptr;
    const V same = values == nullptr || row != nullptr ? splat(absent) : read(values);
    return [=](int64_t position, int64_t left)
               __attribute__((always_inline)) { return row != nullptr ? load(row + position, left) : same; };
  }

  REEL_INLINE V inverse_deviation(const T* variances) const {
    return 1 / sqrt(read(variances) + static_cast<T>(layout.eps));
  }
};

/// x - mean, and zero in the lanes past the end.
template <class T>
REEL_INLINE Vec<T> centred(const T* x, Vec<T> mean, int64_t left) {
  const Vec<T> d = load(x, left) - mean;
  return left >= lanes<T> ? d : (first_lanes<T>(left) ? d : Vec<T>{});
}

constexpr int64_t most_at_once = 8;

/// Takes a few units through each pass in turn. Short ones then overlap their long chains of dependent instructions,
/// and a long one, which goes alone, is still in the cache for its next pass.
template <class T, bool SideBySide, class... Passes>
REEL_INLINE void run_passes(const Groups& layout, int64_t begin, int64_t end, const Passes&... passes) {
  using Current = Unit<T, SideBySide>;
  const int64_t step = Current::width * (layout.segments * layout.length <= 512 ? most_at_once : 1);
  for (int64_t first = begin; first < end; first += step) {
    const auto run_pass = [&](const auto& pass) __attribute__((always_inline)) {
      for (int64_t group = first, i = 0; group < least(end, first + step); group += Current::width, ++i) {
        pass(Current{layout, group, end - group}, i);
      }
    };
    (run_pass(passes), ...);
  }
}

template <bool SideBySide, bool Channels = false, class T>
void normalize(const Normalize<T> job) {
  using V = Vec<T>;
  using Current = Unit<T, SideBySide>;
  const Groups& layout = job.layout;
  const auto count = static_cast<T>(layout.segments * layout.length);
  V rough_means[most_at_once];
  run_passes<T, SideBySide>(
      layout, job.begin, job.end,
      [&](Current unit, int64_t i) {
        if (layout.fixed_statistics) return;
        rough_means[i] =
            unit.sums([&](int64_t at, int64_t, int64_t left) { return Two<V>{load(job.x + at, left), V{}}; }).first /
            count;
      },
      [&](Current unit, int64_t i) {
        if (layout.fixed_statistics) return;
        const V mean = rough_means[i];
        const auto [residue, squares] = unit.sums([&](int64_t at, int64_t, int64_t left) {
          const V d = centred(job.x + at, mean, left);
          return Two<V>{d, d * d};
        });
        const V error = residue / count;  // What rounding took from the mean
        const V variance = squares / count - error * error;
        unit.write(job.mean, is_nan(error) ? mean : mean + error);
        unit.write(job.variance, variance < 0 ? V{} : variance);
      },
      [&](Current unit, int64_t) {
        if (job.y == nullptr) return;
        const V mean = unit.read(job.mean);
        const V scale = unit.inverse_deviation(job.variance);
        unit.template each_channel<Channels>([&](Current channel) __attribute__((always_inline)) {
          const auto weight = channel.affine(job.weight, 1);
          const auto bias = channel.affine(job.bias, 0);
          channel.each_vector([&](int64_t at, int64_t position, int64_t left) __attribute__((always_inline)) {
            const V normal = (load(job.x + at, left) - mean) * scale;
            store(job.y + at, fma(normal, weight(position, left), bias(position, left)), left);
          });
        });
      });
}

/// With n the normalised x and h = g * weight: dx = (h - mean(h) - n * mean(h * n)) / deviation.
template <bool SideBySide, bool Channels = false, class T>
void normalize(const NormalizeGradient<T> job) {
  using V = Vec<T>;
  using Current = Unit<T, SideBySide>;
  const Groups& layout = job.layout;
  const T share = 1 / static_cast<T>((job.summed_segments > 0 ? job.summed_segments : layout.segments) * layout.length);
  V scales[most_at_once];
  V means_h[most_at_once];
  V means_hn[most_at_once];
  run_passes<T, SideBySide>(
      layout, job.begin, job.end, [&](Current unit, int64_t i) { scales[i] = unit.inverse_deviation(job.variance); },
      [&](Current unit, int64_t i) {
        const V mean = unit.read(job.mean);
        const V scale = scales[i];
        means_h[i] = means_hn[i] = V{};
        unit.template each_channel<Channels>([&](Current channel) __attribute__((always_inline)) {
          const auto weight = channel.affine(job.weight, 1);
          const auto [sum_h, sum_hn] =
              job.summed_segments > 0
                  ? Two<V>{channel.read(job.dbias), channel.read(job.dweight)}
                  : channel.sums([&](int64_t at, int64_t position, int64_t left) __attribute__((always_inline)) {
                      const V normal = centred(job.x + at, mean, left) * scale;
                      V h = load(job.g + at, left);
                      if (layout.affine_by_position) {
                        store(job.dweight + position, fma(h, normal, load(job.dweight + position, left)), left);
                        store(job.dbias + position, h + load(job.dbias + position, left), left);
                        h *= weight(position, left);
                      }
                      return Two<V>{h, h * normal};
                    });
          if (!layout.affine_by_position && job.summed_segments == 0) {
            channel.write(job.dweight, sum_hn);
            channel.write(job.dbias, sum_h);
          }
          // A weight that is one number comes out of the sums.
          const V factor = layout.affine_by_position ? splat(share) : share * weight(0, 0);
          means_h[i] += sum_h * factor;
          means_hn[i] += sum_hn * factor;
        });
      },
      [&](Current unit, int64_t i) {
        if (job.dx == nullptr) return;
        const V mean = unit.read(job.mean);
        const V scale = scales[i];
        const V offset = means_h[i];
        const V slope = scale * means_hn[i];
        unit.template each_channel<Channels>([&](Current channel) __attribute__((always_inline)) {
          const auto weight = channel.affine(job.weight, 1);
          channel.each_vector([&](int64_t at, int64_t position, int64_t left) __attribute__((always_inline)) {
            V h = load(job.g + at, left) * weight(position, left);
            if (!layout.fixed_statistics) h -= fma(load(job.x + at, left) - mean, slope, offset);
            store(job.dx + at, h * scale, left);
          });
        });
      });
}

template <class Job>
void run(const Job& job) {
  if (job.layout.length == 1 && !job.layout.affine_by_position) return normalize<true>(job);
  if (job.layout.channels > 1) return normalize<false, true>(job);
  normalize<false>(job);
}

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(Normalize<float>)
REEL_EXPORT_JOB(Normalize<double>)
REEL_EXPORT_JOB(NormalizeGradient<float>)
REEL_EXPORT_JOB(NormalizeGradient<double>)
