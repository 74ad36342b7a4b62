// Convolution with neighbouring pixels in the lanes, for few channels, long kernels and 1 x 1 kernels.
//
// A band of the input is unfolded along its width only: for each column of the kernel, a copy of the pixels that it
// reads, in rows as long as the output's. A row of the kernel then only shifts that copy by whole rows, so each row of
// the patch matrix is a run of it, and the output and its gradient are used where they lie. With a stride, the rows are
// first dealt into phases (their position modulo the stride), within which the stride is 1.

#include <numeric>

#include "reel/tensor/create.hpp"
#include "reel/tensor/kernels/conv/paired.hpp"
#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/matmul.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::kernels::conv {
namespace {

/// The layout [channels, kernel columns, phases, places, output width] of an unfolded band. Place q of a phase holds
/// row q * stride + remainder of the padded input.
struct Unfolding {
  explicit Unfolding(const Problem& problem)
      : p(problem),
        folds(p.wanted == Wanted::input_gradient),
        in_place(p.taps() == 1 && p.inputs() == p.height.output && p.width.input == 1 && p.height.stride == 1 &&
                 p.width.padding == 0 && p.width.output == 1),
        phases(std::min(p.height.kernel, p.height.stride / std::gcd(p.height.stride, p.height.dilation))),
        halo(folds ? 0 : shift(p.height.kernel - 1)),
        slabs(cut()),
        phase_size(divide_up((slabs.band + halo) * p.width.output, p.lanes) * p.lanes),
        column_size((phases * phase_size / p.lanes | 1) * p.lanes),
        channel_size(!in_place                        ? p.width.kernel * column_size
                     : p.operands == Operands::paired ? slabs.band
                                                      : p.inputs()) {}

  int64_t shift(int64_t kernel_row) const { return kernel_row * p.height.dilation / p.height.stride; }
  /// The input row at place 0 of a phase.
  int64_t first_row(int64_t phase) const { return phase * p.height.dilation % p.height.stride - p.height.padding; }

  /// Into bands of output rows, or of places for the input's gradient, that stay in the second-level cache.
  Slabs cut() const {
    const int64_t rows = folds ? divide_up(p.height.input + p.height.padding, p.height.stride) : p.height.output;
    const int64_t fitting = 49152 / (p.channels * p.width.kernel * phases);
    const int64_t shared = p.batch * p.groups * rows * p.width.output / enough_parts;
    const int64_t wanted = std::max(divide_up(std::max<int64_t>(256, std::min(fitting, shared)), p.width.output), halo);
    // Only a dot product can run on from one picture to the next.
    const int64_t most = p.wanted == Wanted::filter_gradients ? std::max(rows, 1024 / p.width.output) : rows;
    return {p.batch, rows, std::min(wanted, most), p.lanes / std::gcd(p.lanes, p.width.output)};
  }

  /// Where each row of the patch matrix starts.
  Pooled<int64_t> patch_rows(int64_t channels) const {
    Pooled<int64_t> rows(channels * p.taps());
    for (int64_t tap = 0; tap < p.taps(); ++tap) {
      const int64_t row = tap / p.width.kernel;
      rows[tap] = tap % p.width.kernel * column_size + row % phases * phase_size + shift(row) * p.width.output;
    }
    for (int64_t i = p.taps(); i < std::ssize(rows); ++i) rows[i] = rows[i - p.taps()] + channel_size;
    return rows;
  }

  /// The pixels of the input that some places hold.
  Range pixels_at(Range places) const {
    const auto first = [&](int64_t place) {
      return std::clamp<int64_t>(place * p.height.stride - p.height.padding, 0, p.height.input) * p.width.input;
    };
    return {first(places.begin), first(places.end)};
  }
  /// Those that some output rows read.
  Range pixels_for(Range rows) const { return pixels_at({rows.begin, rows.end + halo}); }
  int64_t most_pixels() const {
    return std::min(p.height.input, (slabs.band + halo) * p.height.stride) * p.width.input;
  }

  /// Calls visit(copy) with the copies that unfold some places of some channels, whose pixels start at x. The padding
  /// gets none.
  template <class T, class Visit>
  void for_each_copy(T* unfolded, const T* x, int64_t plane_stride, int64_t channels, Range places,
                     const Visit& visit) const {
    const int64_t skipped = pixels_at(places).begin;
    const WindowAxis& width = p.width;
    for (int64_t phase = 0; phase < phases; ++phase) {
      const Range rows = steps_inside(first_row(phase), p.height.stride, p.height.input).within(places);
      for (int64_t column = 0; column < width.kernel && rows.size() > 0; ++column) {
        const int64_t left = column * width.dilation - width.padding;
        const Range taken = steps_inside(left, width.stride, width.input).within({0, width.output});
        if (taken.size() == 0) continue;
        visit(Copy<T>{{channels, rows.size(), taken.size()},
                      unfolded + column * column_size + phase * phase_size +
                          (rows.begin - places.begin) * width.output + taken.begin,
                      {channel_size, width.output, 1},
                      x + ((rows.begin * p.height.stride + first_row(phase)) * width.input +
                           taken.begin * width.stride + left - skipped),
                      {plane_stride, p.height.stride * width.input, width.stride}});
      }
    }
  }

