#pragma once
// How values become a model's inputs.

#include <cmath>
#include <span>
#include <vector>

#include "reel/datasets/preprocessing.hpp"

namespace reel::data {

inline Shape row_shape(const Tensor& values) { return values.shape().slice(1, values.rank()); }
/// [N, ...], also from one example.
Tensor as_rows(const Tensor& values, const Preprocessing& form);

/// The smallest and the largest value, both NaN if any is not finite, and whether all are whole.
struct ValueRange {
  double low = 0;
  double high = 0;
  bool whole = true;

  bool within(double least, double most) const { return low >= least && high <= most; }
};
ValueRange range_of(const Tensor& values);
bool all_finite(const Tensor& values);

/// Sums about the first value, so that they keep their digits, and are exactly 0 if it never varies. NaN is left out.
struct Moments {
  double origin = 0;
  double count = 0;
  double sum = 0;
  double squares = 0;

  void add(double value) {
    if (std::isnan(value)) return;
    if (count++ == 0) origin = value;
    sum += value - origin;
    squares += (value - origin) * (value - origin);
  }
  void append_to(Scaling& scaling) const;
};
/// The mean and the deviation over these rows, without NaN, of each of a row's values or of them all.
Scaling measure(const Tensor& values, std::span<const int64_t> rows, bool each);
/// Targets keep a deviation of 1 where they do not vary, so that new ones can be restored.
Scaling measure_targets(const Tensor& values, std::span<const int64_t> rows);
/// float32 (value - mean) / deviation, which is worked out in float64, or from float32 values for a form of version 1.
Tensor scaled(Tensor values, const Scaling& scaling, int version = 2);
/// Pictures as bytes, or as float32 from 0 to 1. One that fits both scales, being all 0 or 1, has the training data's.
Tensor to_pixels(std::string_view file, const Tensor& values, const Preprocessing& form);

/// A table is held as one float a cell: a scaled number, a binned one less its middle edge, a category's index, or NaN.
/// This spreads the cells a batch at a time, so a column of 1,000 categories takes no more memory than any other.
class Encoding {
 public:
  explicit Encoding(const Preprocessing& form);

  /// Whether the inputs are anything but the held cells.
  bool spreads() const { return spreads_; }
  float hold(std::size_t feature, double value) const {
    const Feature& own = features_[feature];
    if (std::isnan(value)) return spreads_ ? NAN : missing_;
    return own.deviation == 0 ? 0 : ((rounds_ ? static_cast<float>(value) : value) - own.mean) / own.deviation;
  }
  Tensor spread(const Tensor& cells, std::span<const int64_t> rows) const;

 private:
  struct Feature {
    int categories;
    int bins;
    bool flagged;
    double mean;
    double deviation;
  };

  std::vector<Feature> features_;
  float missing_;
  bool rounds_;
  bool spreads_ = false;
  // For each input: its values for 0 and for 1, and where its bin starts and how steeply it rises.
  std::vector<float> off_, on_, start_, slope_;
};

}  // namespace reel::data
