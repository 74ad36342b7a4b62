// The batch is cut into blocks of rows, by its shape alone. A thread takes a block through all the steps, so threads
// meet only at the end, and what the forward pass leaves for the gradient is still in that core's cache.
// A block's rows are sorted, longest first, so those that are still running at a step are the first few. Its "cells",
// one for each row at each step of that row, are packed step by step, and no work is spent on padding.

#include "reel/tensor/kernels/recurrent.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "reel/tensor/create.hpp"
#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/kernels/matmul.hpp"
#include "reel/tensor/kernels/reduce.hpp"
#include "reel/tensor/runtime/parallel.hpp"
#include "reel/tensor/runtime/settings.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::kernels {
namespace {

template <class T>
using Pooled = std::vector<T, pool::Allocator<T>>;

/// The products that do not wait for the step before take about this many cells at once.
constexpr int64_t cells_of_a_run = 384;

struct SequenceRow {
  int64_t index, length;
};

/// The sizes of a pass, and how its rows are shared out.
struct PassPlan {
  PassPlan(Pass what, const PassInputs& inputs, const Tensor& lengths)
      : pass(what),
        features(inputs.x.shape()[2]),
        width(inputs.weight_hh.shape()[1]),
        gates(inputs.weight_hh.shape()[0]),
        cached(gates * width * static_cast<int64_t>(size_of(inputs.x.dtype())) <= int64_t{640} << 10),
        ragged(lengths.defined()),
        rows(inputs.x.shape()[1 - pass.time_axis]) {
    const auto batch = static_cast<int64_t>(rows.size());
    for (int64_t n = 0; n < batch; ++n) {
      rows[n] = {n, ragged ? raw::data<int64_t>(lengths)[n * lengths.strides()[0]] : inputs.x.shape()[pass.time_axis]};
      cells += rows[n].length;
    }
    if (ragged) {
      std::ranges::sort(rows, {}, [](SequenceRow row) { return std::pair(-row.length, row.index); });
    }
    // Each block reads all the weights at each step, and sums a gradient of its own for them. Where they do not stay
    // in a core's cache, a block needs more rows to pay for that. A lone block's products are shared between threads.
    const int64_t most = std::max(batch / (cached ? 16 : 64), std::min<int64_t>(batch / (cached ? 4 : 16), 2));
    const int64_t worth = std::min(most, cells / 64);
    blocks = static_cast<int64_t>(std::bit_floor<std::uint64_t>(std::clamp<int64_t>(worth, 1, 8)));
  }

  int64_t cost() const { return cells * gates * (features + width + 32) / 8; }
  /// The steps of a narrow row run on one core, and to fetch their inputs from a second costs up to 30% more.
  bool suits_one_core() const { return rows.size() == 1 && features <= width && width <= 128; }

  Pass pass;
  int64_t features, width, gates;
  bool cached;  ///< W_hh stays in one core's cache.
  bool ragged;
  Pooled<SequenceRow> rows;
  int64_t cells = 0;
  int64_t blocks;
};

/// A matrix whose rows are contiguous.
template <class T>
struct CellRows {
  CellRows(Tensor matrix)
      : tensor(std::move(matrix)), data(raw::data_or_null<T>(tensor)), stride(data ? tensor.strides()[0] : 0) {}
  CellRows(int64_t rows, int64_t columns) : CellRows(raw::allocate({rows, columns}, dtype_of<T>)) {}

  T* operator[](int64_t row) const { return data + row * stride; }
  Matrix<T> from(int64_t row) const { return {(*this)[row], stride, 1}; }
  Matrix<T> transposed() const { return {data, 1, stride}; }

  Tensor tensor;
  T* data;
  int64_t stride;
};

/// Long rows start an odd number of cache lines apart, so that a walk down the columns meets all the sets of a cache.
template <class T>
Tensor allocate_staggered(int64_t rows, int64_t columns) {
  constexpr int64_t line = 64 / sizeof(T);
  const int64_t stride = columns < 4 * line ? columns : ((columns + line - 1) / line | 1) * line;
  return strided::narrow(raw::allocate({rows, stride}, dtype_of<T>), 1, 0, columns);
}

/// Some rows of the batch, and where their cells are.
class RowBlock {
 public:
  RowBlock(const PassPlan& plan, int64_t block) : pass_(plan.pass) {
    // Rows of unequal lengths are dealt out in turn, which evens the blocks' work.
    const auto batch = static_cast<int64_t>(plan.rows.size());
    for (int64_t i = 0; i < batch; ++i) {
      const int64_t owner = plan.ragged ? i % plan.blocks : i * plan.blocks / batch;
      if (owner < block) first_cell_ += plan.rows[i].length;
      if (owner == block) rows_.push_back(plan.rows[i]);
    }
    starts_.reserve(steps() + 1);
    starts_.push_back(0);
    for (int64_t step = 0, running = rows(); step < steps(); ++step) {
      while (rows_[running - 1].length <= step) --running;
      starts_.push_back(starts_.back() + running);
    }
    run_steps_ = std::clamp<int64_t>(cells_of_a_run / rows(), 1, steps());
  }

