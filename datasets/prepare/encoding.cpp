#include "reel/datasets/prepare/encoding.hpp"

#include <algorithm>
#include <cmath>

#include "reel/tensor/fail.hpp"
#include "reel/tensor/runtime/parallel.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::data {
namespace {

/// A missing value and a deviation of 0 both give 0.
float centre(double value, double mean, double deviation) {
  const auto centred = static_cast<float>((value - mean) / (deviation == 0 ? INFINITY : deviation) + 0.0);
  return std::isnan(centred) ? 0 : centred;
}

float scale_one(double value, const Scaling& scaling, std::size_t input) {
  const auto& [mean, deviation] = scaling;
  return mean.empty() ? value : centre(value, mean[input % mean.size()], deviation[input % mean.size()]);
}

std::size_t scaled_width(const Tensor& values, const Scaling& scaling) {
  const std::size_t width = std::max<std::size_t>(scaling.mean.size(), 1);
  if (values.numel() % width == 0) return width;
  fail(ErrorCode::ShapeMismatch, "scaling: {} is not made of rows of {} values.", values.shape(), width);
}

}  // namespace

ValueRange range_of(const Tensor& values) {
  return dispatch(values.dtype(), [&]<class T>(T) {
    const std::span<const T> all = values.span<T>();
    T low = all.empty() ? T{} : all[0];
    T high = low;
    bool whole = true;
    for (const T value : all) {
      low = std::min(low, value);
      high = std::max(high, value);
      if constexpr (std::floating_point<T>) {
        if (!std::isfinite(value)) return ValueRange{NAN, NAN, false};
        whole = whole && value == std::floor(value);
      } else if constexpr (std::same_as<T, std::uint8_t>) {
        if (high - low == 255) break;  // Pictures reach both ends within a few rows.
      }
    }
    return ValueRange{static_cast<double>(low), static_cast<double>(high), whole};
  });
}

bool all_finite(const Tensor& values) {
  return !is_floating(values.dtype()) || dispatch(values.dtype(), [&]<class T>(T) {
    const std::span<const T> all = values.span<T>();
    double zero = 0;  // NaN and the infinities times 0 are NaN.
#pragma omp simd reduction(+ : zero)
    for (std::size_t i = 0; i < all.size(); ++i) {  // NOLINT(bugprone-inc-dec-in-conditions)
      zero += static_cast<double>(all[i]) * 0;
    }
    return zero == 0;
  });
}

void Moments::append_to(Scaling& scaling) const {
  const double shift = count == 0 ? 0 : sum / count;
  scaling.mean.push_back(origin + shift);
  scaling.deviation.push_back(count == 0 ? 0 : std::sqrt(std::max(0.0, squares / count - shift * shift)));
}

Scaling measure(const Tensor& values, std::span<const int64_t> rows, bool each) {
  const int64_t length = row_shape(values).numel();
  std::vector<Moments> moments(each ? length : 1);
  dispatch(values.dtype(), [&]<class T>(T) {
    for (const int64_t row : rows) {
      const T* in = raw::data<T>(values) + row * length;
      for (int64_t at = 0; at < length; ++at) moments[each ? at : 0].add(in[at]);
    }
  });
  Scaling scaling;
  for (const Moments& one : moments) one.append_to(scaling);
  return scaling;
}

Scaling measure_targets(const Tensor& values, std::span<const int64_t> rows) {
  Scaling scaling = measure(values, rows, true);
  std::ranges::replace(scaling.deviation, 0, 1);
  return scaling;
}

Tensor scaled(Tensor values, const Scaling& scaling, int version) {
  if (version == 1 || scaling.mean.empty()) values = values.to(DType::f32);
  if (scaling.mean.empty()) return values;
  const std::size_t width = scaled_width(values, scaling);
  const bool in_place = values.dtype() == DType::f32 && raw::can_reuse(values);
  Tensor result = in_place ? values : raw::allocate(values.shape(), DType::f32);
  float* out = raw::data<float>(result);
  const double* mean = scaling.mean.data();
  const double* deviation = scaling.deviation.data();
  dispatch(values.dtype(), [&]<class T>(T) {
    const std::span<const T> in = values.span<T>();
    parallel_for(in.size() / width, in.size(), [&](int64_t begin, int64_t end) {
      for (std::size_t row = begin * width; row < end * width; row += width) {
#pragma omp simd
        for (std::size_t i = 0; i < width; ++i) out[row + i] = centre(in[row + i], mean[i], deviation[i]);
      }
    });
  });
  return result;
}

