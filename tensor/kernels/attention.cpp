// A block of queries is turned once, so that its queries lie along the lanes. Keys and values are read where they lie,
// and every product fills its vectors however narrow the heads are.

#include "reel/tensor/kernels/attention.hpp"

#include <algorithm>

#include "reel/tensor/create.hpp"
#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/kernels/matmul.hpp"
#include "reel/tensor/kernels/simd/attention_jobs.hpp"
#include "reel/tensor/kernels/simd/product_jobs.hpp"
#include "reel/tensor/runtime/parallel.hpp"
#include "reel/tensor/splitmix.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::kernels {
namespace {

constexpr int64_t keys_in_block = 96;

/// A result that lies in memory as `model` does. Heads that were split from one tensor can then merge without a copy.
Tensor allocate_like_heads(const Tensor& model, int64_t width) {
  const Shape shape = model.shape().with(model.rank() - 1, width);
  const Axes order = strided::memory_order(model);
  return order.back() == model.rank() - 1 ? strided::allocate_in_order(shape, order, model.dtype())
                                          : raw::allocate(shape, model.dtype());
}

struct Heads {
  Heads(const Attention& given_options, const AttentionInputs& given)
      : options(given_options),
        inputs(given),
        batch(given.query.shape().slice(0, given.query.rank() - 2)),
        queries(given.query.size(-2)),
        keys(given.key.size(-2)),
        key_width(given.key.size(-1)),
        value_width(given.value.size(-1)),
        query_blocks((queries + queries_in_block - 1) / queries_in_block),
        key_blocks((keys + keys_in_block - 1) / keys_in_block),
        mask(given.mask.defined() ? as_numbers(given.mask) : Tensor{}) {}

  /// [..., L, S] in the query's dtype. What was expanded stays so.
  Tensor as_numbers(const Tensor& given) const {
    Shape distinct = given.shape();
    for (int axis = 0; axis < distinct.rank(); ++axis) distinct[axis] = given.strides()[axis] == 0 ? 1 : distinct[axis];
    const Tensor values = raw::view(given, distinct, given.strides());
    return strided::expand(is_floating(given.dtype()) ? values : convert(values, inputs.query.dtype()),
                           join(batch, {queries, keys}));
  }
  int64_t cost() const { return batch.numel() * queries * keys * (4 + (key_width + value_width) / 8); }

  const Attention& options;
  const AttentionInputs& inputs;
  Shape batch;
  int64_t queries, keys, key_width, value_width, query_blocks, key_blocks;
  Tensor mask;
};

/// One thread's block of queries. Its arrays have a column for each query.
template <class T>
class QueryBlock {
 public:
  QueryBlock(const Heads& heads, const Tensor& statistics)
      : heads_(heads), statistics_(raw::data<T>(statistics)), lanes_(lanes_in_use(dtype_of<T>)) {}

  T* new_array(int64_t rows) {
    return raw::data<T>(arrays_.emplace_back(raw::allocate({rows, queries_in_block}, dtype_of<T>)));
  }

  void turn_to(int64_t head, int64_t block) {
    head_ = head;
    first_ = block * queries_in_block;
    count_ = std::min(queries_in_block, heads_.queries - first_);
    columns_ = (count_ + lanes_ - 1) / lanes_ * lanes_;
    largest_ = statistics_ + (head * heads_.query_blocks + block) * 2 * queries_in_block;
    load(query_, heads_.inputs.query);
  }
  int64_t count() const { return count_; }
  int64_t keys_seen() const { return heads_.options.causal ? std::min(heads_.keys, first_ + count_) : heads_.keys; }
  T* reciprocals() const { return largest_ + queries_in_block; }

  /// Of this head, from a row on.
  Matrix<T> rows_of(const Tensor& x, int64_t row) const {
    Matrix<T> matrix = Stack<T>(x, heads_.batch).matrix(head_);
    matrix.data += row * matrix.row_stride;
    return matrix;
  }
  Matrix<T> own_rows(const Tensor& x) const { return rows_of(x, first_); }

  void load(T* array, const Tensor& x) const { turn(array, own_rows(x), x.shape().back()); }
  void store(const T* array, const Tensor& x) const {
    const Matrix<T> to = own_rows(x);
    launch(Copy<T>{{1, count_, x.shape().back()},
                   const_cast<T*>(to.data),
                   {0, to.row_stride, 1},
                   array,
                   {0, 1, queries_in_block}});
  }

