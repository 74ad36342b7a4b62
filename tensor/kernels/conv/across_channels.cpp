// Convolution with channels or groups in the lanes. It suits any geometry, and multiplies nothing in vain.
//
// The target's pixels fall into rectangles, within which the same taps land inside the source. Each rectangle is one
// matrix product, whose rows (the pixels) and terms (a channel and a tap) are given by lists of offsets. For the
// filters' gradients, rows and terms change places.

#include <numeric>

#include "reel/tensor/kernels/conv/channels_last.hpp"

namespace reel::kernels::conv {
namespace {

/// `count` numbers, `step` apart.
struct Progression {
  int64_t first, step, count;
  int64_t operator[](int64_t i) const { return first + i * step; }
};

/// Along one axis: each of the targets has each of the taps. Tap j of target i reads sources[i] + j * tap_reach.
struct Stretch {
  Progression targets, sources, taps;
  int64_t tap_reach;
};

/// Stretches that hold every pair of a target in `range` and a tap that lands inside the source. Each target is in
/// exactly one of them, or, `by_tap`, each tap.
Pooled<Stretch> stretches_of(const WindowAxis& axis, bool backwards, Range range, bool by_tap) {
  const auto [input, output, kernel, stride, padding, dilation] = axis;
  const int64_t common = std::gcd(stride, dilation);
  // Backwards, the targets with one remainder by the stride share their taps.
  const int64_t target_step = backwards ? stride : 1;
  const int64_t source_step = backwards ? 1 : stride;
  const int64_t tap_step = backwards ? stride / common : 1;
  const int64_t tap_reach = backwards ? -dilation / common : dilation;
  Pooled<Stretch> stretches;
  for (int64_t start = range.begin; start < std::min(range.end, range.begin + target_step); ++start) {
    int64_t first_tap = 0;
    while (backwards && first_tap < kernel && (start + padding - first_tap * dilation) % stride != 0) ++first_tap;
    const int64_t taps = divide_up(kernel - first_tap, tap_step);
    const int64_t origin = backwards ? (start + padding - first_tap * dilation) / stride : start * stride - padding;
    const int64_t targets = divide_up(range.end - start, target_step);
    const auto served_by = [&](int64_t tap) {
      return steps_inside(origin + tap * tap_reach, source_step, backwards ? output : input).within({0, targets});
    };
    const auto add = [&](Range own, Range own_taps) {
      stretches.push_back({{start + own.begin * target_step, target_step, own.size()},
                           {origin + own.begin * source_step + own_taps.begin * tap_reach, source_step, own.size()},
                           {first_tap + own_taps.begin * tap_step, tap_step, own_taps.size()},
                           tap_reach});
    };
    for (int64_t tap = 0; by_tap && tap < taps; ++tap) add(served_by(tap), {tap, tap + 1});
    for (Range own{0, targets}; !by_tap && own.begin < targets; own = {own.end, targets}) {
      Range own_taps{taps, 0};
      for (int64_t tap = 0; tap < taps; ++tap) {
        const Range served = served_by(tap);
        if (served.size() == 0 || served.end <= own.begin) continue;
        own.end = std::min(own.end, served.begin > own.begin ? served.begin : served.end);
        if (served.begin <= own.begin) own_taps = {std::min(own_taps.begin, tap), tap + 1};
      }
      add(own, own_taps);
    }
  }
  return stretches;
}

/// How many pairs of an output and a tap land inside the input.
int64_t useful_pairs(const WindowAxis& axis) {
  int64_t pairs = 0;
  for (int64_t tap = 0; tap < axis.kernel; ++tap) {
    pairs += steps_inside(tap * axis.dilation - axis.padding, axis.stride, axis.input).within({0, axis.output}).size();
  }
  return pairs;
}

/// How a problem is cut into slabs of the target that, with their sources, stay in the second-level cache.
struct Cutting {
  explicit Cutting(const Arrangement& arrangement) : a(arrangement), slabs(cut()) {}

