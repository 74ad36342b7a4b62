// The five changes of basis in winograd.hpp. Each takes a small square X to L X Lᵀ, for a vector of channels at a time.

#include "reel/tensor/kernels/simd/vector.hpp"

namespace reel::kernels::REEL_ISA {
namespace {

constexpr float b_transposed[4][4] = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}};
constexpr float g[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
constexpr float a[4][2] = {{1, 0}, {1, 1}, {1, -1}, {0, -1}};

/// The sum of weight(i) * term(i). The weights are constants, so that it comes down to a few additions.
template <int Count, class Weight, class Term>
REEL_INLINE auto combination(const Weight& weight, const Term& term) {
  using V = decltype(term(0));
  V sum = -V{};  // Adding to -0.0 changes nothing, and the compiler knows it.
  REEL_UNROLL
  for (int i = 0; i < Count; ++i) {
    if (weight(i) != 0) sum += static_cast<Lane<V>>(weight(i)) * term(i);
  }
  return sum;
}

/// Writes L X Lᵀ, where L is [Out, In]. Squares are numbered row by row.
template <int Out, int In, class L, class Read, class Write>
REEL_INLINE void sandwich(const L& l, const Read& read, const Write& write) {
  decltype(read(0)) half[Out][In];
  REEL_UNROLL
  for (int i = 0; i < Out * In; ++i) {
    half[i % Out][i / Out] =
        combination<In>([&](int p) { return l(i % Out, p); }, [&](int p) { return read(p * In + i / Out); });
  }
  REEL_UNROLL
  for (int i = 0; i < Out * Out; ++i) {
    write(i, combination<In>([&](int p) { return l(i % Out, p); }, [&](int p) { return half[i / Out][p]; }));
  }
}

template <int Side, class T>
REEL_INLINE void to_points(const ChangeBasis<T> job, const float (&l)[4][Side]) {
  for (int64_t item = 0; item < job.items; ++item) {
    const int64_t* places = job.places + item * Side * Side;
    for (int64_t at = 0; at < job.width; at += lanes<T>) {
      T* points = job.points + item * job.width + at;
      sandwich<4, Side>([&](int row, int column) { return l[row][column]; },
                        [&](int i) { return load(job.pixels + places[i] + at); },
                        [&](int i, Vec<T> v) { store(points + i * job.point_stride, v); });
    }
  }
}

/// The adjoint of to_points.
template <int Side, class T>
REEL_INLINE void to_pixels(const ChangeBasis<T> job, const float (&l)[4][Side]) {
  Vec<T> zero_or_nan{};
  for (int64_t item = 0; item < job.items; ++item) {
    const int64_t* places = job.places + item * Side * Side;
    for (int64_t at = 0; at < job.width; at += lanes<T>) {
      const T* points = job.points + item * job.width + at;
      const Vec<T> bias = job.bias != nullptr ? load(job.bias + at) : Vec<T>{};
      sandwich<Side, 4>([&](int row, int column) { return l[column][row]; },
                        [&](int i) { return load(points + i * job.point_stride); },
                        [&](int i, Vec<T> v) {
                          if (places[i] >= 0) store(job.pixels + places[i] + at, v + bias);
                          zero_or_nan = fma(v, Vec<T>{}, zero_or_nan);
                        });
    }
  }
  *job.finite = !any(is_nan(zero_or_nan));
}

template <class T>
[[gnu::flatten]] void run(const ChangeBasis<T>& job) {
  switch (job.basis) {
    case Basis::from_input: return to_points(job, b_transposed);
    case Basis::from_filter: return to_points(job, g);
    case Basis::from_output: return to_points(job, a);
    case Basis::to_filter: return to_pixels(job, g);
    case Basis::to_output: return to_pixels(job, a);
  }
}

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(ChangeBasis<float>)
REEL_EXPORT_JOB(ChangeBasis<double>)
