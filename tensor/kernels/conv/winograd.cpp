// Winograd's F(4 x 4, 3 x 3) and F(2 x 2, 5 x 5), as Lavin and Gray apply them ("Fast Algorithms for Convolutional
// Neural Networks", 2015): 36 multiplications for a tile of outputs instead of 144 or 100. It makes a step of the
// benchmarks' CNN and ResNet 1.3 times as fast.
//
//   y = Aᵀ [(G w Gᵀ) * (Bᵀ x B)] A,  for a 6 x 6 tile x of the input
//
// Summed over the channels, the product in the brackets is one matrix product for each of the 36 points. The input's
// gradient is the convolution of g with the filters turned round.

#include <atomic>
#include <cmath>

#include "reel/tensor/kernels/conv/channels_last.hpp"

namespace reel::kernels::conv {
namespace {

constexpr int64_t points = 36;

/// Of a tile of outputs.
int64_t tile_side(const Problem& p) { return 7 - p.width.kernel; }

/// For each point, a matrix [items, width].
template <class T>
struct Points {
  Points(int64_t count, int64_t items, int64_t row_width)
      : width(row_width),
        stride((divide_up(items * width, 16) | 1) * 16),  // An odd number of cache lines, lest they evict one another
        values(raw::allocate({count, points, stride}, dtype_of<T>)) {}
  T* data(int64_t index = 0) const { return raw::data<T>(values) + index * points * stride; }

  int64_t width, stride;
  Tensor values;
};

/// The slabs count rows of tiles.
struct Tiling {
  explicit Tiling(const Arrangement& arrangement)
      : a(arrangement), side(tile_side(a.p)), columns(divide_up(a.target.columns, side)), slabs(cut()) {}

  Slabs cut() const {
    const int64_t rows = divide_up(a.target.rows, side);
    const int64_t shared = a.p.batch * rows * columns * a.units * a.panels / enough_parts;
    const bool filters_stay_cached = points * a.source.channels * a.target.vectors <= 10000;
    return {a.p.batch, rows, divide_up(std::clamp<int64_t>(shared, filters_stay_cached ? 16 : 48, 64), columns)};
  }
  int64_t most_tiles() const { return slabs.bundle * slabs.band * columns; }
  int64_t tiles_in(const Slab& slab) const { return slab.pictures.size() * slab.rows.size() * columns; }

  const Arrangement& a;
  int64_t side, columns;
  Slabs slabs;
};

/// One thread's copy of a slab of the source or the target, and the pixels that each tile covers in it.
template <class T>
class Tiles {
 public:
  Tiles(const Tiling& tiling, const Side& side, int64_t vectors)
      : tiling_(tiling),
        side_(side),
        step_(tiling.side),
        size_(&side == &tiling.a.source ? 6 : step_),
        pixels_(tiling.a, side, tiling.slabs.bundle, std::min(side.rows, step_ * tiling.slabs.band + size_ - step_),
                vectors),
        places_(tiling.most_tiles() * size_ * size_) {}

  /// Turns to a slab of tiles, and returns the pixels that they cover.
  Slab cover(const Slab& slab) {
    const int64_t top = step_ * slab.rows.begin - padding(tiling_.a.p.height);
    const Range rows = Range{top, top + step_ * slab.rows.size() + size_ - step_}.within({0, side_.rows});
    if (std::exchange(band_, slab.rows) != slab.rows) list_places(top - rows.begin, rows.size());
    return {slab.pictures, rows};
  }
  const Pixels<T>& pixels() const { return pixels_; }

  void to_points(Range tiles, int64_t vectors, const Points<T>& own) const {
    change(false, tiles, vectors, own, nullptr);
  }
  /// Returns whether they are finite.
  bool to_pixels(Range tiles, int64_t vectors, const Points<T>& own, const T* bias) const {
    return change(true, tiles, vectors, own, bias);
  }

 private:
  bool change(bool writes_pixels, Range tiles, int64_t vectors, const Points<T>& own, const T* bias) const {
    bool finite = true;
    launch(ChangeBasis<T>{writes_pixels, size_, tiles.size(), vectors, pixels_.data(),
                          places_.data() + tiles.begin * size_ * size_, own.data(), own.width, own.stride, bias,
                          &finite});
    return finite;
  }

  int64_t padding(const WindowAxis& axis) const {
    return size_ == step_                                 ? 0
           : tiling_.a.p.wanted == Wanted::input_gradient ? axis.kernel - 1 - axis.padding
                                                          : axis.padding;
  }

