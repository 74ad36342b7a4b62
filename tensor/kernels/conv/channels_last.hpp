#pragma once
// Pictures and filters with their channels last, so that a vector holds several channels of one pixel.
//
// The output and the input's gradient are the same kind of sum, from a source to a target: from x to y, or from y to x.
// The filters' gradients are laid out as the filters are for the output.

#include "reel/tensor/kernels/conv/paired.hpp"

namespace reel::kernels::conv {

/// The source or the target.
struct Side {
  const Tensor& tensor;
  int64_t rows, columns;
  int64_t channels;       ///< Of one group
  int64_t vectors;        ///< Of one unit
  int64_t weight_stride;  ///< Between two of its channels in the weight
};

/// A unit is a group, whose channels lie along the lanes; or else as many groups as there are lanes, with a vector for
/// each channel. The target's vectors fall into panels, each as wide as a tile at the most.
struct Arrangement {
  Arrangement(const Problem& problem, bool groups_in_lanes);

  /// What lies in the lanes of a vector: `count` channels from this one of this group on, or as many groups.
  struct Lanes {
    int64_t group, channel, count;
  };
  Lanes lanes_of(const Side& side, int64_t unit, int64_t vector) const;

  Range vectors_in(Range some_panels) const {
    return {some_panels.begin * panel_vectors, std::min(target.vectors, some_panels.end * panel_vectors)};
  }
  Range vectors_in(int64_t panel) const { return vectors_in({panel, panel + 1}); }
  Range channels_in(Range source_vectors) const;

  // Filters are packed as [units, panels, source channels * taps + 1, panel_width], with the bias in the last row.
  Shape packed_shape() const { return {units, panels, source.channels * p.taps() + 1, panel_width}; }
  int64_t panel_size() const { return (source.channels * p.taps() + 1) * panel_width; }
  Tensor pack_filters() const;
  /// Writes the problem's weight and bias.
  void unpack_filters(const Tensor& packed) const;

  /// The cycles that it takes to turn the pictures and the filters.
  double cost_of_turning() const;

  const Problem& p;
  bool across_groups;
  Side source, target;
  int64_t units;
  int64_t panels, panel_vectors, panel_width;
};

/// One thread's copy of a slab, as [pictures, rows, columns, width], after one pixel of zeros.
/// A target may use that one for what falls outside.
template <class T>
class Pixels {
 public:
  Pixels(const Arrangement& arrangement, const Side& side, int64_t pictures, int64_t rows, int64_t vectors);

  void load(const Slab& slab, int64_t unit, Range vectors) const { move(slab, unit, vectors, false); }
  void store(const Slab& slab, int64_t unit, Range vectors) const { move(slab, unit, vectors, true); }
  /// Adds the sum of the first vectors of a slab's pixels to `totals`.
  void add_up(const Slab& slab, int64_t vectors, T* totals) const;

  T* data() const { return raw::data<T>(values_) + width_; }
  int64_t width() const { return width_; }

 private:
  void move(const Slab& slab, int64_t unit, Range vectors, bool stores) const;

  const Arrangement& arrangement_;
  const Side& side_;
  int64_t width_;
  Tensor values_;
  Planes<T> planes_;
};

}  // namespace reel::kernels::conv
