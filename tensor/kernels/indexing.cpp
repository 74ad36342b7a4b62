#include "reel/tensor/kernels/indexing.hpp"

#include <algorithm>
#include <atomic>

#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/kernels/walk.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::kernels {
namespace {

/// Calls visit(outer, first, last) on blocks of [outer, inner] that cover it, for threads that must not share a column.
template <class Visit>
void for_each_column_block(const Around& around, int64_t cost, const Visit& visit) {
  if (around.outer == 1) {
    constexpr int64_t unit = 16;
    return parallel_for((around.inner + unit - 1) / unit, cost, [&](int64_t begin, int64_t end) {
      visit(0, begin * unit, std::min(around.inner, end * unit));
    });
  }
  parallel_for(around.outer, cost, [&](int64_t begin, int64_t end) {
    for (int64_t outer = begin; outer < end; ++outer) visit(outer, 0, around.inner);
  });
}

/// Zeroes those columns of a [length, inner].
template <class T>
void clear_columns(T* slab, const Around& around, int64_t first, int64_t last) {
  if (last - first == around.inner) return std::fill(slab, slab + around.length * around.inner, T{});
  for (int64_t i = 0; i < around.length; ++i) std::fill_n(slab + i * around.inner + first, last - first, T{});
}

}  // namespace

std::optional<int64_t> find_out_of_range(const Tensor& index, int64_t size, std::optional<int64_t> allowed) {
  const Tensor dense = contiguous(index);
  const auto values = dense.span<int64_t>();
  std::atomic<bool> suspect = false;
  parallel_for(dense.numel(), dense.numel(), [&suspect, values, size](int64_t begin, int64_t end) {
    std::uint64_t signs = 0;  // Baseline x86-64 cannot compare vectors of int64.
#pragma omp simd reduction(| : signs)
    for (int64_t i = begin; i < end; ++i) {
      const auto value = static_cast<std::uint64_t>(values[i]);
      signs |= value | (size - 1 - value);
    }
    if (static_cast<int64_t>(signs) < 0) suspect = true;
  });
  if (!suspect) return {};
  const auto found =
      std::ranges::find_if(values, [&](int64_t value) { return (value < 0 || value >= size) && value != allowed; });
  return found == values.end() ? std::nullopt : std::optional(found - values.begin());
}

Tensor index_select(const Tensor& x, int axis, const Tensor& index, const Shape& shape) {
  const Tensor source = contiguous(x);
  const Tensor dense_index = contiguous(index);
  Tensor result = raw::allocate(shape, x.dtype());
  if (result.numel() == 0) return result;
  const Around around(x.shape(), axis);
  const int64_t count = index.numel();
  dispatch(x.dtype(), [&]<class T>(T) {
    const int64_t* at = raw::data<int64_t>(dense_index);
    parallel_for(around.outer * count, result.numel() + 8 * around.outer * count, [&](int64_t begin, int64_t end) {
      const int64_t inner = around.inner;
      T* out = raw::data<T>(result) + begin * inner;
      for (int64_t outer = begin / count; outer * count < end; ++outer) {
        const T* in = raw::data<T>(source) + outer * around.length * inner;
        const int64_t last = std::min(count, end - outer * count);
        for (int64_t i = std::max<int64_t>(0, begin - outer * count); i < last; ++i) {
          out = inner == 1 ? std::copy_n(in + at[i], 1, out) : std::copy_n(in + at[i] * inner, inner, out);
        }
      }
    });
  });
  return result;
}

Tensor index_add(const Tensor& g, int axis, const Tensor& index, const Shape& shape, int64_t skipped) {
  const Tensor source = contiguous(g);
  const Tensor dense_index = contiguous(index);
  Tensor result = raw::allocate(shape, g.dtype());
  const Around around(shape, axis);
  const int64_t count = index.numel();
  dispatch_floating(g.dtype(), [&]<class T>(T) {
    const int64_t* at = raw::data<int64_t>(dense_index);
    for_each_column_block(around, 2 * g.numel() + result.numel(), [&](int64_t outer, int64_t first, int64_t last) {
      const int64_t inner = around.inner;
      T* slab = raw::data<T>(result) + outer * around.length * inner;
      const T* in = raw::data<T>(source) + outer * count * inner;
      clear_columns(slab, around, first, last);
      for (int64_t i = 0; i < count; ++i, in += inner) {
        if (at[i] == skipped) continue;
        T* out = slab + at[i] * inner;
        if (inner == 1) {
          *out += *in;
          continue;
        }
#pragma omp simd
        for (int64_t j = first; j < last; ++j) out[j] += in[j];
      }
    });
  });
  return result;
}

