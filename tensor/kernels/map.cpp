#include "reel/tensor/kernels/map.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/kernels/walk.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::kernels {
namespace {

using MapOperands = std::span<const Tensor* const>;
using MapWalk = Walk<4>;  // The result, then up to three operands

/// traits_of as an array, which spares a small op a jump.
constexpr auto all_traits = [] {
  std::array<Traits, 256> all{};
  for (std::size_t fn = 0; fn < all.size(); ++fn) all[fn] = traits_of(static_cast<Fn>(fn));
  return all;
}();

/// The dtype that the function computes in.
DType dtype_of_operands(MapOperands in) { return in.back()->dtype(); }

/// The result and the operands as plain data, so that a worker need not reach into the tensors.
struct Arrays {
  /// With fewer than three operands the last is repeated.
  Arrays(const Function& applied, const Tensor& out, const Tensor& a, const Tensor& b, const Tensor& c)
      : function(applied),
        dtype(c.dtype()),
        out_dtype(out.dtype()),
        first_dtype(a.dtype()),
        data{raw::data(out), raw::data(a), raw::data(b), raw::data(c)} {}

  void map_block(const MapWalk::Axis& rows, const MapWalk::Axis& columns, const MapWalk::Offsets& at) const {
    const auto element = [&](int i, DType type) { return data[i] + at[i] * static_cast<int64_t>(size_of(type)); };
    if (dtype == DType::boolean) {
      const auto bytes = [&](int i) {
        return MapBools::Rows{reinterpret_cast<std::uint8_t*>(data[i]) + at[i], rows.strides[i], columns.strides[i]};
      };
      return launch(MapBools{function.fn, rows.size, columns.size, bytes(0), bytes(1), bytes(2)});
    }
    dispatch_numeric(dtype, [&]<class T>(T) {
      const auto in = [&](int i, DType type) {
        return typename Map<T>::Operand{element(i, type), rows.strides[i], columns.strides[i]};
      };
      launch(Map<T>{function,
                    rows.size,
                    columns.size,
                    element(0, out_dtype),
                    rows.strides[0],
                    {in(1, first_dtype), in(2, dtype), in(3, dtype)}});
    });
  }

  Function function;
  DType dtype, out_dtype, first_dtype;
  std::array<std::byte*, 4> data;
};

const Tensor& operand(MapOperands in, std::size_t i) { return *in[std::min(i, in.size() - 1)]; }

/// The common case: the result is contiguous, and each operand is laid out like it or is one number.
[[gnu::flatten]] bool map_flat(const Function& function, int64_t cost, const Tensor& out, const Tensor& a,
                               const Tensor& b, const Tensor& c) {
  const int64_t count = out.numel();
  const auto fits = [&](const Tensor& x) { return x.numel() == 1 || (x.numel() == count && x.is_contiguous()); };
  if (!fits(a) || !fits(b) || !fits(c)) return false;
  const auto step = [](const Tensor& x) -> int64_t { return x.numel() == 1 ? 0 : 1; };
  if (cost < 2 * cost_per_thread) {
    Arrays(function, out, a, b, c).map_block({}, {count, {1, step(a), step(b), step(c)}}, {});
    return true;
  }
  constexpr int64_t unit = 16;
  const Arrays arrays(function, out, a, b, c);
  const MapWalk::Offsets steps{1, step(a), step(b), step(c)};
  parallel_for((count + unit - 1) / unit, cost, [=](int64_t first, int64_t last) {
    const int64_t begin = first * unit;
    arrays.map_block({}, {std::min(count, last * unit) - begin, steps},
                     {begin, begin * steps[1], begin * steps[2], begin * steps[3]});
  });
  return true;
}

/// Walks in the order in which `out` lies in memory. An operand that is not contiguous along that is copied first.
void map_strided(const Function& function, int64_t cost, const Tensor& out, MapOperands in) {
  const Shape& shape = out.shape();
  const Axes order = strided::memory_order(out);
  std::array<Tensor, 3> copies;
  std::array<const Tensor*, 3> sources{};
  std::array<Shape, 3> strides;
  for (std::size_t i = 0; i < in.size(); ++i) {
    sources[i] = in[i];
    strides[i] = strided::expanded_strides(*in[i], shape);
    if (strides[i][order.back()] <= 1) continue;
    Shape distinct = shape;
    for (int axis = 0; axis < shape.rank(); ++axis) distinct[axis] = strides[i][axis] == 0 ? 1 : shape[axis];
    copies[i] = strided::allocate_in_order(distinct, order, in[i]->dtype());
    copy(copies[i], raw::view(*in[i], distinct, strides[i]));
    sources[i] = &copies[i];
    strides[i] = strided::expanded_strides(copies[i], shape);
  }
  MapWalk walk;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    const int64_t axis = order[i];
    walk.add_outer(shape[axis], {out.strides()[axis], strides[0][axis], strides[1][axis], strides[2][axis]});
  }
  const MapOperands read(sources.data(), in.size());
  const Arrays arrays(function, out, operand(read, 0), operand(read, 1), operand(read, 2));
  walk.for_each_block(
      2, cost, [arrays](const MapWalk& block, const auto& at) { arrays.map_block(block.axes[1], block.axes[0], at); });
}