  Slabs cut() const {
    const int64_t row_vectors = a.source.vectors * a.source.columns * divide_up(a.source.rows, a.target.rows) +
                                a.panel_vectors * a.target.columns;
    // Filters that do not stay in the cache must each meet many pixels.
    const int64_t fewest =
        divide_up(a.target.vectors * a.source.channels * a.p.taps() > 4096 ? 192 : 48, a.target.columns);
    const int64_t fitting = (a.across_groups && a.source.vectors == 1 ? 2048 : 4096) / row_vectors;
    const int64_t shared = a.p.batch * a.target.rows * a.units * a.panels / enough_parts;
    const int64_t halo = (a.p.height.kernel - 1) * a.p.height.dilation;
    const int64_t wanted = std::max({fewest, std::min(fitting, shared), std::min(4 * halo, shared)});
    return {a.p.batch, a.target.rows, wanted};
  }

  /// The source's rows that some rows of the target read.
  Range source_rows(Range rows) const {
    const auto [input, output, kernel, stride, padding, dilation] = a.p.height;
    const int64_t span = (kernel - 1) * dilation;
    if (a.p.wanted == Wanted::input_gradient) {
      return Range{divide_up(rows.begin + padding - span, stride), divide_up(rows.end + padding, stride)}.within(
          {0, output});
    }
    return Range{rows.begin * stride - padding, (rows.end - 1) * stride - padding + span + 1}.within({0, input});
  }
  Slab source_of(const Slab& slab) const { return {slab.pictures, source_rows(slab.rows)}; }
  int64_t most_source_rows() const {
    int64_t most = 0;
    for (int64_t band = 0; band < slabs.bands; ++band) most = std::max(most, source_rows(slabs[band].rows).size());
    return most;
  }

  const Arrangement& a;
  Slabs slabs;
};

/// The lists for the rectangles of one band, for a whole bundle of pictures.
class Rectangles {
 public:
  struct Rectangle {
    int64_t pixels, terms;  ///< Its pixels in one picture, and its terms
    int64_t at;             ///< Where its four lists start
  };
  struct Lists {
    const int64_t *source_pixels, *target_pixels, *source_terms, *filter_terms;
  };

  Rectangles(const Cutting& cutting, int64_t channels, int64_t source_width, int64_t target_width, bool by_tap)
      : cutting_(cutting),
        channels_(channels),
        source_width_(source_width),
        target_width_(target_width),
        by_tap_(by_tap),
        columns_(stretches_of(cutting.a.p.width, backwards(), {0, cutting.a.target.columns}, by_tap)) {}

  const Pooled<Rectangle>& of(Range rows) {
    if (std::exchange(rows_, rows) == rows) return rectangles_;
    rectangles_.clear();
    int64_t size = 0;
    const Pooled<Stretch> down = stretches_of(cutting_.a.p.height, backwards(), rows, by_tap_);
    for (const Stretch& y : down) {
      for (const Stretch& x : columns_) {
        rectangles_.push_back({y.targets.count * x.targets.count, channels_ * y.taps.count * x.taps.count, size});
        size += 2 * (cutting_.slabs.bundle * rectangles_.back().pixels + rectangles_.back().terms);
      }
    }
    if (!offsets_.defined() || offsets_.numel() < size) offsets_ = raw::allocate({size}, DType::i64);
    for (std::size_t i = 0; i < rectangles_.size(); ++i) {
      list(rectangles_[i], down[i / columns_.size()], columns_[i % columns_.size()]);
    }
    return rectangles_;
  }

  Lists lists(const Rectangle& rectangle) const {
    const int64_t* first = raw::data<int64_t>(offsets_) + rectangle.at;
    const int64_t pixels = cutting_.slabs.bundle * rectangle.pixels;
    return {first, first + pixels, first + 2 * pixels, first + 2 * pixels + rectangle.terms};
  }

