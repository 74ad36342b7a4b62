#pragma once
// Seeded inputs for the tests of kernels: awkward sizes, special values and unusual strides.

#include <functional>
#include <initializer_list>
#include <vector>

#include "reel/tensor/random.hpp"
#include "reel/tensor/tensor.hpp"

namespace reel::test {

/// Runs `action` on each instruction set, at each thread count.
void everywhere(const std::function<void()>& action);

class Sampler {
 public:
  explicit Sampler(std::uint64_t seed) : generator_{.seed = seed} {}

  /// Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(generator_.below(high - low + 1)); }
  bool coin() { return between(0, 1) == 1; }
  int64_t among(std::initializer_list<int64_t> choices) { return choices.begin()[generator_.below(choices.size())]; }

  /// Uniform in [low, high).
  Tensor uniform(const Shape& shape, DType dtype = DType::f32, double low = -1, double high = 1);
  /// int64 in [0, count).
  Tensor labels(const Shape& shape, int64_t count) { return randint(count, shape, generator_); }
  /// Uniform values, with a `share` of them replaced by picks from `others`.
  Tensor mixed(const Shape& shape, DType dtype, const std::vector<double>& others, double share);

 private:
  Generator generator_;
};

/// Zeros of both signs and subnormals.
std::vector<double> tiny_values(DType dtype);
/// The tiny values, the largest ones, the infinities and NaN.
std::vector<double> special_values(DType dtype);

/// The same values in other places.
struct Layout {
  const char* name;
  Tensor (*of)(const Tensor&);
};
/// Contiguous first; then with the axes in other orders, and with gaps, which hold NaN if they can.
const std::vector<Layout>& layouts();

}  // namespace reel::test
