// Convolution as a matrix product, without the matrix of patches.
//
// Lay a padded plane out flat, and number the outputs with the same row pitch. One tap of the kernel then reads, for
// output p, the element at p + shift: a row of the patch matrix is just the plane from an offset on. The outputs that
// fall between two rows are computed and thrown away. With a stride, the plane is first dealt into one plane for each
// phase (position modulo the stride), within which the stride is 1.

#include "reel/tensor/kernels/convolution.hpp"

#include <algorithm>
#include <vector>

#include "reel/tensor/create.hpp"
#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/kernels/reduce.hpp"
#include "reel/tensor/parallel.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::kernels {
namespace {

template <class T>
using Pooled = std::vector<T, pool::Allocator<T>>;

constexpr int64_t widest_vector = 16;
int64_t whole_vectors(int64_t count) { return (count + widest_vector - 1) / widest_vector * widest_vector; }

/// The positions of one axis that have the same remainder, once padded.
struct Phase {
  int64_t first;  ///< The first place in the phase that holds input rather than padding,
  int64_t count;  ///< how many do,
  int64_t input;  ///< and the first one's position in the input.
};

struct DealtAxis {
  explicit DealtAxis(const WindowAxis& window)
      : length(window.output + (window.kernel - 1) * window.dilation / window.stride) {
    for (int64_t tap = 0; tap < window.kernel; ++tap) {
      const int64_t remainder = tap * window.dilation % window.stride;
      if (tap > 0 && remainder == 0) break;  // From here on the remainders repeat.
      const auto places_before = [&](int64_t padded) {
        return std::clamp<int64_t>((padded - remainder + window.stride - 1) / window.stride, 0, length);
      };
      const int64_t first = places_before(window.padding);
      const int64_t count = places_before(window.padding + window.input) - first;
      phases.push_back({first, count, first * window.stride + remainder - window.padding});
      covered += count;
      shared = std::min({shared, first, length - first - count, length - window.output});
    }
  }

  int64_t length;                ///< Of each phase.
  SmallVector<Phase, 4> phases;  ///< Only those that a tap reads: tap t reads phase t % phases.size().
  int64_t covered = 0;           ///< How many input positions are in one of them.
  int64_t shared = length;       ///< How much of the padding after one row can be the padding before the next.
};

/// The flat layouts of one picture's input and output.
struct FlatLayout {
  explicit FlatLayout(const Convolution& convolution)
      : height(convolution.height), width(convolution.width), rows(height), columns(width) {
    for (int64_t i = 0; i < height.kernel; ++i) {
      for (int64_t j = 0; j < width.kernel; ++j) {
        taps.push_back({i % std::ssize(rows.phases) * std::ssize(columns.phases) + j % std::ssize(columns.phases),
                        i * height.dilation / height.stride * pitch + j * width.dilation / width.stride});
      }
    }
  }

  /// Where each row of the patch matrix starts: one for each tap of each channel.
  Pooled<int64_t> patch_rows(int64_t channels) const {
    Pooled<int64_t> offsets;
    offsets.reserve(channels * taps.size() + 1);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (const Tap& tap : taps) offsets.push_back(channel * channel_size + tap.phase * plane + tap.shift);
    }
    return offsets;
  }

  /// Calls visit(phase, its rows, its columns) for each phase that holds some input.
  template <class Visit>
  void for_each_phase(const Visit& visit) const {
    int64_t phase = 0;
    for (const Phase& y : rows.phases) {
      for (const Phase& x : columns.phases) {
        if (y.count > 0 && x.count > 0) visit(phase, y, x);
        ++phase;
      }
    }
  }

  /// Deals a picture's planes into `flat`, and leaves the padding there as it is.
  template <class T>
  void deal_input(T* flat, const T* picture, int64_t channels) const {
    for_each_phase([&](int64_t phase, const Phase& y, const Phase& x) {
      launch(Copy<T>{{channels, y.count, x.count},
                     flat + phase * plane + y.first * pitch + x.first,
                     {channel_size, pitch, 1},
                     picture + y.input * width.input + x.input,
                     {input_size, height.stride * width.input, width.stride}});
    });
  }

  /// Gives a picture's output rows the flat pitch, and leaves the gaps between them as they are.
  template <class T>
  void widen_output(T* flat, int64_t flat_stride, const T* picture, int64_t channels) const {
    launch(Copy<T>{{channels, height.output, width.output},
                   flat,
                   {flat_stride, pitch, 1},
                   picture,
                   {output_size, width.output, 1}});
  }

  int64_t cost(int64_t pictures, const Shape& weight) const {
    return pictures * outputs * (weight.numel() / 8 + weight[0]);
  }

  struct Tap {
    int64_t phase, shift;
  };

