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

/// parameter = formula(parameter, gradient, its lanes).
template <class T, class Rule, class Formula>
REEL_INLINE void apply(const Step<T, Rule>& shared, const Formula& formula) {
  const Step<T, Rule> job = shared;
  for (int64_t i = 0; i < job.count; i += lanes<T>) {
    const int64_t left = job.count - i;
    store(job.parameter + i,
          formula(load(job.parameter + i, left), load(job.gradient + i, left), Lanes<T>{job.state, i, left}), left);
  }
}

template <class T>
REEL_INLINE Vec<T> constant(double value) {
  return splat(static_cast<T>(value));
}

template <class T>
void run(const Step<T, SgdRule>& job) {
  using V = Vec<T>;
  const SgdRule rule = job.rule;
  const V rate = constant<T>(-rule.lr);
  const V decay = constant<T>(rule.weight_decay);
  const V momentum = constant<T>(rule.momentum);
  const V share = constant<T>(1 - rule.dampening);
  if (rule.momentum == 0 && rule.weight_decay == 0)
    return apply(job, [&](V p, V g, Lanes<T>) { return fma(rate, g, p); });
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
void run(const Step<T, AdamRule>& job) {
  using V = Vec<T>;
  const AdamRule rule = job.rule;
  const V rate = constant<T>(-rule.lr / bias_correction(rule.beta1, rule.step));
  const V unbias = constant<T>(1 / __builtin_sqrt(bias_correction(rule.beta2, rule.step)));
  const V share1 = constant<T>(1 - rule.beta1);
  const V beta2 = constant<T>(rule.beta2);
  const V share2 = constant<T>(1 - rule.beta2);
  const V eps = constant<T>(rule.eps);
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
void run(const Step<T, RmspropRule>& job) {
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

}  // namespace
}  // namespace reel::kernels::REEL_ISA

REEL_EXPORT_JOB(Step<float, reel::kernels::SgdRule>)
REEL_EXPORT_JOB(Step<double, reel::kernels::SgdRule>)
REEL_EXPORT_JOB(Step<float, reel::kernels::AdamRule>)
REEL_EXPORT_JOB(Step<double, reel::kernels::AdamRule>)
REEL_EXPORT_JOB(Step<float, reel::kernels::RmspropRule>)
REEL_EXPORT_JOB(Step<double, reel::kernels::RmspropRule>)
