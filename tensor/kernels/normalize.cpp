#include "reel/tensor/kernels/normalize.hpp"

#include <algorithm>

#include "reel/tensor/create.hpp"
#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/kernels/reduce.hpp"
#include "reel/tensor/parallel.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::kernels {
namespace {

/// Segments too short to fill vectors are joined, by swapping the first two axes on the way in and on the way out.
class GroupOrder {
 public:
  explicit GroupOrder(const Groups& layout) : given_(layout), joins_(layout.segments > 1 && layout.length < 12) {}

  Groups layout() const {
    Groups joined = given_;
    if (joins_) joined.length *= std::exchange(joined.segments, 1);
    return joined;
  }
  Tensor in(const Tensor& x) const {
    return joins_ ? swapped(x, {given_.segments, given_.groups, given_.length}) : contiguous(x);
  }
  Tensor out(const Tensor& y) const {
    return joins_ ? strided::reshape(swapped(y, {given_.groups, given_.segments, given_.length}), y.shape()) : y;
  }

 private:
  static Tensor swapped(const Tensor& x, const Shape& shape) {
    return contiguous(strided::transpose(strided::reshape(x, shape), 0, 1));
  }
  Groups given_;
  bool joins_;
};

void normalize_into(const Tensor& y, const Groups& layout, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    Statistics& statistics) {
  const auto prepared = [&](const Tensor& given) {
    return layout.fixed_statistics ? contiguous(given) : raw::allocate({layout.groups}, x.dtype());
  };
  statistics = {prepared(statistics.mean), prepared(statistics.variance)};
  dispatch_floating(x.dtype(), [&]<class T>(T) {
    parallel_for(layout.groups, 3 * x.numel(), [&](int64_t begin, int64_t end) {
      launch(Normalize<T>{layout, begin, end, raw::data<T>(x), raw::data_or_null<T>(weight), raw::data_or_null<T>(bias),
                          raw::data<T>(statistics.mean), raw::data<T>(statistics.variance), raw::data_or_null<T>(y)});
    });
  });
}

}  // namespace

Statistics measure(const Tensor& rows) {
  Statistics statistics;
  normalize_into({}, {1, rows.shape()[0], rows.shape()[1], false, false, 0}, rows, {}, {}, statistics);
  return statistics;
}

Tensor normalize(const Groups& layout, const Tensor& x, const Tensor& weight, const Tensor& bias,
                 Statistics& statistics) {
  const GroupOrder order(layout);
  const Tensor y = raw::allocate(x.shape(), x.dtype());
  normalize_into(y, order.layout(), order.in(x), contiguous(weight), contiguous(bias), statistics);
  return order.out(y);
}

std::array<Tensor, 3> normalize_gradients(const Groups& layout, const Tensor& g, const Tensor& x, const Tensor& weight,
                                          const Statistics& statistics, bool wants_x) {
  const GroupOrder order(layout);
  const Tensor dense_g = order.in(g);
  const Tensor dense_x = order.in(x);
  const Tensor dense_weight = contiguous(weight);
  const Tensor dx = wants_x ? raw::allocate(x.shape(), x.dtype()) : Tensor{};

  // Where every group adds to the same weight's gradient, each of a fixed number of pieces keeps a sum of its own.
  const bool shared = layout.affine_by_position;
  const int64_t width = shared ? layout.length : layout.groups;
  const int64_t pieces = shared ? std::clamp<int64_t>(layout.groups / 64 * 2, 1, 64) : layout.groups;
  Tensor sums = zeros({shared ? pieces : 1, 2, width}, x.dtype());
  dispatch_floating(x.dtype(), [&]<class T>(T) {
    parallel_for(pieces, 4 * x.numel(), [&](int64_t begin, int64_t end) {
      for (int64_t piece = begin; piece < end; ++piece) {
        T* dweight = raw::data<T>(sums) + (shared ? piece * 2 * width : 0);
        launch(NormalizeGradient<T>{
            order.layout(), layout.groups * piece / pieces, layout.groups * (piece + 1) / pieces, raw::data<T>(dense_g),
            raw::data<T>(dense_x), raw::data_or_null<T>(dense_weight), raw::data<T>(statistics.mean),
            raw::data<T>(statistics.variance), raw::data_or_null<T>(dx), dweight, dweight + width});
      }
    });
  });
  if (sums.shape()[0] > 1) sums = fold(Reduce::sum, sums, {sums.shape(), 1}, {2, width});
  return {wants_x ? order.out(dx) : dx, raw::view(sums, {width}, {1}), raw::view(sums, {width}, {1}, width)};
}

}  // namespace reel::kernels
