#include "reel/datasets/batches.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "reel/datasets/formats/table.hpp"
#include "reel/datasets/prepare/encoding.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/fail.hpp"
#include "reel/tensor/kernels/indexing.hpp"
#include "reel/tensor/random.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::data {
namespace {

/// Moves a plane down and to the right, in place. What comes into view takes the value of the top left pixel.
template <class T>
void shift_plane(T* plane, int64_t height, int64_t width, int64_t down, int64_t right) {
  const T ground = plane[0];
  const int64_t distance = down * width + right;
  std::memmove(plane + std::max<int64_t>(distance, 0), plane + std::max<int64_t>(-distance, 0),
               (height * width - std::abs(distance)) * sizeof(T));
  for (int64_t y = 0; y < height; ++y) {
    const bool is_new = y < down || y >= height + down;
    T* row = plane + y * width;
    std::fill_n(is_new || right >= 0 ? row : row + width + right, is_new ? width : std::abs(right), ground);
  }
}

/// A picture's shift depends only on the seed and on its row, so it is the same after a resume and on any rank.
void shift_pictures(const Tensor& pictures, std::span<const int64_t> rows, int most, std::uint64_t seed) {
  const int64_t area = pictures.size(-2) * pictures.size(-1);
  const int64_t each = row_shape(pictures).numel();
  for (int64_t at = 0; at < pictures.numel(); at += area) {
    Generator generator{~seed, 2 * static_cast<std::uint64_t>(rows[at / each])};
    const int64_t down = static_cast<int64_t>(generator.below(2 * most + 1)) - most;
    const int64_t right = static_cast<int64_t>(generator.below(2 * most + 1)) - most;
    dispatch(pictures.dtype(), [&]<class T>(T) {
      shift_plane(raw::data<T>(pictures) + at, pictures.size(-2), pictures.size(-1), down, right);
    });
  }
}

}  // namespace

Pass::Pass(const Dataset& dataset, const BatchOptions& options)
    : options_(options),
      all_{dataset.stored_inputs(), dataset.targets()},
      examples_(dataset.size()),
      pixels_(examples_ > 0 && all_[0].dtype() == DType::u8),
      encoding_(dataset.encoding) {
  prepare(dataset.preprocessing.input_shape);
}

Pass::Pass(std::span<const Tensor> tensors, const BatchOptions& options) : options_(options) {
  for (const Tensor& tensor : tensors) {
    if (tensor.rank() == 0 || tensor.size(0) != tensors[0].size(0)) {
      fail(ErrorCode::ShapeMismatch, "batches: {} and {} need a first axis of one length.", tensors[0].shape(),
           tensor.shape());
    }
    all_.push_back(tensor.detach().contiguous());
  }
  examples_ = all_[0].size(0);
  prepare(row_shape(all_[0]));
}

void Pass::prepare(const Shape& example) {
  const BatchOptions& options = options_;
  if (options.size < 1) fail(ErrorCode::InvalidArgument, "batches: size must be at least 1, not {}.", options.size);
  if (options.rank < 0 || options.rank >= options.ranks) {
    fail(ErrorCode::InvalidArgument, "batches: there is no rank {} among {}.", options.rank, options.ranks);
  }
  const bool fits = example.rank() == 3 && options.shift > 0 && options.shift < std::min(example[1], example[2]);
  if (options.shift != 0 && !fits) {
    fail(ErrorCode::InvalidArgument,
         "batches: a shift of {} needs pictures [C, H, W] larger than that, not rows of {}.", options.shift, example);
  }
  for (const Tensor& other : all_) {
    if (options.shift == 0 || !other.defined() || other.rank() == 1) continue;
    const bool moves = other.rank() > 2 && other.size(-2) == example[1] && other.size(-1) == example[2];
    if (moves || (other.rank() == 2 && other.size(1) % (example[1] * example[2]) != 0)) continue;
    fail(ErrorCode::InvalidArgument, "batches: a shift cannot move {} with the pictures. It needs [N, ..., {}, {}].",
         other.shape(), example[1], example[2]);
  }
  count_ = examples_ / options.size + (examples_ % options.size > 0 && !options.drop_last ? 1 : 0);
  if (count_ == 0 && examples_ > 0) {
    fail(ErrorCode::InvalidArgument, "batches: drop_last leaves no batch of {} from {} rows. Use a smaller size.",
         options.size, examples_);
  }
  if (options.start < 0 || options.start > count_) {
    fail(ErrorCode::InvalidArgument, "batches: cannot start at batch {} of {}.", options.start, count_);
  }
  arrange();
}

void Pass::arrange() const {
  const bool draws = !options_.seed && (options_.shuffle || options_.shift > 0);
  seed_ = draws ? default_generator().next() : options_.seed.value_or(0);
  Generator generator{seed_};
  order_ = options_.shuffle ? randperm(examples_, generator) : arange(examples_);
}

int64_t Pass::begin_loop() const {
  if (std::exchange(begun_, true)) arrange();
  return options_.start;
}

int64_t Pass::rows(int64_t index) const {
  if (index < 0 || index >= count_) fail(ErrorCode::IndexOutOfRange, "batches: no batch {} in {}.", index, count_);
  return std::min(options_.size, examples_ - index * options_.size);
}

Tensors Pass::gather(int64_t index) const {
  const int64_t count = rows(index);
  const int64_t first = count * options_.rank / options_.ranks;
  const int64_t last = count * (options_.rank + 1) / options_.ranks;
  const std::span<const int64_t> chosen = order_.span<int64_t>().subspan(index * options_.size + first, last - first);
  Tensors batch;
  for (const Tensor& all : all_) {
    const bool leads = batch.empty();
    const Tensor& part = batch.emplace_back(leads && encoding_ ? encoding_->spread(all, chosen)
                                            : leads && pixels_ ? kernels::scaled_rows(all, chosen, 255)
                                                               : take_rows(all, chosen));
    if (options_.shift > 0 && part.defined() && part.rank() > 2) shift_pictures(part, chosen, options_.shift, seed_);
  }
  return batch;
}

}  // namespace reel::data
