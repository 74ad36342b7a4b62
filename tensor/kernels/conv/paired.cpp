// A convolution in bfloat16 is one in float32 of half the depth: the terms of its sums go in pairs, and the direct
// methods move a pair as they would a float.

#include "reel/tensor/kernels/conv/problem.hpp"

namespace reel::kernels::conv {
namespace {

/// x as [outer, length, inner], paired along the middle axis.
Tensor pair_up(const Tensor& x, int64_t outer, int64_t length) {
  const int64_t inner = x.numel() / (outer * length);
  const int64_t pairs = divide_up(length, 2);
  Tensor result = raw::allocate({outer, pairs, inner}, DType::f32);
  const float* in = raw::data<float>(x);
  float* out = raw::data<float>(result);
  parallel_for(outer * pairs, x.numel(), [=](int64_t begin, int64_t end) {
    while (begin < end) {
      const int64_t row = begin % pairs * 2;
      const int64_t rows = std::min(length - row, 2 * (end - begin));
      launch(PairRows{
          rows, inner, {in + (begin / pairs * length + row) * inner, inner, 1}, out + begin * inner, inner, 1});
      begin += divide_up(rows, 2);
    }
  });
  return result;
}

}  // namespace

Problem with_paired_sizes(Problem p) {
  int64_t& terms = p.wanted == Wanted::output ? p.channels : p.wanted == Wanted::input_gradient ? p.filters : p.batch;
  terms = divide_up(terms, 2);
  p.operands = Operands::paired;
  return p;
}

double cost_of_pairing(const Problem& p) {
  const int64_t floats = (p.wanted == Wanted::input_gradient ? 0 : p.x.numel()) +
                         (p.wanted == Wanted::output ? 0 : p.y.numel()) +
                         (p.wanted == Wanted::filter_gradients ? 0 : 2 * p.weight.numel());
  return 12000 + 4 * static_cast<double>(floats) / static_cast<double>(p.lanes);
}

Problem with_paired_operands(const Problem& p) {
  Problem paired = with_paired_sizes(p);
  switch (p.wanted) {
    case Wanted::output:
      paired.x = pair_up(p.x, p.batch * p.groups, p.channels);
      paired.weight = pair_up(p.weight, p.groups * p.filters, p.channels);
      break;
    case Wanted::input_gradient:
      paired.y = pair_up(p.y, p.batch * p.groups, p.filters);
      paired.weight = pair_up(p.weight, p.groups, p.filters);
      break;
    case Wanted::filter_gradients: paired.x = pair_up(p.x, 1, p.batch); paired.y = pair_up(p.y, 1, p.batch);
  }
  return paired;
}

}  // namespace reel::kernels::conv