Tensor Scaling::restore(const Tensor& values) const {
  const std::size_t width = scaled_width(values, *this);
  Tensor restored = values.detach().to(DType::f64).clone();
  double* out = raw::data<double>(restored);
  for (int64_t i = 0; i < values.numel() && !mean.empty(); ++i)
    out[i] = out[i] * deviation[i % width] + mean[i % width];
  return restored;
}

Tensor to_pixels(std::string_view file, const Tensor& values, const Preprocessing& form) {
  const ValueRange range = range_of(values);
  if (!range.within(0, 255))
    fail(ErrorCode::BadFile, "{}: its values are not all pixels, from 0 to 255 or 0 to 1.", file);
  const int white = form.version > 1 ? form.white : range.high > 1 ? 255 : 1;  // 0.1 did not record it.
  if (range.whole && white == 255) return values.to(DType::u8);
  if (range.high <= 1 && white == 1) return values.to(DType::f32);
  Tensor pixels = values.to(DType::f32).clone();
  for (int64_t row = 0; row < pixels.size(0); ++row) {
    const Tensor picture = strided::narrow(pixels, 0, row, 1);
    const ValueRange own = range_of(picture);
    const float scale = own.high > 1 ? 255 : own.whole ? white : 1;
    for (float& value : std::span(raw::data<float>(picture), picture.numel())) value /= scale;
  }
  return pixels;
}

Encoding::Encoding(const Preprocessing& form)
    : missing_(scale_one(NAN, form.input_scaling, 0)), rounds_(form.version == 1) {
  const auto& [means, deviations] = form.input_scaling;
  for (const Column& column : form.columns) {
    if (column.inputs() == 0) continue;
    const std::vector<double>& edges = column.edges;
    const int bins = std::max(0, static_cast<int>(edges.size()) - 1);
    const bool is_plain = bins == 0 && column.categories.empty();
    const double middle = bins > 0 ? edges[edges.size() / 2] : 0;
    Feature& feature =
        features_.emplace_back(Feature{static_cast<int>(column.categories.size()), bins, column.flagged, middle, 1});
    if (is_plain && !means.empty()) {
      feature.mean = means[on_.size() % means.size()];
      feature.deviation = deviations[on_.size() % means.size()];
    }
    spreads_ = spreads_ || !is_plain || column.flagged;
    for (int i = 0; i < column.inputs(); ++i) {
      off_.push_back(scale_one(0, form.input_scaling, on_.size()));
      on_.push_back(scale_one(1, form.input_scaling, on_.size()));
      start_.push_back(i < bins ? edges[i] - middle : 0);
      slope_.push_back(i < bins ? std::min(1 / (edges[i + 1] - edges[i]), 1e30) : 0);
    }
  }
}

Tensor Encoding::spread(const Tensor& cells, std::span<const int64_t> rows) const {
  Tensor inputs = raw::allocate({rows.size(), on_.size()}, DType::f32);
  float* out = raw::data<float>(inputs);
  for (const int64_t row : rows) {
    const float* cell = raw::data<float>(cells) + row * features_.size();
    std::ranges::copy(off_, out);
    int at = 0;
    for (const auto& [categories, bins, flagged, mean, deviation] : features_) {
      const float value = *cell++;
      const int end = at + std::max({1, categories, bins});
      if (std::isnan(value)) {
        std::fill(out + at, out + end, missing_);
        if (flagged) out[end] = on_[end];
      } else if (bins > 0) {
        // The first and the last bin are open, so that a regression extrapolates.
        for (int i = at; i < end; ++i) {
          const float rise = (value - start_[i]) * slope_[i];
          const float above = i == at ? rise : std::max(rise, 0.0F);
          out[i] += (on_[i] - off_[i]) * (i + 1 == end ? above : std::min(above, 1.0F));
        }
      } else if (categories == 0) {
        out[at] = value;
      } else if (value >= 0 && value < categories) {
        out[at + static_cast<int>(value)] = on_[at + static_cast<int>(value)];
      }
      at = end + (flagged ? 1 : 0);
    }
    out += at;
  }
  return inputs;
}

}  // namespace reel::data