 private:
  bool backwards() const { return cutting_.a.p.wanted == Wanted::input_gradient; }

  /// Lists the offsets of a box of three axes, and returns the end of the list.
  static int64_t* list_box(int64_t* out, int64_t scale, Progression outer, Progression middle, Progression inner) {
    int64_t* const first = out;
    for (int64_t i = 0; i < middle.count; ++i) {
      int64_t offset = (outer.first + middle[i] + inner.first) * scale;
      for (int64_t j = 0; j < inner.count; ++j, offset += inner.step * scale) *out++ = offset;
    }
    const int64_t size = out - first;
    for (int64_t i = 1; i < outer.count; ++i) {
      for (int64_t j = 0; j < size; ++j) *out++ = first[j] + i * outer.step * scale;
    }
    return out;
  }

  void list(const Rectangle& rectangle, const Stretch& y, const Stretch& x) const {
    const Arrangement& a = cutting_.a;
    int64_t* out = raw::data<int64_t>(offsets_) + rectangle.at;
    const auto list_pixels = [&](int64_t width, int64_t columns, Range held, Progression down, Progression across) {
      out = list_box(out, width, {0, held.size() * columns, cutting_.slabs.bundle},
                     {(down.first - held.begin) * columns, down.step * columns, down.count}, across);
    };
    list_pixels(source_width_, a.source.columns, cutting_.source_rows(rows_), y.sources, x.sources);
    list_pixels(target_width_, a.target.columns, rows_, y.targets, x.targets);
    out = list_box(out, 1, {0, a.across_groups ? a.p.lanes : 1, channels_},
                   {0, y.tap_reach * a.source.columns * source_width_, y.taps.count},
                   {0, x.tap_reach * source_width_, x.taps.count});
    list_box(out, a.panel_width, {0, a.p.taps(), channels_},
             {y.taps.first * a.p.width.kernel, y.taps.step * a.p.width.kernel, y.taps.count}, x.taps);
  }