  int64_t rows() const { return static_cast<int64_t>(rows_.size()); }
  int64_t steps() const { return rows_[0].length; }
  /// The block's place among the cells of all the blocks.
  int64_t first_cell() const { return first_cell_; }
  /// How many of its cells lie in the steps from `begin` up to `end`.
  int64_t cells(int64_t begin, int64_t end) const { return starts_[end] - starts_[begin]; }
  /// The steps go in runs of this many.
  int64_t run_steps() const { return run_steps_; }

  /// Copies those steps of a sequence to packed rows, or zeros if it is absent.
  template <class T>
  void gather(T* packed, const Tensor& sequence, int64_t begin, int64_t end, int64_t width) const {
    if (!sequence.defined()) return void(std::fill_n(packed, cells(begin, end) * width, T{}));
    const int64_t stride = sequence.strides().back();
    for_each_cell<T>(sequence, begin, end, [&](const T* own) {
      if (stride == 1) std::copy_n(own, width, packed);
      for (int64_t i = 0; stride != 1 && i < width; ++i) packed[i] = own[i * stride];
      packed += width;
    });
  }
  /// The reverse, for a contiguous sequence.
  template <class T>
  void scatter(const T* packed, const Tensor& sequence, int64_t begin, int64_t end) const {
    const int64_t width = sequence.shape().back();
    for_each_cell<T>(sequence, begin, end,
                     [&](T* own) { std::copy_n(std::exchange(packed, packed + width), width, own); });
  }

  // A state [N, H] is like a sequence of one step, in which every row runs.

  template <class T>
  CellRows<T> gather_state(const Tensor& state, int64_t width) const {
    const CellRows<T> packed(rows(), width);
    gather(packed.data, state.defined() ? strided::reshape(state, state.shape().without(0)) : state, 0, 1, width);
    return packed;
  }
  template <class T>
  void scatter_state(const CellRows<T>& packed, const Tensor& state) const {
    if (state.defined()) scatter(packed.data, strided::reshape(state, state.shape().without(0)), 0, 1);
  }

 private:
  template <class T, class Visit>
  void for_each_cell(const Tensor& sequence, int64_t begin, int64_t end, const Visit& visit) const {
    T* const first = raw::data<T>(sequence);
    const int64_t time_stride = sequence.rank() == 2 ? 0 : sequence.strides()[pass_.time_axis];
    const int64_t row_stride = sequence.strides()[sequence.rank() == 2 ? 0 : 1 - pass_.time_axis];
    for (int64_t step = begin; step < end; ++step) {
      for (const SequenceRow row : std::span(rows_).first(cells(step, step + 1))) {
        visit(first + (pass_.reverse ? row.length - 1 - step : step) * time_stride + row.index * row_stride);
      }
    }
  }

