// Layer norm and batch norm, which differ only in how the elements fall into groups.

#include "reel/tensor/kernels/simd/vector.hpp"

namespace reel::kernels::REEL_ISA {
namespace {

/// Calls visit(offset, position, left) for each vector of a group. `left` elements of its segment remain.
template <class T, class Visit>
REEL_INLINE void each_vector(const Groups& layout, int64_t group, const Visit& visit) {
  for (int64_t segment = 0; segment < layout.segments; ++segment) {
    const int64_t start = (segment * layout.groups + group) * layout.length;
    int64_t i = 0;
    for (; i + lanes<T> <= layout.length; i += lanes<T>) visit(start + i, i, lanes<T>);
    if (i < layout.length) visit(start + i, i, (layout.length - i) & (lanes<T> - 1));
  }
}

/// A sum that moves to float64 often enough for a long one not to stall.
template <class T>
class Sum {
 public:
  REEL_INLINE void add(Vec<T> terms) {
    recent_ += terms;
    if (++count_ % 128 == 0) [[unlikely]] {
      earlier_ = value();
      recent_ = Vec<T>{};
    }
  }
  REEL_INLINE double value() const { return earlier_ + total(recent_)[0]; }

 private:
  Vec<T> recent_{};
  double earlier_ = 0;
  unsigned count_ = 0;
};

/// x - mean, and zero in the lanes past the end.
template <class T>
REEL_INLINE Vec<T> centred(const T* x, T mean, int64_t left) {
  const Vec<T> d = load(x, left) - mean;
  return left >= lanes<T> ? d : (first_lanes<T>(left) ? d : Vec<T>{});
}

/// A weight or a bias for one vector.
template <class T>
REEL_INLINE Vec<T> affine(const Groups& layout, const T* values, T absent, int64_t group, int64_t position,
                          int64_t left) {
  if (values == nullptr) return splat(absent);
  return layout.affine_by_position ? load(values + position, left) : splat(values[group]);
}

template <class T>
REEL_INLINE T inverse_deviation(const Groups& layout, T variance) {
  if constexpr (sizeof(T) == 4) return 1 / __builtin_sqrtf(variance + static_cast<T>(layout.eps));
  return static_cast<T>(1 / __builtin_sqrt(variance + layout.eps));
}

/// How many groups go through one pass before the next. Short groups then overlap their long chains of dependent
/// instructions, and a long one is still in the cache for its next pass.
int64_t groups_at_once(const Groups& layout) { return layout.segments * layout.length <= 512 ? 16 : 1; }

template <class T>
void run(const Normalize<T>& shared) {
  const Normalize<T> job = shared;
  const Groups& layout = job.layout;
  const double share = 1 / static_cast<double>(layout.segments * layout.length);
  for (int64_t first = job.begin, last = 0; first < job.end; first = last) {
    last = least(job.end, first + groups_at_once(layout));
    for (int64_t group = first; group < last && !layout.fixed_statistics; ++group) {
      Sum<T> sum;
      each_vector<T>(layout, group, [&](int64_t at, int64_t, int64_t left) { sum.add(load(job.x + at, left)); });
      job.mean[group] = static_cast<T>(sum.value() * share);
    }
    for (int64_t group = first; group < last && !layout.fixed_statistics; ++group) {
      const T mean = job.mean[group];
      Sum<T> residue;  // What rounding took from the mean
      Sum<T> squares;
      each_vector<T>(layout, group, [&](int64_t at, int64_t, int64_t left) {
        const Vec<T> d = centred(job.x + at, mean, left);
        residue.add(d);
        squares.add(d * d);
      });
      const double error = residue.value() * share;
      const double variance = squares.value() * share - error * error;
      job.mean[group] = static_cast<T>(mean + error);
      job.variance[group] = static_cast<T>(variance < 0 ? 0 : variance);
    }
    for (int64_t group = first; group < last && job.y != nullptr; ++group) {
      const T mean = job.mean[group];
      const T scale = inverse_deviation(layout, job.variance[group]);
      each_vector<T>(layout, group, [&](int64_t at, int64_t i, int64_t left) {
        const Vec<T> normal = (load(job.x + at, left) - mean) * scale;
        store(job.y + at,
              fma(normal, affine<T>(layout, job.weight, 1, group, i, left),
                  affine<T>(layout, job.bias, 0, group, i, left)),
              left);
      });
    }
  }
}

/// With n the normalised x and h = g * weight: dx = (h - mean(h) - n * mean(h * n)) / deviation.
template <class T>
void run(const NormalizeGradient<T>& shared) {
  const NormalizeGradient<T> job = shared;
  const Groups& layout = job.layout;
  const double share = layout.fixed_statistics ? 0 : 1 / static_cast<double>(layout.segments * layout.length);
  for (int64_t first = job.begin, last = 0; first < job.end; first = last) {
    last = least(job.end, first + groups_at_once(layout));
    struct {
      T scale, mean_h, mean_hn;
    } of[16];
    for (int64_t group = first; group < last; ++group) {
      of[group - first].scale = inverse_deviation(layout, job.variance[group]);
    }
    for (int64_t group = first; group < last; ++group) {
      const T mean = job.mean[group];
      const T scale = of[group - first].scale;
      Sum<T> sum_h;
      Sum<T> sum_hn;
      each_vector<T>(layout, group, [&](int64_t at, int64_t i, int64_t left) {
        const Vec<T> normal = centred(job.x + at, mean, left) * scale;
        Vec<T> h = load(job.g + at, left);
        if (layout.affine_by_position) {
          store(job.dweight + i, fma(h, normal, load(job.dweight + i, left)), left);
          store(job.dbias + i, h + load(job.dbias + i, left), left);
          h *= affine<T>(layout, job.weight, 1, group, i, left);
        }
        sum_h.add(h);
        sum_hn.add(h * normal);
      });
      double factor = share;
      if (!layout.affine_by_position) {  // The weight is one number, and comes out of the sums.
        job.dweight[group] += static_cast<T>(sum_hn.value());
        job.dbias[group] += static_cast<T>(sum_h.value());
        if (job.weight != nullptr) factor *= job.weight[group];
      }
      of[group - first].mean_h = static_cast<T>(sum_h.value() * factor);
      of[group - first].mean_hn = static_cast<T>(sum_hn.value() * factor);
    }
    for (int64_t group = first; group < last && job.dx != nullptr; ++group) {
      const T mean = job.mean[group];
      const auto found = of[group - first];
      each_vector<T>(layout, group, [&](int64_t at, int64_t i, int64_t left) {
        Vec<T> h = load(job.g + at, left) * affine<T>(layout, job.weight, 1, group, i, left);
        if (!layout.fixed_statistics) h -= found.mean_h + (load(job.x + at, left) - mean) * found.scale * found.mean_hn;
        store(job.dx + at, h * found.scale, left);
      });
    }
  }
}

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(Normalize<float>)
REEL_EXPORT_JOB(Normalize<double>)
REEL_EXPORT_JOB(NormalizeGradient<float>)
REEL_EXPORT_JOB(NormalizeGradient<double>)