  WindowAxis height, width;
  DealtAxis rows, columns;
  Pooled<Tap> taps;
  int64_t input_size = height.input * width.input;
  int64_t output_size = height.output * width.output;
  int64_t pitch = columns.length - columns.shared;
  int64_t plane = whole_vectors(rows.length * pitch + columns.shared);
  int64_t channel_size = plane * std::ssize(rows.phases) * std::ssize(columns.phases);
  int64_t outputs = whole_vectors((height.output - 1) * pitch + width.output);  ///< Those thrown away included.
};

/// Zeros, with room for the vector that a product may read past the end.
template <class T>
Pooled<T> flat_zeros(int64_t count) {
  return Pooled<T>(count + widest_vector);
}

/// The input's gradient in one phase is a product too: of the taps that read the phase, and of g shifted back by them.
template <class T>
struct PhaseProduct {
  Pooled<T> weights;  ///< [groups, channels, outputs * taps]
  Pooled<int64_t> g_rows;
};

template <class T>
PhaseProduct<T> phase_product(const FlatLayout& layout, int64_t phase, const Tensor& weight, int64_t groups,
                              int64_t g_stride) {
  const int64_t outputs = weight.shape()[0] / groups;
  const int64_t channels = weight.shape()[1];
  const int64_t taps = std::ssize(layout.taps);
  PhaseProduct<T> product;
  Pooled<int64_t> sources;
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      if (layout.taps[tap].phase != phase) continue;
      product.g_rows.push_back(output * g_stride - layout.taps[tap].shift);
      sources.push_back(output * channels * taps + tap);
    }
  }
  product.weights.resize(groups * channels * sources.size());
  T* out = product.weights.data();
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const T* in = raw::data<T>(weight) + (group * outputs * channels + channel) * taps;
      for (const int64_t source : sources) *out++ = in[source];
    }
  }
  return product;
}

}  // namespace

Tensor convolve(const Convolution& convolution, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const FlatLayout layout(convolution);
  const Tensor pictures = contiguous(x);
  const Tensor filters = contiguous(weight);
  const Tensor biases = contiguous(bias);
  const int64_t channels = weight.shape()[1];  // Of one group
  const int64_t outputs = weight.shape()[0] / convolution.groups;
  Tensor y = raw::allocate({x.shape()[0], weight.shape()[0], layout.height.output, layout.width.output}, x.dtype());
  const Pooled<int64_t> patch_rows = layout.patch_rows(channels);
  const int64_t depth = std::ssize(patch_rows);

  dispatch_floating(x.dtype(), [&]<class T>(T) {
    parallel_for(
        x.shape()[0] * convolution.groups, layout.cost(x.shape()[0], weight.shape()), [&](int64_t begin, int64_t end) {
          Pooled<T> flat_x = flat_zeros<T>(channels * layout.channel_size);
          const Tensor flat_y = raw::allocate({outputs, layout.outputs}, x.dtype());
          for (int64_t task = begin; task < end; ++task) {
            const int64_t group = task % convolution.groups;
            layout.deal_input(flat_x.data(), raw::data<T>(pictures) + task * channels * layout.input_size, channels);
            launch(Product<T>{.m = outputs,
                              .n = layout.outputs,
                              .k = depth,
                              .a = {raw::data<T>(filters) + group * outputs * depth, depth, 1},
                              .b = {flat_x.data(), 0, 1},
                              .c = raw::data<T>(flat_y),
                              .c_row_stride = layout.outputs,
                              .row_bias = bias.defined() ? raw::data<T>(biases) + group * outputs : nullptr,
                              .b_rows = patch_rows.data()});
            launch(Copy<T>{{outputs, layout.height.output, layout.width.output},
                           raw::data<T>(y) + task * outputs * layout.output_size,
                           {layout.output_size, layout.width.output, 1},
                           raw::data<T>(flat_y),
                           {layout.outputs, layout.pitch, 1}});
          }
        });
  });
  return y;
}

