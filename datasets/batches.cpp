#include "reel/datasets/batches.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "reel/datasets/rows.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/fail.hpp"
#include "reel/tensor/kernels/indexing.hpp"
#include "reel/tensor/random.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::data {
namespace {

Tensor gather_rows(const Tensor& values, std::span<const int64_t> rows) {
  if (!values.defined()) return {};
  if (values.dtype() == DType::u8) return kernels::scaled_rows(values, rows, brightest);
  Tensor gathered = raw::allocate(values.shape().with(0, std::ssize(rows)), values.dtype());
  const std::size_t bytes = row_shape(values).numel() * size_of(values.dtype());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(raw::data(gathered) + i * bytes, raw::data(values) + rows[i] * bytes, bytes);
  }
  return gathered;
}

/// Moves a plane down and to the right, in place. What comes into view takes the value of the top left pixel.
void shift_plane(float* plane, int64_t height, int64_t width, int64_t down, int64_t right) {
  const float ground = plane[0];
  const int64_t distance = down * width + right;
  std::memmove(plane + std::max<int64_t>(distance, 0), plane + std::max<int64_t>(-distance, 0),
               (height * width - std::abs(distance)) * sizeof(float));
  for (int64_t y = 0; y < height; ++y) {
    const bool is_new = y < down || y >= height + down;
    float* row = plane + y * width;
    std::fill_n(is_new || right >= 0 ? row : row + width + right, is_new ? width : std::abs(right), ground);
  }
}

/// A picture's shift depends only on the seed and on its row, so it is the same after a resume and on any rank.
void shift_pictures(const Tensor& pictures, std::span<const int64_t> rows, int most, std::uint64_t seed) {
  const int64_t height = pictures.size(2);
  const int64_t width = pictures.size(3);
  float* plane = raw::data<float>(pictures);
  for (const int64_t row : rows) {
    Generator generator{~seed, 2 * static_cast<std::uint64_t>(row)};
    const int64_t down = static_cast<int64_t>(generator.below(2 * most + 1)) - most;
    const int64_t right = static_cast<int64_t>(generator.below(2 * most + 1)) - most;
    for (int64_t channel = 0; channel < pictures.size(1); ++channel, plane += height * width) {
      shift_plane(plane, height, width, down, right);
    }
  }
}

}  // namespace

Batches::Batches(const Dataset& dataset, const BatchOptions& options)
    : options_(options), all_{dataset.stored_inputs(), dataset.targets()} {
  if (options.size < 1) fail(ErrorCode::InvalidArgument, "batches: size must be at least 1, not {}.", options.size);
  if (options.rank < 0 || options.rank >= options.ranks) {
    fail(ErrorCode::InvalidArgument, "batches: there is no rank {} among {}.", options.rank, options.ranks);
  }
  const Shape& shape = dataset.preprocessing.input_shape;
  const bool fits = shape.rank() == 3 && options.shift > 0 && options.shift < std::min(shape[1], shape[2]);
  if (options.shift != 0 && !fits) {
    fail(ErrorCode::InvalidArgument,
         "batches: a shift of {} needs pictures [C, H, W] larger than that, not rows of {}.", options.shift, shape);
  }
  count_ = dataset.size() / options.size + (dataset.size() % options.size > 0 && !options.drop_last ? 1 : 0);
  if (count_ == 0 && dataset.size() > 0) {
    fail(ErrorCode::InvalidArgument, "batches: drop_last leaves no batch of {} from {} rows. Use a smaller size.",
         options.size, dataset.size());
  }
  if (options.start < 0 || options.start > count_) {
    fail(ErrorCode::InvalidArgument, "batches: cannot start at batch {} of {}.", options.start, count_);
  }
  arrange(dataset.size());
}

void Batches::arrange(int64_t examples) const {
  const bool draws = !options_.seed && (options_.shuffle || options_.shift > 0);
  seed_ = draws ? default_generator().next() : options_.seed.value_or(0);
  Generator generator{seed_};
  order_ = options_.shuffle ? randperm(examples, generator) : arange(examples);
}

Batches::Iterator Batches::begin() const {
  if (std::exchange(begun_, true)) arrange(order_.numel());
  return {this, options_.start};
}

int64_t Batches::rows(int64_t index) const {
  if (index < 0 || index >= count_) fail(ErrorCode::IndexOutOfRange, "batches: no batch {} in {}.", index, count_);
  return std::min(options_.size, order_.numel() - index * options_.size);
}

Batch Batches::operator[](int64_t index) const {
  const int64_t count = rows(index);
  const int64_t first = count * options_.rank / options_.ranks;
  const int64_t last = count * (options_.rank + 1) / options_.ranks;
  const std::span<const int64_t> chosen = order_.span<int64_t>().subspan(index * options_.size + first, last - first);
  Batch batch{gather_rows(all_.inputs, chosen), gather_rows(all_.targets, chosen)};
  if (options_.shift > 0) shift_pictures(batch.inputs, chosen, options_.shift, seed());
  return batch;
}

}  // namespace reel::data