  /// A pixel outside the picture is the pixel of zeros before the first.
  void list_places(int64_t top, int64_t rows) {
    const int64_t left = -padding(tiling_.a.p.width);
    const int64_t width = pixels_.width();
    const int64_t columns = side_.columns;
    int64_t* place = places_.data();
    for (int64_t first = top; first < top + step_ * band_.size(); first += step_) {
      for (int64_t start = left; start < left + step_ * tiling_.columns; start += step_) {
        for (int64_t y = first; y < first + size_; ++y) {
          for (int64_t x = start; x < start + size_; ++x) {
            *place++ = (y >= 0 && y < rows && x >= 0 && x < columns ? y * columns + x : -1) * width;
          }
        }
      }
    }
    for (const int64_t* before = places_.data(); tiling_.slabs.bundle > 1 && place < places_.data() + places_.size();
         ++before) {
      *place++ = *before + (*before < 0 ? 0 : rows * columns * width);
    }
  }

  const Tiling& tiling_;
  const Side& side_;
  int64_t step_, size_;
  Pixels<T> pixels_;
  Pooled<int64_t> places_;
  Range band_{};
};

/// Between some channels of a packed panel and their points. Returns whether the taps that it wrote are finite.
template <class T>
bool change_filters(const Arrangement& a, bool to_taps, int64_t panel, T* taps, int64_t channels, T* first_point,
                    int64_t point_stride) {
  const bool turned = a.p.wanted == Wanted::input_gradient;
  const int64_t area = a.p.taps();
  Pooled<int64_t> places(channels * area);
  for (int64_t first = 0; first < channels * area; first += area) {
    for (int64_t i = 0; i < area; ++i) places[first + i] = (first + (turned ? area - 1 - i : i)) * a.panel_width;
  }
  bool finite = true;
  launch(ChangeBasis<T>{to_taps, a.p.width.kernel, channels, a.vectors_in(panel).size(), taps, places.data(),
                        first_point, a.panel_width, point_stride, nullptr, &finite});
  return finite;
}

/// So many tiles go through the changes of basis and the products at a time, and their points stay in a cache.
int64_t run_length(const Arrangement& a) {
  const int64_t vectors = a.source.vectors + a.target.vectors;
  return vectors <= 2 ? 8 : vectors <= 6 ? 32 : 64;
}

template <class T>
bool target_by_winograd(const Arrangement& a, double cost) {
  const Tiling tiling(a);
  const int64_t channels = a.source.channels;
  const Tensor packed = a.pack_filters();
  const Points<T> filters(a.units * a.panels, channels, a.panel_width);
  parallel_boxes(
      {a.units * a.panels, channels, 1}, 0.2 * static_cast<double>(filters.values.numel()), [&](const Box& box) {
        for (int64_t panel = box[0].begin; panel < box[0].end; ++panel) {
          const int64_t at = box[1].begin * a.panel_width;
          change_filters(a, false, panel % a.panels, raw::data<T>(packed) + panel * a.panel_size() + a.p.taps() * at,
                         box[1].size(), filters.data(panel) + at, filters.stride);
        }
      });

  std::atomic<bool> finite = true;
  parallel_boxes({tiling.slabs.count() * a.units, a.panels, 1}, cost, [&](const Box& box) {
    Tiles<T> source(tiling, a.source, a.source.vectors);
    Tiles<T> target(tiling, a.target, a.panel_vectors);
    // With several panels the points of the whole slab are kept for all of them.
    const int64_t run = a.panels > 1 ? tiling.most_tiles() : std::min(run_length(a), tiling.most_tiles());
    const Points<T> in(1, run, source.pixels().width());
    const Points<T> out(1, run, a.panel_width);
    for (int64_t task = box[0].begin; task < box[0].end; ++task) {
      const Slab slab = tiling.slabs[task / a.units];
      const int64_t unit = task % a.units;
      const int64_t runs = divide_up(tiling.tiles_in(slab), run);
      source.pixels().load(source.cover(slab), unit, {0, a.source.vectors});
      const Slab covered = target.cover(slab);
      for (int64_t panel = box[1].begin; panel < box[1].end; ++panel) {
        const int64_t vectors = a.vectors_in(panel).size();
        const int64_t index = unit * a.panels + panel;
        const T* bias = raw::data<T>(packed) + (index + 1) * a.panel_size() - a.panel_width;
        for (int64_t number = 0; number < runs; ++number) {
          const Range tiles = Range{0, tiling.tiles_in(slab)}.part(number, runs);
          if (panel == box[1].begin) source.to_points(tiles, a.source.vectors, in);
          launch(Products<T>{{.m = tiles.size(),
                              .n = vectors * a.p.lanes,
                              .k = channels,
                              .a = {in.data(), in.width, 1},
                              .b = {filters.data(index), filters.width, 1},
                              .c = out.data(),
                              .c_row_stride = out.width,
                              .only_outer_tiles = true},
                             points,
                             in.stride,
                             filters.stride,
                             out.stride});
          if (!target.to_pixels(tiles, vectors, out, a.p.bias.defined() ? bias : nullptr)) finite = false;
        }
        target.pixels().store(covered, unit, a.vectors_in(panel));
      }
    }
  });
  return finite;
}

/// Writes the sums over some slabs for a box of one unit's source vectors and panels. Returns whether they are finite.
template <class T>
bool add_up_by_winograd(const Tiling& tiling, Tiles<T>& x, Tiles<T>& g, int64_t unit, const Box& box, T* sums) {
  const Arrangement& a = tiling.a;
  const auto [slabs, vectors, panels] = box;
  const Range channels = a.channels_in(vectors);
  const Points<T> in(1, tiling.most_tiles(), x.pixels().width());
  const Points<T> out(1, tiling.most_tiles(), a.panel_width);
  const Points<T> filters(panels.size(), channels.size(), a.panel_width);
  bool finite = true;
  for (int64_t index = slabs.begin; index < slabs.end; ++index) {
    const Slab slab = tiling.slabs[index];
    const Range tiles{0, tiling.tiles_in(slab)};
    x.pixels().load(x.cover(slab), unit, vectors);
    x.to_points(tiles, vectors.size(), in);
    const Slab covered = g.cover(slab);
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const int64_t width = a.vectors_in(panel).size();
      T* const taps = sums + panel * a.panel_size() + channels.begin * a.p.taps() * a.panel_width;
      T* const bias = sums + (panel + 1) * a.panel_size() - a.panel_width;
      T* const own = filters.data(panel - panels.begin);
      if (index == slabs.begin && channels.begin == 0) std::fill_n(bias, a.panel_width, T{});
      if (index == slabs.begin && width < a.panel_vectors)
        std::fill_n(taps, channels.size() * a.p.taps() * a.panel_width, T{});
      g.pixels().load(covered, unit, a.vectors_in(panel));
      if (channels.begin == 0 && a.p.bias.defined()) g.pixels().add_up(covered, width, bias);
      g.to_points(tiles, width, out);
      launch(Products<T>{{.m = channels.size(),
                          .n = width * a.p.lanes,
                          .k = tiles.size(),
                          .a = {in.data(), 1, in.width},
                          .b = {out.data(), out.width, 1},
                          .c = own,
                          .c_row_stride = filters.width,
                          .accumulate = index > slabs.begin,
                          .only_outer_tiles = true},
                         points,
                         in.stride,
                         out.stride,
                         filters.stride});
      if (index + 1 < slabs.end) continue;
      finite &= change_filters(a, true, panel, taps, channels.size(), own, filters.stride);
    }
  }
  return finite;
}

template <class T>
bool filter_gradients_by_winograd(const Arrangement& a, double cost) {
  const Tiling tiling(a);
  const int64_t pieces = pieces_for(a.p, tiling.slabs.count(), a.units * a.source.vectors * a.panels, 2048);
  const Tensor sums = raw::allocate({pieces, a.units * a.panels * a.panel_size()}, dtype_of<T>);
  std::atomic<bool> finite = true;
  parallel_boxes({pieces * a.units, a.source.vectors, a.panels}, cost, [&](const Box& box) {
    // The points of all the filters would not stay in any cache.
    const int64_t across = divide_up(box[1].size(), 8);
    const int64_t down = divide_up(box[2].size(), 2);
    Tiles<T> x(tiling, a.source, divide_up(box[1].size(), across));
    Tiles<T> g(tiling, a.target, a.panel_vectors);
    for (int64_t task = box[0].begin; task < box[0].end; ++task) {
      for (int64_t i = 0; i < across * down; ++i) {
        const Box own{Range{0, tiling.slabs.count()}.part(task / a.units, pieces), box[1].part(i / down, across),
                      box[2].part(i % down, down)};
        T* const first = raw::data<T>(sums) + task * a.panels * a.panel_size();
        if (!add_up_by_winograd(tiling, x, g, task % a.units, own, first)) finite = false;
      }
    }
  });
  if (finite) a.unpack_filters(add_pieces(sums));
  return finite;
}

}  // namespace

double cost_by_winograd(const Problem& p) {
  for (const WindowAxis& axis : {p.height, p.width}) {
    if ((axis.kernel != 3 && axis.kernel != 5) || axis.kernel != p.width.kernel || axis.stride != 1 ||
        axis.dilation != 1)
      return HUGE_VAL;
  }
  const Arrangement a(p, false);
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double tiles =
      real(p.batch * divide_up(a.target.rows, tile_side(p)) * divide_up(a.target.columns, tile_side(p)));
  const double filters = real(a.source.channels * a.target.vectors);
  const double tile =
      points * filters * (0.45 + 0.45 / real(a.panel_vectors)) + 180 * real(a.source.vectors + a.target.vectors);
  return 12000 + real(a.units) * (tiles * tile + 200 * filters) + a.cost_of_turning();
}

bool solve_by_winograd(const Problem& p) {
  const Arrangement arrangement(p, false);
  const double cost = cost_by_winograd(p);
  return dispatch_floating(p.x.dtype(), [&]<class T>(T) {
    if (p.wanted == Wanted::filter_gradients) return filter_gradients_by_winograd<T>(arrangement, cost);
    return target_by_winograd<T>(arrangement, cost);
  });
}

}  // namespace reel::kernels::conv