[[gnu::always_inline]] inline void map_into(const Function& function, Traits traits, const Tensor& out,
                                            MapOperands in) {
  const int64_t cost = out.numel() * traits.cost;
  if (cost == 0 || (out.is_contiguous() && map_flat(function, cost, out, *in[0], operand(in, 1), *in.back()))) return;
  map_strided(function, cost, out, in);
}

/// Of the operands' joint shape, and laid out in memory as the first one that has that shape is.
[[gnu::noinline]] Tensor allocate_result(DType dtype, MapOperands in) {
  Shape shape = in[0]->shape();
  for (const Tensor* operand : in.subspan(1)) shape = broadcast_shapes("map", shape, operand->shape());
  for (const Tensor* operand : in) {
    if (operand->is_contiguous() && operand->numel() > 1 && operand->shape() == shape) break;
    if (operand->is_contiguous() || operand->shape() != shape || raw::repeats_elements(*operand)) continue;
    return strided::allocate_in_order(shape, strided::memory_order(*operand), dtype);
  }
  return raw::allocate(shape, dtype);
}

Tensor map_operands(const Function& function, MapOperands in, bool may_overwrite_first);

/// The vector loops know no bytes, so bool and uint8 go through int64.
Tensor map_widened(const Function& function, MapOperands in) {
  std::array<Tensor, 3> wide;
  for (std::size_t i = 0; i < in.size(); ++i) {
    wide[i] = function.fn == Fn::where && i == 0 ? *in[i] : convert(*in[i], DType::i64);
  }
  const std::array<const Tensor*, 3> pointers{wide.data(), &wide[1], &wide[2]};
  const Tensor result = map_operands(function, {pointers.data(), in.size()}, false);
  return result.dtype() == DType::boolean ? result : convert(result, dtype_of_operands(in));
}

Tensor map_operands(const Function& function, MapOperands in, bool may_overwrite_first) {
  const Traits traits = all_traits[static_cast<std::size_t>(function.fn)];
  if (dtype_of_operands(in) < DType::i64 && !traits.bools) return map_widened(function, in);
  const DType dtype = traits.compares ? DType::boolean : dtype_of_operands(in);
  const Tensor& first = *in[0];
  bool like_first = first.is_contiguous();
  for (const Tensor* operand : in.subspan(1)) {
    like_first = like_first && (operand->shape() == first.shape() || broadcasts_to(operand->shape(), first.shape()));
  }
  Tensor result = !like_first                                    ? allocate_result(dtype, in)
                  : may_overwrite_first && raw::can_reuse(first) ? first.detach()
                                                                 : raw::allocate_like(first, dtype);
  map_into(function, traits, result, in);
  return result;
}

}  // namespace

Tensor map(const Function& function, const Tensor& a) { return map_operands(function, std::array{&a}, false); }

Tensor map(const Function& function, const Tensor& a, const Tensor& b) {
  return map_operands(function, std::array{&a, &b}, false);
}

Tensor map(const Function& function, const Tensor& a, const Tensor& b, const Tensor& c) {
  return map_operands(function, std::array{&a, &b, &c}, false);
}

Tensor map_over(const Function& function, const Tensor& a) { return map_operands(function, std::array{&a}, true); }

Tensor map_over(const Function& function, const Tensor& a, const Tensor& b) {
  return map_operands(function, std::array{&a, &b}, true);
}

void add_to(const Tensor& total, const Tensor& term) {
  static constexpr Function add{Fn::add};
  const bool has_rows = total.is_contiguous() || (total.shape().back() > 1 && total.strides().back() == 1);
  if (!has_rows) return copy(total, map(add, total, term));  // The vector loops write neighbouring elements.
  map_into(add, traits_of(Fn::add), total, std::array{&total, &term});
}

}  // namespace reel::kernels
