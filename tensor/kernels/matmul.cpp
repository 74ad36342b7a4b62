#include "reel/tensor/kernels/matmul.hpp"

#include <algorithm>

#include "reel/tensor/create.hpp"
#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/simd/product_jobs.hpp"
#include "reel/tensor/kernels/walk.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::kernels {
namespace {

template <class T>
Matrix<T> first_matrix(const Tensor& x, bool is_transposed) {
  const Matrix<T> matrix{raw::data<T>(x), x.strides()[x.rank() - 2], x.strides().back()};
  return is_transposed ? transposed(matrix) : matrix;
}

/// A column of results would fill one lane of each vector, so it is computed as a row: (a b)ᵀ = bᵀ aᵀ.
template <class T>
bool turn_column(Product<T>& job) {
  if (job.n > 1 || job.m == 1 || job.column_bias != nullptr) return false;
  job = {1, job.m, job.k, transposed(job.b), transposed(job.a), job.c, job.m};
  return true;
}

/// c [..., m, n] = a [..., m, k] times the transpose of b [..., n, k]. All have one rank, and c is contiguous.
template <class T>
void multiply_stacks(const Tensor& c, const Tensor& a, const Tensor& b) {
  const int64_t m = c.size(-2), n = c.size(-1), k = a.size(-1);
  Product<T> first{m, n, k, first_matrix<T>(a, false), first_matrix<T>(b, true), raw::data<T>(c), n};
  const bool turned = turn_column(first);
  first = in_precision(first);
  const int64_t count = c.numel() / (m * n);
  if (count == 1) return launch(first);
  Walk<3> walk;
  for (int axis = c.rank() - 3; axis >= 0; --axis) {
    const auto step = [axis](const Tensor& x) { return x.shape()[axis] == 1 ? 0 : x.strides()[axis]; };
    walk.add_outer(c.shape()[axis], {step(turned ? b : a), step(turned ? a : b), step(c)});
  }
  const auto span = [](Matrix<T> x, int64_t rows, int64_t columns) {
    return (rows - 1) * x.row_stride + (columns - 1) * x.column_stride + 1;
  };
  const int64_t a_span = span(first.a, first.m, k);
  const int64_t b_span = span(first.b, k, first.n);
  // In cycles, for each product: a lane of the transpositions and the arithmetic, or a tile of its own.
  const int64_t lanes = lanes_in_use(c.dtype());
  const int64_t in_lanes = (4 * (a_span + b_span + m * n) + m * n * k) / lanes;
  const int64_t alone = 120 + first.m * k * ((first.n + lanes - 1) / lanes) / 2;
  const bool tiny = 2 * walk.axes[0].size >= lanes && in_lanes < alone;

  const int64_t cost = count * (tiny ? 4 * in_lanes : 4 * alone + (a_span + b_span + m * n) / 2);
  const bool share_each = count < 4 && !tiny;  // Threads share out the batch if it is long, and otherwise each product.
  parallel_for(count, share_each ? 0 : cost, [&](int64_t begin, int64_t end) {
    while (begin < end) {
      const auto [length, steps] = walk.axes[0];
      Products<T> run{first, share_each ? 1 : std::min(end - begin, length - begin % length), steps[0], steps[1],
                      m * n};
      int64_t position = std::exchange(begin, begin + run.count);
      for (int axis = 0; axis < walk.rank; position /= walk.axes[axis++].size) {
        const auto [size, strides] = walk.axes[axis];
        run.first.a.data += position % size * strides[0];
        run.first.b.data += position % size * strides[1];
        run.first.c += position % size * strides[2];
      }
      if (tiny) {
        launch(TinyProducts<T>{run, a_span, b_span});
      } else {
        share_each ? launch(run.first) : launch(run);
      }
    }
  });
}

/// [..., rows, k] with `rank` axes.
Tensor with_k_last(const Tensor& x, int rank, bool swaps) {
  Shape shape = x.shape();
  while (shape.rank() < rank) shape = shape.inserted(0, 1);
  const Tensor whole = strided::expand(x, shape);
  return swaps ? strided::transpose(whole, rank - 2, rank - 1) : whole;
}

/// x [..., rows, k] as [kept..., joined * rows, summed * k]. It is a view if it can be.
Tensor regrouped(const Tensor& x, const Axes& kept, const Axes& joined, const Axes& summed) {
  const Axes rows = join(joined, {x.rank() - 2});
  const Axes terms = join(summed, {x.rank() - 1});
  const auto sizes = [&](const Axes& axes) { return strided::reordered(x.shape(), axes); };
  return strided::reshape(strided::permute(x, join(join(kept, rows), terms)),
                          join(sizes(kept), {sizes(rows).numel(), sizes(terms).numel()}));
}

/// Makes the products few and large. An axis that the result lacks joins k, so that the sum over it is part of the
/// product. One that only a has joins its rows if they are few or it costs no copy, and likewise for b.
Tensor multiply_regrouped(const Tensor& a, const Tensor& b, const Shape& shape) {
  const int rank = shape.rank();
  const bool few_rows = a.size(-2) < 32 && b.size(-2) * b.size(-1) >= 256;
  const bool few_columns = b.size(-2) < 32 && a.size(-2) * a.size(-1) >= 256;
  Axes kept, rows, columns, summed;
  for (int axis = 0; axis < rank - 2; ++axis) {
    const bool in_a = a.shape()[axis] > 1, in_b = b.shape()[axis] > 1;
    const bool adjoins = a.is_contiguous() && b.shape().slice(axis, rank - 2).numel() == 1;
    Axes& role = shape[axis] == 1                 ? summed
                 : !in_b && (few_rows || adjoins) ? rows
                 : !in_a && few_columns           ? columns
                                                  : kept;
    role.push_back(axis);
  }
  const Tensor left = regrouped(a, kept, join(columns, rows), summed);
  const Tensor right = regrouped(b, kept, join(rows, columns), summed);
  const Tensor c = raw::allocate(join(strided::reordered(shape, kept), {left.size(-2), right.size(-2)}), a.dtype());
  dispatch_floating(c.dtype(), [&]<class T>(T) { multiply_stacks<T>(c, left, right); });
  const Axes order = join(join(join(summed, kept), join(rows, {rank - 2})), join(columns, {rank - 1}));
  return contiguous(strided::permute(strided::reshape(c, strided::reordered(shape, order)), strided::inverse(order)));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed, const Tensor& bias) {
  const int64_t m = a.shape()[a.rank() - (transposed.a ? 1 : 2)];
  const int64_t k = a.shape()[a.rank() - (transposed.a ? 2 : 1)];
  const int64_t n = b.shape()[b.rank() - (transposed.b ? 2 : 1)];
  const bool matrices = a.rank() == 2 && b.rank() == 2;
  if (!matrices && (b.rank() > 2 || transposed.a || (!bias.defined() && !a.is_contiguous()))) {
    return summed_matmul(a, b, transposed, broadcast_shapes("matmul", batch_of(a), batch_of(b)));
  }
  Tensor c = raw::allocate(matrices ? Shape{m, n} : a.shape().with(a.rank() - 1, n), a.dtype());
  if (c.numel() == 0 || k == 0) {
    copy(c, bias.defined() ? bias : scalar(0, a.dtype()));
    return c;
  }
  const int64_t rows = matrices ? m : c.numel() / n;
  const Tensor tall = matrices ? Tensor{} : strided::reshape(a, {rows, k});
  const Tensor bias_copy = bias.defined() && !bias.is_contiguous() ? clone(bias) : Tensor{};
  dispatch_floating(a.dtype(), [&]<class T>(T) {
    Product<T> job{rows,
                   n,
                   k,
                   first_matrix<T>(matrices ? a : tall, transposed.a),
                   first_matrix<T>(b, transposed.b),
                   raw::data<T>(c),
                   n,
                   raw::data_or_null<T>(bias_copy.defined() ? bias_copy : bias)};
    turn_column(job);
    launch(in_precision(job));
  });
  return c;
}

Tensor summed_matmul(const Tensor& a, const Tensor& b, Transposed transposed, const Shape& batch) {
  const int rank = std::max({a.rank(), b.rank(), batch.rank() + 2});
  const Tensor left = with_k_last(a, rank, transposed.a);
  const Tensor right = with_k_last(b, rank, !transposed.b);
  const Shape shape = join(batch, {left.size(-2), right.size(-2)});
  if (a.numel() == 0 || b.numel() == 0) return zeros(shape, a.dtype());
  Shape padded = shape;
  while (padded.rank() < rank) padded = padded.inserted(0, 1);
  return strided::reshape(multiply_regrouped(left, right, padded), shape);
}

}  // namespace reel::kernels