  /// out [rows, queries] = a [rows, depth] in [depth, queries]
  void multiply(T* out, int64_t rows, int64_t depth, Matrix<T> a, const T* in, bool accumulate = false) const {
    launch_one({.m = rows,
                .n = columns_,
                .k = depth,
                .a = a,
                .b = {in, queries_in_block, 1},
                .c = out,
                .c_row_stride = queries_in_block,
                .accumulate = accumulate});
  }
  /// Adds in [keys, queries] times the block's rows of x to some keys' rows of `total`.
  void add_to_keys(const Tensor& total, int64_t key, int64_t keys, const T* in, const Tensor& x) const {
    const Matrix<T> to = rows_of(total, key);
    launch_one({.m = keys,
                .n = x.shape().back(),
                .k = count_,
                .a = {in, queries_in_block, 1},
                .b = own_rows(x),
                .c = const_cast<T*>(to.data),
                .c_row_stride = to.row_stride,
                .accumulate = true});
  }
  /// array *= factors, which has one row or as many.
  void scale(T* array, int64_t rows, const T* factors, bool one_row) const {
    const typename Map<T>::Operand by{factors, one_row ? 0 : queries_in_block, 1};
    launch(Map<T>{{Fn::mul}, rows, columns_, array, queries_in_block, {{array, queries_in_block, 1}, by, by}});
  }

  /// Of the block of keys from `key` on.
  Scores<T> scores(int64_t key) const {
    const auto [scale, causal, p, noise] = heads_.options;
    const int64_t keys = std::min(keys_in_block, keys_seen() - key);
    multiply(scores_, keys, heads_.key_width, rows_of(heads_.inputs.key, key), query_);
    if (mask_ != nullptr) {
      Matrix<T> mask = own_rows(heads_.mask);
      mask.data += key * mask.column_stride;
      turn(mask_, mask, keys);
    }
    if (noise_ != nullptr) {
      for (int64_t i = 0; i < count_; ++i) {
        const int64_t position = (head_ * heads_.queries + first_ + i) * heads_.keys + key;
        launch(Uniform<T>{drawn_ + i * keys, keys, stream_key(noise.seed), noise.counter + position});
      }
      turn(noise_, {drawn_, keys, 1}, keys);
    }
    return {.keys = keys,
            .queries = count_,
            .diagonal = causal ? first_ - key : keys,
            .values = scores_,
            .scale = static_cast<T>(scale),
            .mask = mask_,
            .mask_hides = mask_ != nullptr && heads_.inputs.mask.dtype() == DType::boolean,
            .noise = noise_,
            .dropout_p = static_cast<T>(p),
            .kept_scale = static_cast<T>(p < 1 ? 1 / (1 - p) : 0),
            .largest = largest_,
            .total = reciprocals()};
  }

 private:
  /// array [width, queries] = the transpose of `rows`, and zeros in the spare lanes.
  void turn(T* array, Matrix<T> rows, int64_t width) const {
    if (count_ < columns_) clear(array + columns_ - lanes_, width, queries_in_block, lanes_);
    launch(Copy<T>{
        {1, width, count_}, array, {0, queries_in_block, 1}, rows.data, {0, rows.column_stride, rows.row_stride}});
  }
  static void launch_one(Product<T> product) {
    product.only_outer_tiles = true;
    launch(Products<T>{in_precision(product), 1, 0, 0, 0});
  }

