#include "reel/tensor/kernels/conv/paired.hpp"

namespace reel::kernels::conv {
namespace {

/// The weight as [outer, length, inner], paired along the middle axis.
Tensor paired_weight(const Tensor& weight, int64_t outer, int64_t length) {
  const int64_t inner = weight.numel() / (outer * length);
  const int64_t pairs = divide_up(length, 2);
  Tensor result = raw::allocate({outer, pairs, inner}, DType::f32);
  const float* in = raw::data<float>(weight);
  float* out = raw::data<float>(result);
  parallel_for(outer * pairs, weight.numel(), [=](int64_t begin, int64_t end) {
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

Problem with_paired_weight(const Problem& p) {
  Problem paired = with_paired_sizes(p);
  if (p.wanted == Wanted::output) paired.weight = paired_weight(p.weight, p.groups * p.filters, p.channels);
  if (p.wanted == Wanted::input_gradient) paired.weight = paired_weight(p.weight, p.groups, p.filters);
  return paired;
}

double cost_of_pairing(const Problem& p) {
  const int64_t x = p.wanted == Wanted::input_gradient ? 0 : p.channels * divide_up(p.inputs(), p.lanes);
  const int64_t y = p.wanted == Wanted::output ? 0 : p.filters * divide_up(p.outputs(), p.lanes);
  const int64_t weight = p.wanted == Wanted::filter_gradients ? 0 : p.weight.numel() / p.lanes;
  return static_cast<double>(12000 + 4 * p.batch * p.groups * (x + y) + 8 * weight);
}

template <class T>
Planes<T>::Planes(const Problem& problem, const Tensor& tensor, int64_t pictures, int64_t channels, int64_t pixels)
    : p_(problem),
      tensor_(tensor),
      area_(tensor.shape()[2] * tensor.shape()[3]),
      plane_stride_(area_),
      picture_stride_(tensor.shape()[1] * area_) {
  const bool is_result = p_.wanted == (&tensor == &p_.y ? Wanted::output : Wanted::input_gradient);
  if (p_.operands == Operands::plain || is_result) return;
  plane_stride_ = pixels;
  picture_stride_ = channels * pixels;
  pairs_ = raw::allocate({pictures * picture_stride_ + p_.lanes}, DType::f32);
}

template <class T>
const T* Planes<T>::read(Range pictures, int64_t group, Range channels, Range pixels) const {
  const int64_t in_group = tensor_.shape()[1] / p_.groups;
  const int64_t picture_size = tensor_.shape()[1] * area_;
  const auto offset = [&](int64_t picture, int64_t channel) {
    return picture * picture_size + (group * in_group + channel) * area_ + pixels.begin;
  };
  if (!pairs_.defined()) return raw::data<T>(tensor_) + offset(pictures.begin, channels.begin);

  const float* in = raw::data<float>(tensor_);
  float* out = raw::data<float>(pairs_);
  if (p_.wanted == Wanted::filter_gradients) {
    const int64_t rows = std::min(tensor_.shape()[0], 2 * pictures.end) - 2 * pictures.begin;
    const int64_t joined = pixels.size() == area_ ? channels.size() : 1;  // Whole planes are one run.
    for (int64_t i = 0; i < channels.size(); i += joined) {
      launch(PairRows{rows,
                      joined * pixels.size(),
                      {in + offset(2 * pictures.begin, channels.begin + i), picture_size, 1},
                      out + i * plane_stride_,
                      picture_stride_,
                      1});
    }
  } else {
    const int64_t rows = std::min(in_group, 2 * channels.end) - 2 * channels.begin;
    for (int64_t i = 0; i < pictures.size(); ++i) {
      launch(PairRows{rows,
                      pixels.size(),
                      {in + offset(pictures.begin + i, 2 * channels.begin), area_, 1},
                      out + i * picture_stride_,
                      plane_stride_,
                      1});
    }
  }
  return raw::data<T>(pairs_);
}

template class Planes<float>;
template class Planes<double>;

}  // namespace reel::kernels::conv