  /// For some output rows. `unfolded` starts as zeros, and the padding at the sides stays so.
  template <class T>
  void unfold(T* unfolded, const T* x, int64_t plane_stride, int64_t channels, Range rows) const {
    const Range places{rows.begin, rows.end + halo};
    for (int64_t phase = 0; phase < phases && slabs.bands > 1; ++phase) {
      const Range inside = steps_inside(first_row(phase), p.height.stride, p.height.input);
      for (const Range outside : {places.within({0, inside.begin}), places.within({inside.end, places.end})}) {
        if (outside.size() == 0) continue;
        clear(unfolded + phase * phase_size + (outside.begin - places.begin) * p.width.output,
              channels * p.width.kernel, column_size, outside.size() * p.width.output);
      }
    }
    for_each_copy(unfolded, x, plane_stride, channels, places, run_copy<T>);
  }

  /// The adjoint of unfolding, which writes every row of dx that `places` cover.
  template <class T>
  void fold(T* unfolded, T* dx, int64_t channels, Range places) const {
    const auto [input, output, kernel, stride, padding, dilation] = p.height;
    const bool one_window = p.width.output == 1;
    const Range pixels = pixels_at(places);
    if (phases < stride || (one_window && p.width.input > 1) || (one_window && p.width.padding > 0)) {
      clear(dx + pixels.begin, channels, p.inputs(), pixels.size());
    }
    if (one_window) {
      return for_each_copy(unfolded, dx + pixels.begin, p.inputs(), channels, places,
                           [](const Copy<T>& job) { run_copy(reversed(job)); });
    }
    for (int64_t phase = 0; phase < phases; ++phase) {
      const Range rows = steps_inside(first_row(phase), stride, input).within(places);
      if (rows.size() == 0) continue;
      launch(FoldColumns<T>{p.width, channels, rows.size(),
                            unfolded + phase * phase_size + (rows.begin - places.begin) * p.width.output, column_size,
                            dx + (rows.begin * stride + first_row(phase)) * p.width.input, p.inputs(),
                            stride * p.width.input});
    }
  }

  /// Threads share out the filters in blocks of a few tiles.
  int64_t filter_blocks() const { return divide_up(p.filters, 12); }
  Range filters_in(Range blocks) const { return {blocks.begin * 12, std::min(p.filters, blocks.end * 12)}; }