  Pass pass_;
  Pooled<SequenceRow> rows_;
  Pooled<int64_t> starts_;  ///< The first cell of each step, and then the count of all.
  int64_t first_cell_ = 0;
  int64_t run_steps_;
};

template <class T>
Matrix<T> weight_matrix(const Tensor& weight) {
  return {raw::data<T>(weight), weight.strides()[0], weight.strides()[1]};
}

/// Wᵀ. Products of several rows would transpose it again at each step, so unless there are few, it is copied once.
/// Even a single row gains by the copy if it is narrow: 2.2 times at a width of 20, and 1.1 times at 128.
template <class T>
Tensor transposed_for_steps(const Tensor& weight, const PassPlan& plan) {
  Tensor view = strided::transpose(weight, 0, 1);
  const std::size_t few_rows = plan.width <= 128 ? 0 : plan.cached ? 1 : 8;
  if (plan.cells < 16 || plan.rows.size() <= few_rows || plan.rows[0].length == 1) return view;
  Tensor own = allocate_staggered<T>(view.shape()[0], view.shape()[1]);
  copy(own, view);
  return own;
}

template <class T>
void run_blocks(const PassPlan& plan, int64_t first, int64_t last, const PassInputs& in, const PassOutputs& out,
                const PassTrail* trail) {
  const int64_t features = plan.features, width = plan.width, gates = plan.gates;
  const Tensor w_ih = transposed_for_steps<T>(in.weight_ih, plan), w_hh = transposed_for_steps<T>(in.weight_hh, plan);
  const Tensor b_ih = contiguous(in.bias_ih), b_hh = contiguous(in.bias_hh);

  for (int64_t index = first; index < last; ++index) {
    const RowBlock block(plan, index);
    const int64_t most = block.cells(0, block.run_steps());
    const CellRows<T> x(most, features), from_state(block.rows(), gates);
    const CellRows<T> from_input = trail != nullptr ? trail->gates : CellRows<T>(most, gates);
    const CellRows<T> kept = trail != nullptr ? trail->kept : Tensor{};
    const CellRows<T> h = block.gather_state<T>(in.h, width), c = block.gather_state<T>(in.c, width);

    for (int64_t begin = 0; begin < block.steps(); begin += block.run_steps()) {
      const int64_t end = std::min(begin + block.run_steps(), block.steps());
      int64_t cell = trail != nullptr ? block.first_cell() + block.cells(0, begin) : 0;
      block.gather(x.data, in.x, begin, end, features);
      launch(in_precision<T>({block.cells(begin, end), gates, features, x.from(0), weight_matrix<T>(w_ih),
                              from_input[cell], gates, raw::data_or_null<T>(b_ih)}));
      for (int64_t step = begin; step < end; ++step) {
        const int64_t rows = block.cells(step, step + 1);
        launch(in_precision<T>({rows, gates, width, h.from(0), weight_matrix<T>(w_hh), from_state.data, gates,
                                raw::data_or_null<T>(b_hh)}));
        launch(CellStep<T>{plan.pass.cell, rows, width, from_input[cell], from_state.data, h.data, c.data, kept[cell],
                           kept.stride});
        block.scatter(h.data, out.y, step, step + 1);
        cell += rows;
      }
    }
    block.scatter_state(h, out.h);
    block.scatter_state(c, out.c);
  }
}

/// Each block has its own part of the weights' and biases' gradients in `d`, along a first axis.
template <class T>
void run_block_backward(const PassPlan& plan, int64_t index, const PassInputs& in, const PassTrail& trail,
                        const PassOutputs& g, const PassInputs& d) {
  const int64_t features = plan.features, width = plan.width, gates = plan.gates;
  const bool gru = plan.pass.cell == Cell::gru;
  const RowBlock block(plan, index);
  const int64_t most = block.cells(0, block.run_steps());
  const CellRows<T> values = trail.gates, kept = trail.kept, x(most, features), dy(block.rows(), width);
  const CellRows<T> d_from_input = allocate_staggered<T>(most, gates);
  const CellRows<T> d_from_state = gru ? allocate_staggered<T>(most, gates) : d_from_input;
  const CellRows<T> dh = block.gather_state<T>(g.h, width), dc = block.gather_state<T>(g.c, width);

  for (int64_t end = block.steps(); end > 0; end -= block.run_steps()) {
    const int64_t begin = std::max<int64_t>(end - block.run_steps(), 0);
    const int64_t cells = block.cells(begin, end), first = block.first_cell() + block.cells(0, begin);
    for (int64_t step = end - 1; step >= begin; --step) {
      const int64_t rows = block.cells(step, step + 1), cell = block.cells(begin, step);
      block.gather(dy.data, g.y, step, step + 1, width);
      launch(CellStepGradient<T>{plan.pass.cell, rows, width, values[first + cell], kept[first + cell], kept.stride,
                                 dy.data, dh.data, dc.data, d_from_input[cell], d_from_state[cell],
                                 d_from_input.stride});
      if (step == 0 && !d.h.defined()) break;
      Product<T> through_w_hh{rows,    width, gates, d_from_state.from(cell), weight_matrix<T>(in.weight_hh),
                              dh.data, width};
      through_w_hh.accumulate = gru;
      launch(in_precision(through_w_hh));
    }

    // The block's part of `total` gains a b, which is [m, n].
    const auto add_product = [&](const Tensor& total, int64_t m, int64_t n, Matrix<T> a, Matrix<T> b) {
      if (!total.defined()) return;
      Product<T> product{m, n, cells, a, b, raw::data<T>(total) + index * m * n, n};
      product.accumulate = end < block.steps();
      launch(in_precision(product));
    };
    const T one = 1;
    if (d.weight_ih.defined()) block.gather(x.data, in.x, begin, end, features);
    add_product(d.weight_ih, gates, features, d_from_input.transposed(), x.from(0));
    add_product(d.weight_hh, gates, width, d_from_state.transposed(), kept.from(first));
    add_product(d.bias_ih, 1, gates, {&one, 0, 0}, d_from_input.from(0));
    add_product(d.bias_hh, 1, gates, {&one, 0, 0}, d_from_state.from(0));
    if (d.x.defined()) {
      launch(in_precision<T>(
          {cells, features, gates, d_from_input.from(0), weight_matrix<T>(in.weight_ih), x.data, features}));
      block.scatter(x.data, d.x, begin, end);
    }
  }
  block.scatter_state(dh, d.h);
  block.scatter_state(dc, d.c);
}

/// The blocks write only the cells that run.
Tensor allocate_sequence(const PassPlan& plan, const Shape& shape, DType dtype) {
  return plan.ragged ? zeros(shape, dtype) : raw::allocate(shape, dtype);
}

}  // namespace

