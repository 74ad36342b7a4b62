// The optimizers' formulas, as in PyTorch's documentation.

#include <limits>

#include "reel/tensor/kernels/simd/vector.hpp"

namespace reel::kernels::REEL_ISA {
namespace {

/// One vector of a parameter, with its state.
template <class T>
struct Lanes {
  T* const* state;
  int64_t at, count;

  /// Replaces a piece of state by change(old value), flushed to zero before it can decay into subnormals.
  template <class Change>
  REEL_INLINE Vec<T> update(int piece, const Change& change) const {
    constexpr T tiny = std::numeric_limits<T>::min() * 16;
    const Vec<T> value = change(load(state[piece] + at, count));
    store(state[piece] + at, abs(value) < tiny ? Vec<T>{} : value, count);
    return value;
  }
};

template <class T>
bool all_finite(const T* values, int64_t count) {
  Vec<T> zero_or_nan{};
  for (int64_t i = 0; i < count; i += lanes<T>) zero_or_nan += load(values + i, count - i) * 0;
  return !any(is_nan(zero_or_nan));
}

/// parameter = formula(parameter, gradient, its lanes). Where a gradient of zero changes nothing, the rows of a product
/// that are known to be zero are not visited: after a ReLU, at a depth of one, that is about half of them.
template <class T, class Rule, class Formula>
REEL_INLINE void apply(const Step<T, Rule>& shared, const Formula& formula) {
  const Step<T, Rule> job = shared;
  const auto change = [&](int64_t row, const auto& gradient_at) __attribute__((always_inline)) {
    for (int64_t column = 0, at = row * job.columns; column < job.columns; column += lanes<T>, at += lanes<T>) {
      const int64_t left = job.columns - column;
      const Vec<T> g = gradient_at(column, left);
      store(job.parameter + at, formula(load(job.parameter + at, left), g, Lanes<T>{job.state, at, left}), left);
    }
  };
  if (job.depth == 0) {
    for (int64_t row = job.begin; row < job.end; ++row) {
      const T* g = job.gradient + row * job.columns;
      change(job.places != nullptr ? job.places[row] : row,
             [g](int64_t column, int64_t left) __attribute__((always_inline)) { return load(g + column, left); });
    }
    return;
  }

  __builtin_prefetch(job.gradient + job.begin);  // It crosses from the caller's core while b does.
  const bool skips_zeros = ignores_zeros(job.rule) && all_finite(job.b, job.depth * job.columns);
  for (int64_t first = job.begin; first < job.end; first += 64) {
    std::uint64_t to_visit = 0;  // A branch on each row would be mispredicted half the time.
    for (int64_t k = 0; k < job.depth; ++k) {
      for (int64_t i = 0; i < least(64, job.end - first); ++i) {
        to_visit |= std::uint64_t{job.gradient[k * job.rows + first + i] != 0} << i;
      }
    }
    if (!skips_zeros) to_visit = ~std::uint64_t{0} >> (64 - least(64, job.end - first));
    for (; to_visit != 0; to_visit &= to_visit - 1) {
      const int64_t row = first + __builtin_ctzll(to_visit);
      Vec<T> factors[max_update_depth];
      const T* b_rows[max_update_depth];
      int64_t count = 0;
      int64_t k = 0;
      do {
        const T factor = job.gradient[k * job.rows + row];
        factors[count] = splat(factor);
        b_rows[count] = job.b + k * job.columns;
        count += int64_t{factor != 0} | int64_t{!skips_zeros};
      } while (++k < job.depth);
      // The terms are added in the order of a product's tile.
      const auto one = [factor = factors[0], b = b_rows[0]](int64_t column, int64_t left)
                           __attribute__((always_inline)) { return fma(factor, load(b + column, left), Vec<T>{}); };
      if (count == 1) {
        change(row, one);
        continue;
      }
      change(row, [&](int64_t column, int64_t left) __attribute__((always_inline)) {
        Vec<T> g = one(column, left);
        for (int64_t i = 1; i < count; ++i) g = fma(factors[i], load(b_rows[i] + column, left), g);
        return g;
      });
    }
  }
}

template <class T>
REEL_INLINE Vec<T> constant(double value) {
  return splat(static_cast<T>(value));
}

template <class T>
[[gnu::flatten]] void run(const Step<T, SgdRule>& job) {
  using V = Vec<T>;
  const SgdRule rule = job.rule;
  const V rate = constant<T>(-rule.lr);
  const V decay = constant<T>(rule.weight_decay);
  const V momentum = constant<T>(rule.momentum);
  const V share = constant<T>(1 - rule.dampening);
  if (ignores_zeros(rule)) return apply(job, [&](V p, V g, Lanes<T>) { return fma(rate, g, p); });
  apply(job, [&](V p, V g, Lanes<T> state) {
    if (rule.weight_decay != 0) g = fma(decay, p, g);
    if (rule.momentum != 0) {
      const V velocity = state.update(0, [&](V old) { return rule.step == 1 ? g : fma(share, g, momentum * old); });
      g = rule.nesterov ? fma(momentum, velocity, g) : velocity;
    }
    return fma(rate, g, p);
  });
}

/// 1 - beta^step.
double bias_correction(double beta, int64_t step) { return 1 - __builtin_pow(beta, static_cast<double>(step)); }

template <class T>
[[gnu::flatten]] void run(const Step<T, AdamRule>& job) {
  using V = Vec<T>;
  const AdamRule rule = job.rule;
  const V rate = constant<T>(-rule.lr / bias_correction(rule.beta1, rule.step));
  const V unbias = constant<T>(1 / __builtin_sqrt(bias_correction(rule.beta2, rule.step)));
  const V share1 = constant<T>(1 - rule.beta1);
  const V beta2 = constant<T>(rule.beta2);
  const V share2 = constant<T>(1 - rule.beta2);
  const V eps = constant<T>(rule.eps / (rule.sparse ? __builtin_sqrt(bias_correction(rule.beta2, rule.step)) : 1));
  const V shrink = constant<T>(rule.decoupled ? 1 - rule.lr * rule.weight_decay : 1);
  const V decay = constant<T>(rule.weight_decay);
  const bool decays_gradient = !rule.decoupled && rule.weight_decay != 0;
  apply(job, [&](V p, V g, Lanes<T> state) {
    if (decays_gradient) g = fma(decay, p, g);
    const V mean = state.update(0, [&](V old) { return fma(share1, g - old, old); });
    V square = state.update(1, [&](V old) { return fma(share2 * g, g, beta2 * old); });
    if (rule.amsgrad) square = state.update(2, [&](V old) { return maximum(old, square); });
    return fma(rate, mean / fma(sqrt(square), unbias, eps), p * shrink);
  });
}

template <class T>
[[gnu::flatten]] void run(const Step<T, RmspropRule>& job) {
  using V = Vec<T>;
  const RmspropRule rule = job.rule;
  const V rate = constant<T>(-rule.lr);
  const V alpha = constant<T>(rule.alpha);
  const V share = constant<T>(1 - rule.alpha);
  const V eps = constant<T>(rule.eps);
  const V decay = constant<T>(rule.weight_decay);
  const V momentum = constant<T>(rule.momentum);
  apply(job, [&](V p, V g, Lanes<T> state) {
    if (rule.weight_decay != 0) g = fma(decay, p, g);
    V square = state.update(0, [&](V old) { return fma(share * g, g, alpha * old); });
    if (rule.centered) {
      const V mean = state.update(2, [&](V old) { return fma(share, g - old, old); });
      square -= mean * mean;
    }
    V direction = g / (sqrt(square) + eps);
    if (rule.momentum != 0) direction = state.update(1, [&](V old) { return fma(momentum, old, direction); });
    return fma(rate, direction, p);
  });
}

template <class T>
[[gnu::flatten]] void run(const Step<T, AdagradRule>& job) {
  using V = Vec<T>;
  const AdagradRule rule = job.rule;
  const V rate = constant<T>(-rule.lr / (1 + static_cast<double>(rule.step - 1) * rule.lr_decay));
  const V eps = constant<T>(rule.eps);
  const V decay = constant<T>(rule.weight_decay);
  apply(job, [&](V p, V g, Lanes<T> state) {
    if (rule.weight_decay != 0) g = fma(decay, p, g);
    return fma(rate, g / (sqrt(state.update(0, [&](V old) { return fma(g, g, old); })) + eps), p);
  });
}

template <class T>
[[gnu::flatten]] void run(const Step<T, AdadeltaRule>& job) {
  using V = Vec<T>;
  const AdadeltaRule rule = job.rule;
  const V rate = constant<T>(-rule.lr);
  const V rho = constant<T>(rule.rho);
  const V share = constant<T>(1 - rule.rho);
  const V eps = constant<T>(rule.eps);
  const V decay = constant<T>(rule.weight_decay);
  apply(job, [&](V p, V g, Lanes<T> state) {
    if (rule.weight_decay != 0) g = fma(decay, p, g);
    const V square = state.update(0, [&](V old) { return fma(share * g, g, rho * old); });
    V delta{};
    state.update(1, [&](V old) {
      delta = sqrt((old + eps) / (square + eps)) * g;
      return fma(share * delta, delta, rho * old);
    });
    return fma(rate, delta, p);
  });
}

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(Step<float, reel::kernels::SgdRule>)
REEL_EXPORT_JOB(Step<double, reel::kernels::SgdRule>)
REEL_EXPORT_JOB(Step<float, reel::kernels::AdamRule>)
REEL_EXPORT_JOB(Step<double, reel::kernels::AdamRule>)
REEL_EXPORT_JOB(Step<float, reel::kernels::RmspropRule>)
REEL_EXPORT_JOB(Step<double, reel::kernels::RmspropRule>)
REEL_EXPORT_JOB(Step<float, reel::kernels::AdagradRule>)
REEL_EXPORT_JOB(Step<double, reel::kernels::AdagradRule>)
REEL_EXPORT_JOB(Step<float, reel::kernels::AdadeltaRule>)
REEL_EXPORT_JOB(Step<double, reel::kernels::AdadeltaRule>)
