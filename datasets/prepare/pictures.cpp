// Whether examples are pictures, and their shape and scale.
#include <algorithm>

#include "reel/datasets/limits.hpp"
#include "reel/datasets/prepare/encoding.hpp"
#include "reel/datasets/prepare/stages.hpp"
#include "reel/tensor/runtime/parallel.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::data {
namespace {

/// The middle size of a few of the pictures, scaled down to what a small model can take.
Shape usual_shape(const std::vector<std::string>& paths) {
  constexpr int longest_side = 64;
  const std::size_t count = std::min<std::size_t>(paths.size(), 15);
  std::vector<std::pair<int, int>> sizes;
  for (std::size_t i = 0; i < count; ++i) {
    const Picture picture = decode_picture(paths[i * paths.size() / count]);
    sizes.emplace_back(picture.height, picture.width);
  }
  std::ranges::sort(sizes);
  const auto [height, width] = sizes[count / 2];
  const int64_t longer = std::max({height, width, longest_side});
  const auto scaled = [&](int64_t side) { return std::max<int64_t>(1, (side * longest_side + longer / 2) / longer); };
  return {3, scaled(height), scaled(width)};
}

/// uint8 [count, C, H, W] in the form's shape, or with one channel if they `may_be_gray` and all are.
Tensor stack_pictures(int64_t count, const std::function<Picture(int64_t)>& get, const Preprocessing& form,
                      bool may_be_gray) {
  std::vector<Picture> pictures(count);
  constexpr int64_t cost_of_one = 100'000;
  parallel_for(count, count * cost_of_one, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) pictures[i] = fit_picture(get(i), form);
  });
  const int64_t channels =
      may_be_gray ? std::ranges::max(pictures, {}, &Picture::channels).channels : form.input_shape[0];
  Tensor stack = raw::allocate(form.input_shape.with(0, channels).inserted(0, count), DType::u8);
  auto* out = raw::data<std::uint8_t>(stack);
  for (const Picture& picture : pictures) {
    for (int64_t copy = 0; copy < channels / picture.channels; ++copy) out = std::ranges::copy(picture.pixels, out).out;
  }
  return stack;
}

/// Square rows, [N, H, W] and [N, H, W, C] as [N, C, H, W].
Tensor channels_first(const Tensor& values) {
  const Shape& shape = values.shape();
  const int64_t side = std::llround(std::sqrt(shape.back()));
  if (shape.rank() == 2 && side * side == shape[1]) return strided::reshape(values, {shape[0], 1, side, side});
  if (shape.rank() == 3) return strided::reshape(values, shape.inserted(1, 1));
  const auto could_be_channels = [](int64_t size) { return size == 1 || size == 3 || size == 4; };
  if (shape.rank() != 4 || !could_be_channels(shape[3]) || could_be_channels(shape[1])) return values;
  return strided::permute(values, {0, 3, 1, 2}).contiguous();
}

/// Counts and answers on a scale are small whole numbers too, but pixels are bytes that reach far up, or fractions.
bool columns_are_pixels(const Examples& examples) {
  const Table& table = examples.table;
  if (picture_side(std::ssize(examples.features)) == 0) return false;
  ValueRange all = table.delimiter == 0 ? range_of(table.values) : ValueRange{};
  for (std::size_t i = 0; i < examples.features.size() && table.delimiter != 0; ++i) {
    if (all.high > 127 && table.is_plain(examples.features[i])) continue;
    for (const double value : table.numbers(examples.features[i])) {
      if (!(value >= 0 && value <= 255)) return false;
      all = {0, std::max(all.high, value), all.whole && is_whole(value)};
    }
  }
  return all.whole ? all.within(0, 255) && all.high > 127 : all.within(0, 1);
}

}  // namespace

int64_t picture_side(int64_t values) {
  const int64_t side = std::llround(std::sqrt(values));
  return side >= 16 && side * side == values ? side : 0;
}

bool fit_pictures(Examples& examples, const Rows& training, const LoadOptions& options, Preprocessing& form) {
  const std::vector<std::string>& files = examples.files;
  const std::string& file = examples.table.file;
  Tensor& pictures = examples.pictures;
  if (!files.empty()) {
    const int side = options.picture_size;
    if (side < 0 || side > limits::picture_side) {
      fail(ErrorCode::InvalidArgument, "LoadOptions::picture_size must be from 1 to {}, not {}.", limits::picture_side,
           side);
    }
    form.input_shape = side > 0 ? Shape{3, side, side} : usual_shape(files);
    pictures = stack_pictures(std::ssize(files), [&](int64_t i) { return decode_picture(files[i]); }, form, true);
  } else {
    const int rank = examples.table.values.rank();
    if (options.pictures ? !*options.pictures : rank != 3 && rank != 4 && (rank != 2 || !columns_are_pixels(examples)))
      return false;
    if (examples.table.delimiter == 0) form.columns.clear();
    pictures = channels_first(take_features(examples));
    const ValueRange range = range_of(pictures);
    if (pictures.rank() != 4)
      bad_file(file, "its rows of {} are no pictures, which need a square number of values.", row_shape(pictures));
    if (std::isnan(range.low))
      bad_file(file,
               "it holds NaN, which a picture cannot. If it is not pictures, say so with LoadOptions::pictures = no.");
    form.white = range.high > 1 ? 255 : 1;
    if (range.within(0, range.whole ? 255 : 1)) {
      pictures = pictures.to(form.white == 255 ? DType::u8 : DType::f32);
    } else {
      form.input_scaling = measure(pictures, training, false);
    }
    if (!options.pictures && rank == 2)
      examples.notes.emplace_back("its rows are pictures. LoadOptions::pictures = no makes them columns");
  }
  form.input_shape = row_shape(pictures);
  form.framing = find_framing(pictures, training);
  return true;
}

Tensor apply_pictures(Examples& examples, const Preprocessing& form) {
  const std::vector<std::string>& files = examples.files;
  const std::string& file = files.empty() ? examples.table.file : files[0];
  const Shape& wanted = form.input_shape;
  const bool are_pixels = form.input_scaling.mean.empty();
  const bool can_resize =
      are_pixels && (wanted[0] == 1 || wanted[0] == 3) && std::max(wanted[1], wanted[2]) <= limits::picture_side;
  Tensor values = std::move(examples.pictures);
  if (!values.defined() && !files.empty()) {
    if (!can_resize)
      bad_file(file, "this is a picture, but the model takes arrays of {} that are not gray or colour pixels.", wanted);
    return stack_pictures(std::ssize(files), [&](int64_t i) { return decode_picture(files[i]); }, form, false);
  }
  if (!values.defined()) {
    values = take_features(examples);
    const bool is_flat = values.rank() == 2 && values.size(1) == wanted.numel();
    values = is_flat || row_shape(values) == wanted ? strided::reshape(values, wanted.inserted(0, values.size(0)))
                                                    : channels_first(values);
    if (are_pixels) values = to_pixels(file, values, form);
  }
  const Shape shape = row_shape(values);
  if (shape == wanted) return are_pixels ? values : scaled(std::move(values), form.input_scaling, form.version);
  if (!can_resize || values.dtype() != DType::u8 || shape.rank() != 3 || (shape[0] != 1 && shape[0] != 3)) {
    refuse_shape(examples, shape, form);
  }
  return stack_pictures(values.size(0), [&](int64_t row) { return picture_in(values, row); }, form, false);
}

}  // namespace reel::data