  const Heads& heads_;
  T* statistics_;
  int64_t lanes_;
  SmallVector<Tensor, 10> arrays_;
  T* query_ = new_array(heads_.key_width);
  T* scores_ = new_array(keys_in_block);
  T* mask_ = heads_.mask.defined() ? new_array(keys_in_block) : nullptr;
  T* noise_ = heads_.options.dropout_p > 0 ? new_array(keys_in_block) : nullptr;
  T* drawn_ = noise_ != nullptr ? new_array(keys_in_block) : nullptr;
  int64_t head_ = 0, first_ = 0, count_ = 0, columns_ = 0;
  T* largest_ = nullptr;
};

template <class T>
void attend(const Heads& heads, const Attended& result, int64_t first_task, int64_t last_task) {
  const int64_t width = heads.value_width;
  QueryBlock<T> block(heads, result.statistics);
  T* const output = block.new_array(width);
  T* const correction = block.new_array(1);
  for (int64_t task = first_task; task < last_task; ++task) {
    const int64_t i = task % heads.query_blocks;  // From both ends in turn, since later queries may see more keys
    block.turn_to(task / heads.query_blocks, i % 2 == 0 ? i / 2 : heads.query_blocks - 1 - i / 2);
    for (int64_t key = 0; key < block.keys_seen(); key += keys_in_block) {
      const Scores<T> scores = block.scores(key);
      launch(WeighScores<T>{scores, key == 0, key + scores.keys == block.keys_seen(), correction});
      if (key > 0) block.scale(output, width, correction, true);
      block.multiply(output, width, scores.keys, transposed(block.rows_of(heads.inputs.value, key)), scores.values,
                     key > 0);
    }
    block.scale(output, width, block.reciprocals(), true);
    block.store(output, result.output);
  }
}

/// A head's blocks of queries are dealt into `hands`, and so are its blocks of keys. In each round a task takes one
/// hand of each, so no two write to the same rows, and the order of each sum follows from the shapes alone.
struct Deal {
  int64_t hands, round;
};

template <class T>
void attend_backward(const Heads& heads, const Attended& attended, const Tensor& g, const std::array<Tensor, 3>& result,
                     Deal deal, int64_t first_task, int64_t last_task) {
  const auto& [dq, dk, dv] = result;
  const AttentionInputs& in = heads.inputs;
  QueryBlock<T> block(heads, attended.statistics);
  T* const own_g = block.new_array(heads.value_width);
  T* const own_y = block.new_array(heads.value_width);
  T* const own_dq = block.new_array(heads.key_width);
  T* const ds = block.new_array(keys_in_block);
  T* const mean = block.new_array(1);
  std::fill_n(mean, queries_in_block, T{});
  const int64_t step = deal.hands * keys_in_block;
  for (int64_t task = first_task; task < last_task; ++task) {
    const int64_t hand = task % deal.hands;
    const int64_t first_key = (hand + deal.round) % deal.hands * keys_in_block;
    for (int64_t index = hand; index < heads.query_blocks; index += deal.hands) {
      block.turn_to(task / deal.hands, index);
      for (int64_t key = first_key; deal.round == 0 && index == hand && key < heads.keys; key += step) {
        for (const Tensor* total : {&dk, &dv}) {
          const Matrix<T> rows = block.rows_of(*total, key);
          clear(const_cast<T*>(rows.data), std::min(keys_in_block, heads.keys - key), rows.row_stride,
                total->shape().back());
        }
      }
      block.load(own_g, g);
      block.load(own_y, attended.output);
      block.scale(own_y, heads.value_width, own_g, false);
      launch(Fold<T>{Reduce::sum, mean, own_y, 1, 0, block.count(), 1, heads.value_width, queries_in_block});
      bool has_dq = deal.round > 0;
      if (has_dq) block.load(own_dq, dq);
      for (int64_t key = first_key; key < block.keys_seen(); key += step) {
        const Scores<T> scores = block.scores(key);
        block.multiply(ds, scores.keys, heads.value_width, block.rows_of(in.value, key), own_g);
        launch(ScoresGradient<T>{scores, ds, mean});
        block.add_to_keys(dv, key, scores.keys, scores.values, g);
        block.add_to_keys(dk, key, scores.keys, ds, in.query);
        block.multiply(own_dq, heads.key_width, scores.keys, transposed(block.rows_of(in.key, key)), ds,
                       std::exchange(has_dq, true));
      }
      if (!has_dq) std::fill_n(own_dq, heads.key_width * queries_in_block, T{});
      block.store(own_dq, dq);
    }
  }
}

}  // namespace

Attended attention(const Attention& options, const AttentionInputs& inputs) {
  const Heads heads(options, inputs);
  const int64_t tasks = heads.batch.numel() * heads.query_blocks;
  Attended result{allocate_like_heads(inputs.query, heads.value_width),
                  zeros({tasks, 2, queries_in_block}, inputs.query.dtype())};
  parallel_for(tasks, heads.cost(), [&](int64_t begin, int64_t end) {
    dispatch_floating(inputs.query.dtype(), [&]<class T>(T) { attend<T>(heads, result, begin, end); });
  });
  return result;
}

std::array<Tensor, 3> attention_gradients(const Attention& options, const AttentionInputs& inputs,
                                          const Attended& attended, const Tensor& g) {
  const Heads heads(options, inputs);
  std::array result{allocate_like_heads(inputs.query, heads.key_width),
                    allocate_like_heads(inputs.key, heads.key_width),
                    allocate_like_heads(inputs.value, heads.value_width)};
  const int64_t count = heads.batch.numel();
  const int64_t hands = std::min({(16 + count - 1) / count, heads.query_blocks, heads.key_blocks});
  for (int64_t round = 0; round < hands; ++round) {
    parallel_for(count * hands, 2 * heads.cost() / hands, [&](int64_t begin, int64_t end) {
      dispatch_floating(
          g.dtype(), [&]<class T>(T) { attend_backward<T>(heads, attended, g, result, {hands, round}, begin, end); });
    });
  }
  return result;
}

}  // namespace reel::kernels