  const Problem& p;
  bool folds;
  bool in_place;  ///< The input is its own patch matrix.
  int64_t phases, halo;
  Slabs slabs;
  int64_t phase_size, column_size, channel_size;
};

template <class T>
void output_across_pixels(const Problem& p, const Unfolding& u, double cost) {
  const int64_t depth = p.channels * p.taps();
  parallel_boxes({u.slabs.count() * p.groups, u.filter_blocks(), 1}, cost, [&](const Box& box) {
    const Range filters = u.filters_in(box[1]);
    const Pooled<int64_t> patch_rows = u.patch_rows(p.channels);
    Pooled<T> unfolded(u.in_place ? 0 : p.channels * u.channel_size + p.lanes);
    const Planes<T> input(p, p.x, 1, p.channels, u.most_pixels());
    for (int64_t task = box[0].begin; task < box[0].end; ++task) {
      const auto [pictures, rows] = u.slabs[task / p.groups];
      const int64_t group = task % p.groups;
      const int64_t filter = group * p.filters + filters.begin;
      const T* x = input.read(pictures, group, {0, p.channels}, u.pixels_for(rows));
      if (!u.in_place) u.unfold(unfolded.data(), x, input.plane_stride(), p.channels, rows);
      launch(Product<T>{.m = filters.size(),
                        .n = rows.size() * p.width.output,
                        .k = depth,
                        .a = {raw::data<T>(p.weight) + filter * depth, depth, 1},
                        .b = {u.in_place ? x : unfolded.data(), u.channel_size, 1},
                        .c = raw::data<T>(p.y) + (pictures.begin * p.groups * p.filters + filter) * p.outputs() +
                             rows.begin * p.width.output,
                        .c_row_stride = p.outputs(),
                        .row_bias = p.bias.defined() ? raw::data<T>(p.bias) + filter : nullptr,
                        .b_rows = u.in_place ? nullptr : patch_rows.data(),
                        .only_outer_tiles = true,
                        .operands = p.operands});
    }
  });
}

/// Each row of the kernel adds its share of g to the unfolded band, which is then folded.
template <class T>
void input_gradient_across_pixels(const Problem& p, const Unfolding& u, double cost) {
  const int64_t columns = p.width.kernel;
  const Tensor by_row = contiguous(strided::permute(
      strided::reshape(p.weight, {p.groups * p.filters, p.channels, p.height.kernel, columns}), {2, 0, 1, 3}));
  const int64_t reach = u.shift(p.height.kernel - 1);
  const int64_t block = divide_up(12, columns);
  parallel_boxes({u.slabs.count() * p.groups, divide_up(p.channels, block), 1}, cost, [&](const Box& box) {
    const Range channels{box[1].begin * block, std::min(p.channels, box[1].end * block)};
    Pooled<T> unfolded(u.in_place ? 0 : channels.size() * u.channel_size + 2 * p.lanes);
    const Planes<T> gradient(p, p.y, 1, p.filters, std::min(p.height.output, u.slabs.band + reach) * p.width.output);
    for (int64_t task = box[0].begin; task < box[0].end; ++task) {
      const auto [pictures, places] = u.slabs[task / p.groups];
      const int64_t group = task % p.groups;
      T* const dx =
          raw::data<T>(p.x) + ((pictures.begin * p.groups + group) * p.channels + channels.begin) * p.inputs();
      const int64_t top = std::clamp<int64_t>(places.begin - reach, 0, p.height.output);
      const Range pixels = Range{top * p.width.output, places.end * p.width.output}.within({0, p.outputs()});
      const T* const band = gradient.read(pictures, group, {0, p.filters}, pixels);
      T* const first = u.in_place ? dx + places.begin : unfolded.data() + p.lanes;
      if (task > box[0].begin) std::fill(unfolded.begin(), unfolded.end(), T{});
      for (int64_t row = 0; row < p.height.kernel; ++row) {
        const Range reached = places.within({u.shift(row), u.shift(row) + p.height.output});
        if (reached.size() == 0) continue;
        const int64_t filter = (row * p.groups + group) * p.filters;
        const T* g = band + (reached.begin - u.shift(row) - top) * p.width.output;
        launch(Product<T>{
            .m = channels.size() * columns,
            .n = reached.size() * p.width.output,
            .k = p.filters,
            .a = {raw::data<T>(by_row) + (filter * p.channels + channels.begin) * columns, 1, p.channels * columns},
            .b = {g, gradient.plane_stride(), 1},
            .c = first + row % u.phases * u.phase_size + (reached.begin - places.begin) * p.width.output,
            .c_row_stride = u.in_place ? p.inputs() : u.column_size,
            .accumulate = row >= u.phases,
            .only_outer_tiles = true,
            .b_has_slack = gradient.reaches(g, p.filters * gradient.plane_stride() + p.lanes),
            .operands = p.operands});
      }
      if (!u.in_place) u.fold(first, dx, channels.size(), places);
    }
  });
}

template <class T>
void filter_gradients_across_pixels(const Problem& p, const Unfolding& u, double cost) {
  const int64_t depth = p.channels * p.taps();
  const int64_t block = divide_up(24, p.taps());
  const int64_t blocks = divide_up(p.channels, block);
  const int64_t pieces = pieces_for(p, u.slabs.count(), p.groups * blocks * u.filter_blocks(), 1024);
  const Tensor sums = raw::allocate({pieces, p.groups * p.filters, depth + 1}, dtype_of<T>);  // The last is the bias's.
  parallel_boxes({pieces * p.groups, blocks, u.filter_blocks()}, cost, [&](const Box& box) {
    const Range channels{box[1].begin * block, std::min(p.channels, box[1].end * block)};
    const Range filters = u.filters_in(box[2]);
    const Pooled<int64_t> patch_rows = u.patch_rows(channels.size());
    const Planes<T> input(p, p.x, u.slabs.bundle, channels.size(), u.most_pixels());
    const Planes<T> gradient(p, p.y, u.slabs.bundle, filters.size(), u.slabs.band * p.width.output);
    const int64_t picture_size = u.in_place ? input.picture_stride() : channels.size() * u.channel_size;
    Pooled<T> unfolded(u.in_place ? 0 : u.slabs.bundle * picture_size);
    const Pooled<T> ones(p.bias.defined() && channels.begin == 0 ? u.slabs.band * p.width.output : 0, p.one<T>());
    for (int64_t task = box[0].begin; task < box[0].end; ++task) {
      const int64_t group = task % p.groups;
      T* const sum = raw::data<T>(sums) + (task * p.filters + filters.begin) * (depth + 1);
      if (channels.begin == 0) clear(sum + depth, filters.size(), depth + 1, 1);
      const Range slabs = Range{0, u.slabs.count()}.part(task / p.groups, pieces);
      for (int64_t slab = slabs.begin; slab < slabs.end; ++slab) {
        const auto [pictures, rows] = u.slabs[slab];
        const T* x = input.read(pictures, group, channels, u.pixels_for(rows));
        for (int64_t i = 0; i < pictures.size() && !u.in_place; ++i) {
          u.unfold(unfolded.data() + i * picture_size, x + i * input.picture_stride(), input.plane_stride(),
                   channels.size(), rows);
        }
        Dots<T> dots{
            .m = filters.size(),
            .n = std::ssize(patch_rows),
            .segments = pictures.size(),
            .length = rows.size() * p.width.output,
            .a = gradient.read(pictures, group, filters, {rows.begin * p.width.output, rows.end * p.width.output}),
            .a_row_stride = gradient.plane_stride(),
            .a_segment_stride = gradient.picture_stride(),
            .b = u.in_place ? x : unfolded.data(),
            .b_rows = patch_rows.data(),
            .b_segment_stride = picture_size,
            .c = sum + channels.begin * p.taps(),
            .c_row_stride = depth + 1,
            .accumulate = slab > slabs.begin,
            .operands = p.operands};
        launch(dots);
        if (ones.empty()) continue;
        dots.n = 1;
        dots.b = ones.data();
        dots.b_segment_stride = 0;
        dots.c = sum + depth;
        launch(dots);
      }
    }
  });
  const Tensor total = add_pieces(sums);
  const int64_t filters = p.groups * p.filters;
  copy(raw::view(p.weight, {filters, depth}, {depth, 1}), raw::view(total, {filters, depth}, {depth + 1, 1}));
  if (p.bias.defined()) copy(p.bias, raw::view(total, {filters}, {depth + 1}, depth));
}

}  // namespace