namespace {

/// Calls visit(position in the index, position in `whole`) for every element of the index, after prepare(...) for each
/// block of columns, which costs `preparing` in all.
template <class Prepare, class Visit>
void for_each_indexed(const Around& whole, const Tensor& index, int64_t preparing, const Prepare& prepare,
                      const Visit& visit) {
  if (whole.outer * whole.inner == 0) return;
  const Tensor dense_index = contiguous(index);
  const int64_t count = index.numel() / (whole.outer * whole.inner);
  for_each_column_block(whole, 8 * index.numel() + preparing, [&](int64_t outer, int64_t first, int64_t last) {
    const int64_t* at = raw::data<int64_t>(dense_index);
    const int64_t inner = whole.inner;
    const int64_t slab = outer * whole.length * inner;
    prepare(slab, first, last);
    if (inner == 1) {
#pragma GCC unroll 4
      for (int64_t i = outer * count, end = i + count; i < end; ++i) visit(i, slab + at[i]);
      return;
    }
    for (int64_t row = outer * count * inner, end = row + count * inner; row < end; row += inner) {
      for (int64_t j = first; j < last; ++j) visit(row + j, slab + at[row + j] * inner + j);
    }
  });
}

}  // namespace

Tensor gather(const Tensor& x, int axis, const Tensor& index) {
  const Tensor source = contiguous(x);
  Tensor result = raw::allocate(index.shape(), x.dtype());
  dispatch(x.dtype(), [&]<class T>(T) {
    for_each_indexed(
        Around(x.shape(), axis), index, 0, [](int64_t, int64_t, int64_t) {},
        [out = raw::data<T>(result), in = raw::data<T>(source)](int64_t i, int64_t from) { out[i] = in[from]; });
  });
  return result;
}

Tensor scatter_add(const Tensor& g, int axis, const Tensor& index, const Shape& shape) {
  const Tensor source = contiguous(g);
  Tensor result = raw::allocate(shape, g.dtype());
  const Around around(shape, axis);
  dispatch_floating(g.dtype(), [&]<class T>(T) {
    T* out = raw::data<T>(result);
    for_each_indexed(
        around, index, result.numel(),
        [&](int64_t slab, int64_t first, int64_t last) { clear_columns(out + slab, around, first, last); },
        [out, in = raw::data<T>(source)](int64_t i, int64_t to) { out[to] += in[i]; });
  });
  return result;
}

Tensor one_hot(const Tensor& labels, int64_t classes, DType dtype) {
  const Tensor dense = contiguous(labels);
  Tensor result = raw::allocate(join(labels.shape(), {classes}), dtype);
  dispatch_numeric(dtype, [&]<class T>(T) {
    T* out = raw::data<T>(result);
    parallel_for(labels.numel(), result.numel(), [&](int64_t begin, int64_t end) {
      std::fill(out + begin * classes, out + end * classes, T{});
      for (int64_t row = begin; row < end; ++row) out[row * classes + raw::data<int64_t>(dense)[row]] = 1;
    });
  });
  return result;
}

Tensor scaled_rows(const Tensor& bytes, std::span<const int64_t> rows, float divisor) {
  const int64_t count = std::ssize(rows);
  Tensor result = raw::allocate(bytes.shape().with(0, count), DType::f32);
  const int64_t width = Around(bytes.shape(), 0).inner;
  const auto row_at = [&](int64_t i) { return raw::data<std::uint8_t>(bytes) + rows[i] * width; };
  parallel_for(count, result.numel(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      // Shuffled rows come from main memory, and the processor cannot guess them.
      for (int64_t at = 0; i + 2 < end && at < std::min<int64_t>(width, 1024); at += 64)
        __builtin_prefetch(row_at(i + 2) + at);
      launch(ScaleBytes{raw::data<float>(result) + i * width, row_at(i), width, divisor});
    }
  });
  return result;
}

}  // namespace reel::kernels
