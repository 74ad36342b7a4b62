#include "reel/tensor/kernels/conv/channels_last.hpp"

namespace reel::kernels::conv {
namespace {

Side side_of(const Problem& p, bool is_input, bool across_groups) {
  const int64_t channels = is_input ? p.channels : p.filters;
  const int64_t vectors = across_groups ? channels : divide_up(channels, p.lanes);
  if (is_input) return {p.x, p.height.input, p.width.input, channels, vectors, p.taps()};
  return {p.y, p.height.output, p.width.output, channels, vectors, p.channels * p.taps()};
}

/// Some of the source's channels in one panel.
template <class T>
void move_panel(const Arrangement& a, T* panel_start, int64_t unit, int64_t panel, Range channels, bool packs) {
  const Problem& p = a.p;
  const int64_t group_size = p.filters * p.channels * p.taps();
  const Range vectors = a.vectors_in(panel);
  const bool has_bias = p.bias.defined() && channels.begin == 0;
  for (int64_t vector = vectors.begin; vector < vectors.end; ++vector) {
    const auto [group, channel, count] = a.lanes_of(a.target, unit, vector);
    T* const column = panel_start + (vector - vectors.begin) * p.lanes;
    T* const first = column + channels.begin * p.taps() * a.panel_width;
    T* const bias = column + a.panel_size() - a.panel_width;
    if (packs && count < p.lanes) {  // Stale bits in the spare lanes could be subnormals, which are slow.
      const T zero = 0;
      launch(Copy<T>{{1, channels.size() * p.taps(), p.lanes}, first, {0, a.panel_width, 1}, &zero, {}});
      if (has_bias) std::fill_n(bias, p.lanes, zero);
    }
    const int64_t runs = a.source.weight_stride == p.taps() ? 1 : channels.size();
    const Copy<T> job{{runs, channels.size() / runs * p.taps(), count},
                      first,
                      {p.taps() * a.panel_width, a.panel_width, 1},
                      raw::data<T>(p.weight) + group * group_size + channel * a.target.weight_stride +
                          channels.begin * a.source.weight_stride,
                      {a.source.weight_stride, 1, a.across_groups ? group_size : a.target.weight_stride}};
    run_copy(packs ? job : reversed(job));
    for (int64_t lane = 0; has_bias && lane < count; ++lane) {
      T& own = raw::data<T>(p.bias)[group * p.filters + channel + lane * (a.across_groups ? p.filters : 1)];
      (packs ? bias[lane] : own) = packs ? own : bias[lane];
    }
  }
}

void move_filters(const Arrangement& a, const Tensor& packed, bool packs) {
  const int64_t blocks = divide_up(a.source.channels, 16);
  parallel_for(a.units * a.panels * blocks, 2 * packed.numel(), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t panel = task / blocks;
      const Range channels = Range{task % blocks * 16, task % blocks * 16 + 16}.within({0, a.source.channels});
      dispatch_floating(packed.dtype(), [&]<class T>(T) {
        move_panel(a, raw::data<T>(packed) + panel * a.panel_size(), panel / a.panels, panel % a.panels, channels,
                   packs);
      });
    }
  });
}

}  // namespace

Arrangement::Arrangement(const Problem& problem, bool groups_in_lanes)
    : p(problem),
      across_groups(groups_in_lanes),
      source(side_of(p, p.wanted != Wanted::input_gradient, across_groups)),
      target(side_of(p, p.wanted == Wanted::input_gradient, across_groups)),
      units(across_groups ? divide_up(p.groups, p.lanes) : p.groups),
      panels(divide_up(target.vectors, 4)),
      panel_vectors(divide_up(target.vectors, panels)),
      panel_width(panel_vectors * p.lanes) {}

Arrangement::Lanes Arrangement::lanes_of(const Side& side, int64_t unit, int64_t vector) const {
  if (across_groups) return {unit * p.lanes, vector, std::min(p.lanes, p.groups - unit * p.lanes)};
  return {unit, vector * p.lanes, std::min(p.lanes, side.channels - vector * p.lanes)};
}

Range Arrangement::channels_in(Range source_vectors) const {
  if (across_groups) return source_vectors;
  return {source_vectors.begin * p.lanes, std::min(source.channels, source_vectors.end * p.lanes)};
}

Tensor Arrangement::pack_filters() const {
  Tensor packed = raw::allocate(packed_shape(), p.x.dtype());
  move_filters(*this, packed, true);
  return packed;
}

void Arrangement::unpack_filters(const Tensor& packed) const { move_filters(*this, packed, false); }

double Arrangement::cost_of_turning() const {
  const auto turned = [&](const Side& side) {
    return p.batch * side.vectors * divide_up(side.rows * side.columns, p.lanes) * p.lanes;
  };
  const int64_t filters = target.vectors * source.channels * p.taps();
  return 5.6 * static_cast<double>(units * (turned(source) + turned(target) + (across_groups ? 8 : 2) * filters));
}

template <class T>
Pixels<T>::Pixels(const Arrangement& arrangement, const Side& side, int64_t pictures, int64_t rows, int64_t vectors)
    : arrangement_(arrangement),
      side_(side),
      width_((vectors > 4 ? vectors | 1 : vectors) * arrangement.p.lanes),  // Lest pixels evict one another
      values_(raw::allocate({1 + pictures * rows * side.columns, width_}, dtype_of<T>)),
      planes_(arrangement.p, side.tensor, pictures, arrangement.p.lanes, rows * side.columns) {
  const bool has_spare_lanes =
      arrangement.lanes_of(side, arrangement.units - 1, side.vectors - 1).count < arrangement.p.lanes;
  std::fill_n(raw::data<T>(values_), has_spare_lanes ? values_.numel() : width_, T{});
}

template <class T>
void Pixels<T>::move(const Slab& slab, int64_t unit, Range vectors, bool stores) const {
  const Problem& p = arrangement_.p;
  const int64_t area = side_.rows * side_.columns;
  const Range pixels{slab.rows.begin * side_.columns, slab.rows.end * side_.columns};
  for (int64_t vector = vectors.begin; vector < vectors.end && pixels.size() > 0; ++vector) {
    const auto [group, channel, count] = arrangement_.lanes_of(side_, unit, vector);
    const int64_t lane_stride = arrangement_.across_groups ? side_.channels * area : planes_.plane_stride();
    const Copy<T> job{{slab.pictures.size(), pixels.size(), count},
                      data() + (vector - vectors.begin) * p.lanes,
                      {pixels.size() * width_, width_, 1},
                      planes_.read(slab.pictures, group, {channel, channel + count}, pixels),
                      {planes_.picture_stride(), 1, lane_stride}};
    run_copy(stores ? reversed(job) : job);
  }
}

template <class T>
void Pixels<T>::add_up(const Slab& slab, int64_t vectors, T* totals) const {
  const T one = arrangement_.p.one<T>();
  launch(Product<T>{.m = 1,
                    .n = vectors * arrangement_.p.lanes,
                    .k = slab.pictures.size() * slab.rows.size() * side_.columns,
                    .a = {&one, 0, 0},
                    .b = {data(), width_, 1},
                    .c = totals,
                    .c_row_stride = 0,
                    .accumulate = true,
                    .only_outer_tiles = true,
                    .operands = arrangement_.p.operands});
}

template class Pixels<float>;
template class Pixels<double>;

}  // namespace reel::kernels::conv