Tensor convolution_input_gradient(const Convolution& convolution, const Tensor& g, const Tensor& weight) {
  const FlatLayout layout(convolution);
  const Tensor gradients = contiguous(g);
  const Tensor filters = contiguous(weight);
  const int64_t channels = weight.shape()[1];
  const int64_t outputs = weight.shape()[0] / convolution.groups;
  const Shape shape{g.shape()[0], channels * convolution.groups, layout.height.input, layout.width.input};
  const bool all_read = layout.rows.covered * layout.columns.covered == layout.input_size;
  Tensor dx = all_read ? raw::allocate(shape, g.dtype()) : zeros(shape, g.dtype());
  // Shifting back reaches before a plane of g, into the zeros at the end of the one before it.
  const int64_t margin = whole_vectors(layout.taps.back().shift);

  dispatch_floating(g.dtype(), [&]<class T>(T) {
    Pooled<PhaseProduct<T>> products(layout.channel_size / layout.plane);
    layout.for_each_phase([&](int64_t phase, const Phase&, const Phase&) {
      products[phase] = phase_product<T>(layout, phase, filters, convolution.groups, layout.plane);
    });
    parallel_for(
        g.shape()[0] * convolution.groups, layout.cost(g.shape()[0], weight.shape()), [&](int64_t begin, int64_t end) {
          Pooled<T> flat_g = flat_zeros<T>(margin + outputs * layout.plane);
          const Tensor flat_dx = raw::allocate({channels, layout.plane}, g.dtype());
          for (int64_t task = begin; task < end; ++task) {
            const int64_t group = task % convolution.groups;
            layout.widen_output(flat_g.data() + margin, layout.plane,
                                raw::data<T>(gradients) + task * outputs * layout.output_size, outputs);
            layout.for_each_phase([&](int64_t phase, const Phase& y, const Phase& x) {
              const int64_t depth = std::ssize(products[phase].g_rows);
              launch(Product<T>{.m = channels,
                                .n = whole_vectors((y.count - 1) * layout.pitch + x.count),
                                .k = depth,
                                .a = {products[phase].weights.data() + group * channels * depth, depth, 1},
                                .b = {flat_g.data() + margin + y.first * layout.pitch + x.first, 0, 1},
                                .c = raw::data<T>(flat_dx),
                                .c_row_stride = layout.plane,
                                .b_rows = products[phase].g_rows.data()});
              launch(Copy<T>{
                  {channels, y.count, x.count},
                  raw::data<T>(dx) + task * channels * layout.input_size + y.input * layout.width.input + x.input,
                  {layout.input_size, layout.height.stride * layout.width.input, layout.width.stride},
                  raw::data<T>(flat_dx),
                  {layout.plane, layout.pitch, 1}});
            });
          }
        });
  });
  return dx;
}

FilterGradients convolution_filter_gradients(const Convolution& convolution, const Tensor& g, const Tensor& x) {
  const FlatLayout layout(convolution);
  const Tensor gradients = contiguous(g);
  const Tensor pictures = contiguous(x);
  const int64_t count = x.shape()[0];
  const int64_t groups = convolution.groups;
  const int64_t channels = x.shape()[1] / groups;
  const int64_t outputs = g.shape()[1] / groups;
  const Shape shape{g.shape()[1], channels, layout.height.kernel, layout.width.kernel};

  // The bias is the weight of one more patch row, of ones.
  Pooled<int64_t> patch_rows = layout.patch_rows(channels);
  const int64_t depth = std::ssize(patch_rows);
  const int64_t ones_at = channels * layout.channel_size + widest_vector;
  patch_rows.push_back(ones_at);
  const int64_t x_size = ones_at + layout.outputs;
  const int64_t g_size = outputs * layout.outputs;

  // Each piece of the batch has a sum of its own. Their number follows from the shapes, and never from the threads.
  const int64_t pieces = std::clamp<int64_t>(count / 8 * 2, 1, shape.numel() > 32768 ? 4 : 16);
  // Several small pictures go into each dot product, to make adding up its lanes worth while.
  const int64_t at_once =
      std::clamp<int64_t>(1024 / layout.outputs, 1, std::max<int64_t>(1, (count + pieces - 1) / pieces));
  Tensor sums = raw::allocate({pieces, g.shape()[1], depth + 1}, g.dtype());

  dispatch_floating(g.dtype(), [&]<class T>(T) {
    parallel_for(pieces * groups, layout.cost(count, shape), [&](int64_t begin, int64_t end) {
      Pooled<T> flat_x = flat_zeros<T>(at_once * x_size);
      Pooled<T> flat_g = flat_zeros<T>(at_once * g_size);
      for (int64_t i = 0; i < at_once; ++i) std::fill_n(flat_x.data() + i * x_size + ones_at, layout.outputs, T{1});
      for (int64_t task = begin; task < end; ++task) {
        T* sum = raw::data<T>(sums) + task * outputs * (depth + 1);
        std::fill_n(sum, outputs * (depth + 1), T{});
        const int64_t piece = task / groups;
        for (int64_t first = count * piece / pieces, last = count * (piece + 1) / pieces; first < last;
             first += at_once) {
          const int64_t taken = std::min(at_once, last - first);
          for (int64_t i = 0; i < taken; ++i) {
            const int64_t source = (first + i) * groups + task % groups;
            layout.deal_input(flat_x.data() + i * x_size,
                              raw::data<T>(pictures) + source * channels * layout.input_size, channels);
            layout.widen_output(flat_g.data() + i * g_size, layout.outputs,
                                raw::data<T>(gradients) + source * outputs * layout.output_size, outputs);
          }
          launch(Dots<T>{outputs, depth + 1, taken, layout.outputs, flat_g.data(), layout.outputs, g_size,
                         flat_x.data(), patch_rows.data(), x_size, sum});
        }
      }
    });
  });
  if (pieces > 1) sums = fold(Reduce::sum, sums, {sums.shape(), 1}, sums.shape().without(0));
  return {strided::reshape(clone(raw::view(sums, {shape[0], depth}, {depth + 1, 1})), shape),
          clone(raw::view(sums, {shape[0]}, {depth + 1}, depth))};
}

}  // namespace reel::kernels