double cost_across_pixels(const Problem& p) {
  const Unfolding u(p);
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double bands = real(p.batch * p.groups * u.slabs.bands);
  const double rows = real(p.height.output) / real(u.slabs.bands);
  const double vectors = real(divide_up(divide_up(p.outputs(), u.slabs.bands), p.lanes));
  const double depth = real(p.channels * p.taps());
  const double filters = real(p.filters);
  const double copies = u.in_place ? 0 : real(p.width.kernel * u.phases);
  const int64_t step = p.width.output > 1 ? p.width.stride : p.height.stride * p.width.input;
  const double row_copy = step > 2 || (u.folds && step > 1 && p.width.output == 1) ? 0.8 * real(p.width.output)
                          : p.width.output == 1                                    ? 2 / real(p.lanes)
                                                : real(1 + (1 + step) * divide_up(p.width.output, p.lanes));
  const double moving = copies * (60 + real(p.channels) * (rows + real(u.halo)) * row_copy);
  const double arithmetic = filters * depth * vectors;
  const double streaming =
      real(p.batch * p.groups * (p.channels * p.inputs() + p.filters * p.outputs())) / real(p.lanes);
  const double weights = real(p.weight.numel());
  switch (p.wanted) {
    case Wanted::output:
      return bands * (250 + 0.9 * moving + 0.52 * arithmetic + 1.25 * depth * vectors) + 1.3 * streaming;
    case Wanted::input_gradient:
      return bands * (200 * real(p.height.kernel) + 2.1 * moving + 0.55 * arithmetic + 0.4 * depth * vectors) +
             2 * streaming;
    default:
      return bands *
                 (moving + 0.56 * arithmetic + 1.6 * depth * vectors + 1.3 * filters * depth / real(u.slabs.bundle)) +
             2.3 * streaming + weights;
  }
}

void solve_across_pixels(const Problem& p) {
  const Unfolding unfolding(p);
  const double cost = cost_across_pixels(p);
  dispatch_floating(p.x.dtype(), [&]<class T>(T) {
    if (p.wanted == Wanted::output) return output_across_pixels<T>(p, unfolding, cost);
    if (p.wanted == Wanted::input_gradient) return input_gradient_across_pixels<T>(p, unfolding, cost);
    return filter_gradients_across_pixels<T>(p, unfolding, cost);
  });
}

}  // namespace reel::kernels::conv