PassOutputs recurrent_pass(Pass pass, const PassInputs& inputs, const Tensor& lengths, PassTrail* trail) {
  const PassPlan plan(pass, inputs, lengths);
  const DType dtype = inputs.x.dtype();
  const Shape state{1, plan.rows.size(), plan.width};
  const PassOutputs outputs{allocate_sequence(plan, inputs.x.shape().with(2, plan.width), dtype),
                            raw::allocate(state, dtype),
                            pass.cell == Cell::lstm ? raw::allocate(state, dtype) : Tensor{}};
  if (plan.cells == 0) return outputs;
  dispatch_floating(dtype, [&]<class T>(T) {
    if (trail != nullptr) {
      *trail = {raw::allocate({plan.cells, plan.gates}, dtype),
                allocate_staggered<T>(plan.cells, std::min(plan.gates, 2 * plan.width))};
    }
    const auto run = [&](int64_t first, int64_t last) { run_blocks<T>(plan, first, last, inputs, outputs, trail); };
    if (!plan.suits_one_core()) return parallel_for(plan.blocks, plan.cost(), run);
    const SingleThreaded alone;  // for the products too
    run(0, 1);
  });
  return outputs;
}

PassInputs recurrent_pass_gradients(Pass pass, const PassInputs& inputs, const Tensor& lengths, const PassTrail& trail,
                                    const PassOutputs& g, bool for_x, bool for_weights) {
  const PassPlan plan(pass, inputs, lengths);
  const DType dtype = inputs.x.dtype();
  const auto like = [&](const Tensor& state) { return state.defined() ? raw::allocate(state.shape(), dtype) : state; };
  const auto parts = [&](const Tensor& weight) {
    if (!for_weights || !weight.defined()) return Tensor{};
    return raw::allocate(weight.shape().inserted(0, plan.cells == 0 ? 0 : plan.blocks), dtype);
  };
  const bool equal_biases = pass.cell != Cell::gru && inputs.bias_ih.defined() && inputs.bias_hh.defined();
  PassInputs d{for_x ? allocate_sequence(plan, inputs.x.shape(), dtype) : Tensor{},
               like(inputs.h),
               like(inputs.c),
               parts(inputs.weight_ih),
               parts(inputs.weight_hh),
               parts(inputs.bias_ih),
               parts(equal_biases ? Tensor{} : inputs.bias_hh)};
  dispatch_floating(dtype, [&]<class T>(T) {
    parallel_for(plan.cells == 0 ? 0 : plan.blocks, 2 * plan.cost(), [&](int64_t first, int64_t last) {
      for (int64_t block = first; block < last; ++block) run_block_backward<T>(plan, block, inputs, trail, g, d);
    });
  });
  for (Tensor* total : {&d.weight_ih, &d.weight_hh, &d.bias_ih, &d.bias_hh}) {
    if (!total->defined()) continue;
    const Shape shape = total->shape().without(0);
    *total =
        total->size(0) == 1 ? strided::reshape(*total, shape) : fold(Reduce::sum, *total, {total->shape(), 1}, shape);
  }
  if (equal_biases && for_weights) d.bias_hh = clone(d.bias_ih);
  return d;
}

}  // namespace reel::kernels