  const Cutting& cutting_;
  int64_t channels_, source_width_, target_width_;
  bool by_tap_;
  Pooled<Stretch> columns_;
  Range rows_{};
  Pooled<Rectangle> rectangles_;
  Tensor offsets_;
};

template <class T>
void target_across_channels(const Arrangement& a, double cost) {
  const Cutting cutting(a);
  const Slabs& slabs = cutting.slabs;
  const Tensor packed = a.pack_filters();
  parallel_boxes({slabs.count() * a.units, a.panels, 1}, cost, [&](const Box& box) {
    const Pixels<T> source(a, a.source, slabs.bundle, cutting.most_source_rows(), a.source.vectors);
    const Pixels<T> target(a, a.target, slabs.bundle, slabs.band, a.panel_vectors);
    Rectangles rectangles(cutting, a.source.channels, source.width(), target.width(), false);
    for (int64_t task = box[0].begin; task < box[0].end; ++task) {
      const Slab slab = slabs[task / a.units];
      const int64_t unit = task % a.units;
      source.load(cutting.source_of(slab), unit, {0, a.source.vectors});
      for (int64_t panel = box[1].begin; panel < box[1].end; ++panel) {
        const T* filters = raw::data<T>(packed) + (unit * a.panels + panel) * a.panel_size();
        for (const auto& rectangle : rectangles.of(slab.rows)) {
          const auto lists = rectangles.lists(rectangle);
          launch(ListedProduct<T>{slab.pictures.size() * rectangle.pixels, a.vectors_in(panel).size(), rectangle.terms,
                                  source.data(), lists.source_pixels, lists.source_terms, filters, lists.filter_terms,
                                  target.data(), lists.target_pixels,
                                  a.p.bias.defined() ? filters + a.panel_size() - a.panel_width : nullptr, false,
                                  a.across_groups, a.p.operands});
        }
        target.store(slab, unit, a.vectors_in(panel));
      }
    }
  });
}

template <class T>
void filter_gradients_across_channels(const Arrangement& a, double cost) {
  const Cutting cutting(a);
  const Slabs& slabs = cutting.slabs;
  const int64_t taps = a.p.taps();
  // In small pictures most rectangles would be short sums. Their lists are longer by tap, but each sum is made once.
  const bool by_tap = a.source.channels >= 6 && slabs.bundle * slabs.band * a.target.columns * taps <= 16384;
  const int64_t blocks = a.across_groups ? 1 : a.source.vectors;
  const int64_t pieces = pieces_for(a.p, slabs.count(), a.units * blocks * a.panels, 512);
  const Tensor sums = raw::allocate({pieces, a.units * a.panels * a.panel_size()}, dtype_of<T>);
  parallel_boxes({pieces * a.units, blocks, a.panels}, cost, [&](const Box& box) {
    const Range vectors = a.across_groups ? Range{0, a.source.vectors} : box[1];
    const Range channels = a.channels_in(vectors);
    const Pixels<T> x(a, a.source, slabs.bundle, cutting.most_source_rows(), vectors.size());
    const Pixels<T> g(a, a.target, slabs.bundle, slabs.band, a.panel_vectors);
    Rectangles rectangles(cutting, channels.size(), x.width(), g.width(), by_tap);
    for (int64_t task = box[0].begin; task < box[0].end; ++task) {
      const int64_t unit = task % a.units;
      const Range own = Range{0, slabs.count()}.part(task / a.units, pieces);
      for (int64_t index = own.begin; index < own.end; ++index) {
        const Slab slab = slabs[index];
        x.load(cutting.source_of(slab), unit, vectors);
        for (int64_t panel = box[2].begin; panel < box[2].end; ++panel) {
          T* const start = raw::data<T>(sums) + (task * a.panels + panel) * a.panel_size();
          T* const sum = start + channels.begin * taps * a.panel_width;
          T* const bias = start + a.panel_size() - a.panel_width;
          const int64_t width = a.vectors_in(panel).size();
          const bool overwrites = index == own.begin && by_tap && width == a.panel_vectors;
          if (index == own.begin && !overwrites) std::fill_n(sum, channels.size() * taps * a.panel_width, T{});
          if (index == own.begin && channels.begin == 0) std::fill_n(bias, a.panel_width, T{});
          g.load(slab, unit, a.vectors_in(panel));
          if (channels.begin == 0 && a.p.bias.defined()) g.add_up(slab, width, bias);
          for (const auto& rectangle : rectangles.of(slab.rows)) {
            const auto lists = rectangles.lists(rectangle);
            launch(ListedProduct<T>{rectangle.terms, width, slab.pictures.size() * rectangle.pixels, x.data(),
                                    lists.source_terms, lists.source_pixels, g.data(), lists.target_pixels, sum,
                                    lists.filter_terms, nullptr, !overwrites, a.across_groups, a.p.operands});
          }
        }
      }
    }
  });
  a.unpack_filters(add_pieces(sums));
}

}  // namespace

double cost_channels_last(const Problem& p, bool across_groups) {
  const Arrangement a(p, across_groups);
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double steps = real(p.batch * a.units * a.source.channels * a.target.vectors) * real(useful_pairs(p.height)) *
                       real(useful_pairs(p.width));
  const double step = across_groups ? 0.25 + 1.05 / real(a.panel_vectors) : 0.49 + 0.33 / real(a.panel_vectors);
  return 12000 + steps * step + a.cost_of_turning();
}

void solve_channels_last(const Problem& p, bool across_groups) {
  const Arrangement arrangement(p, across_groups);
  const double cost = cost_channels_last(p, across_groups);
  dispatch_floating(p.x.dtype(), [&]<class T>(T) {
    if (p.wanted == Wanted::filter_gradients) return filter_gradients_across_channels<T>(arrangement, cost);
    return target_across_channels<T>(arrangement, cost);
  });
}

}  // namespace reel::kernels::conv
