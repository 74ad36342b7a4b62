#include "reel/datasets/examples.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "reel/datasets/framing.hpp"
#include "reel/datasets/readers/limits.hpp"
#include "reel/datasets/readers/table.hpp"
#include "reel/datasets/readers/text.hpp"
#include "reel/datasets/rows.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/raw.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::data {
namespace {

/// [N, H, W] and [N, H, W, C] as [N, C, H, W].
Tensor channels_first(const Tensor& values) {
  const Shape& shape = values.shape();
  if (shape.rank() == 3) return strided::reshape(values, shape.inserted(1, 1));
  const auto could_be_channels = [](int64_t size) { return size == 1 || size == 3 || size == 4; };
  if (!could_be_channels(shape[3]) || could_be_channels(shape[1])) return values;
  return strided::permute(values, {0, 3, 1, 2}).contiguous();
}

/// One number a row, from [N], [N, 1] or one-hot rows.
std::vector<double> class_numbers(const std::string& file, const Tensor& values) {
  std::vector<double> numbers = values.to_vector<double>();
  const int64_t width = row_shape(values).numel();
  if (width == 1) return numbers;
  std::vector<double> hot;
  for (auto row = numbers.begin(); row != numbers.end(); row += width) {
    if (std::count(row, row + width, 1) != 1 || std::count(row, row + width, 0) != width - 1) {
      bad_file(file, "the labels are {}, and row {} is not one-hot. For numeric targets, use --task regression.",
               values.shape(), hot.size() + 1);
    }
    hot.push_back(static_cast<double>(std::find(row, row + width, 1) - row));
  }
  return hot;
}

/// Makes a class of each distinct number, in increasing order.
Labels number_classes(const std::string& file, const Labels& labels, const Request& request) {
  const std::vector<double> numbers = class_numbers(file, labels.values);
  const std::unordered_set<double> seen(numbers.begin(), numbers.end());
  std::vector<double> distinct(seen.begin(), seen.end());
  std::ranges::sort(distinct);
  const bool whole = std::ranges::all_of(distinct, [](double value) { return value == std::floor(value); });
  const bool continuous = !whole || (distinct.size() > 30 && 3 * distinct.size() > numbers.size());
  if (continuous && !request.options.task && request.trained == nullptr) {
    bad_file(file,
             "the labels look continuous: {} different numbers from {} to {}. To predict the number, use --task "
             "regression; to make a class of each, --task classification.",
             distinct.size(), distinct.front(), distinct.back());
  }
  if (labels.are_indices && whole && distinct.front() >= 0 && distinct.back() <= 255) {
    distinct.resize(static_cast<std::size_t>(distinct.back()) + 1);
    for (std::size_t i = 0; i < distinct.size(); ++i) distinct[i] = static_cast<double>(i);
  }
  Labels classes{.values = raw::allocate({numbers.size()}, DType::i64)};
  int64_t* index = raw::data<int64_t>(classes.values);
  for (const double number : numbers) *index++ = std::ranges::lower_bound(distinct, number) - distinct.begin();
  for (const double number : distinct) classes.names.push_back(fmt::format("{}", number + 0.0));
  return classes;
}

/// Puts text classes in the order of their bytes, so that the order of the rows does not matter.
Labels sorted_classes(const Labels& labels) {
  Labels sorted{labels.values.clone(), labels.names};
  std::ranges::sort(sorted.names);
  for (int64_t& index : std::span(raw::data<int64_t>(sorted.values), sorted.values.numel())) {
    index = std::ranges::lower_bound(sorted.names, labels.names[index]) - sorted.names.begin();
  }
  return sorted;
}

/// For each class that occurs in the dataset, its index in `trained`, or -1. An exact name comes first; then a class's
/// code, or a name without its case and leading zeros.
std::unordered_map<int64_t, int64_t> match_classes(const Dataset& dataset, const Preprocessing& trained) {
  const auto keys = [](const Preprocessing& form, std::size_t i) {
    std::string loose = form.classes[i].size() > 2 ? lower_case(form.classes[i]) : form.classes[i];
    while (loose.size() > 1 && loose[0] == '0' && is_digit(loose[1])) loose.erase(0, 1);
    return std::array{form.classes[i], loose, form.class_codes.empty() ? loose : form.class_codes[i]};
  };
  std::unordered_map<std::string, int64_t> known;
  for (std::size_t i = 0; i < trained.classes.size(); ++i) {
    for (const std::string& key : keys(trained, i)) known.try_emplace(key, i);
    known[trained.classes[i]] = static_cast<int64_t>(i);
  }
  std::unordered_map<int64_t, int64_t> matches;
  for (const int64_t label : dataset.targets().span<int64_t>()) {
    if (!matches.try_emplace(label, -1).second) continue;
    for (const std::string& key : keys(dataset.preprocessing, label)) {
      if (matches[label] < 0 && known.contains(key)) matches[label] = known[key];
    }
  }
  return matches;
}

std::vector<std::string> unmatched_classes(const Dataset& dataset,
                                           const std::unordered_map<int64_t, int64_t>& matches) {
  std::vector<std::string> names;
  for (int64_t i = 0; i < dataset.preprocessing.outputs; ++i) {
    if (matches.contains(i) && matches.at(i) < 0) names.push_back(dataset.preprocessing.classes[i]);
  }
  return names;
}

[[noreturn]] void refuse_classes(const std::string& file, const std::vector<std::string>& names,
                                 const Preprocessing& trained) {
  bad_file(file, "it has classes that the training data did not: {}. The known ones are {}.", list_of(names),
           list_of(trained.classes));
}

Tensor refit_pictures(const Tensor& pictures, const Preprocessing& trained) {
  const std::size_t size = row_shape(pictures).numel();
  const auto length = [&](int axis) { return static_cast<int>(pictures.size(axis)); };
  std::vector<Picture> fitted;
  for (auto rest = pictures.span<std::uint8_t>(); !rest.empty(); rest = rest.subspan(size)) {
    Picture picture{length(1), length(2), length(3), {rest.begin(), rest.begin() + size}};
    fitted.push_back(fit_picture(std::move(picture), trained.input_shape, trained.framing));
  }
  return stack_pictures(fitted, trained.input_shape);
}

Tensor conform_inputs(const std::string& file, Tensor inputs, const Preprocessing& trained) {
  const Shape shape = row_shape(inputs);
  const Shape& wanted = trained.input_shape;
  const bool bytes = inputs.dtype() == DType::u8;
  const bool scaled = !trained.input_scaling.mean.empty();
  if (shape != wanted && bytes && shape.rank() == 3 && (shape[0] == 1 || shape[0] == 3) && trained.is_pictures()) {
    check_takes_pictures(file, trained);
    return refit_pictures(inputs, trained);
  }
  const bool flat = shape.rank() == 1 || wanted.rank() == 1;
  if (shape != wanted && !(flat && shape.numel() == wanted.numel())) {
    const bool one_more = shape.rank() == 1 && shape.numel() == wanted.numel() + 1;
    bad_file(file, "its examples are {}, but the model takes {}.{}", shape, wanted,
             one_more ? " If a column is the label, name it with --label." : "");
  }
  if (trained.is_pictures() && !scaled && !bytes && !range_of(inputs).within(0, 1)) {
    bad_file(file, "its values are not pixels, which are whole numbers from 0 to 255 or fractions from 0 to 1.");
  }
  if (scaled) inputs = inputs.to(DType::f32);
  return strided::reshape(inputs, wanted.inserted(0, inputs.size(0)));
}

}  // namespace

Dataset from_values(const std::string& file, Tensor values, const Request& request) {
  if (values.rank() == 0 || values.numel() == 0)
    bad_file(file, "it holds no examples: its shape is {}.", values.shape());
  if (values.rank() == 1) values = strided::reshape(values, {values.size(0), 1});
  if (values.dtype() != DType::u8) values = values.to(DType::f32);
  const ValueRange range = range_of(values);
  if (std::isnan(range.low))
    bad_file(file, "it holds NaN, or values too large for float32. Fill them in or remove their rows.");

  const bool bytes = range.whole && range.within(0, 255) && range.high > 1;
  // A row with as many values as the model takes has the model's shape, even if it could be a square.
  const bool fills_model =
      request.trained != nullptr && request.trained->input_shape.numel() == row_shape(values).numel();
  const int64_t side = values.rank() == 2 && !fills_model ? picture_side(values.size(1)) : 0;
  // Counts and answers on a scale are small whole numbers too, but pixels reach far up.
  const bool square = side > 0 && (bytes ? range.high > 127 : range.within(0, 1) && !range.whole);
  const bool pictures =
      request.trained != nullptr ? request.trained->is_pictures() : square || values.rank() == 3 || values.rank() == 4;
  if (!pictures) return Dataset(values.to(DType::f32));
  values = values.to(bytes ? DType::u8 : DType::f32);
  if (side > 0) values = strided::reshape(values, {values.size(0), side, side});
  return Dataset(values.rank() == 3 || values.rank() == 4 ? channels_first(values) : values);
}

void add_labels(Dataset& dataset, const std::string& file, const Labels& labels, const Request& request) {
  if (!labels.values.defined()) return;
  const Tensor& values = labels.values;
  if (values.numel() == 0 || std::isnan(range_of(values.to(DType::f32)).low)) {
    bad_file(file, "some labels are missing, NaN or infinite.");
  }
  if (request.is_regression()) {
    if (!labels.names.empty()) bad_file(file, "regression needs numbers to predict, and folders give classes.");
    const Shape shape{values.size(0), row_shape(values).numel()};
    return dataset.replace(dataset.stored_inputs(), strided::reshape(values, shape).to(DType::f32));
  }
  Labels classes = labels.names.empty() ? number_classes(file, labels, request) : sorted_classes(labels);
  if (std::ssize(classes.names) > limits::classes) {
    fail(ErrorCode::LimitExceeded, "{}: there are {} classes, and the limit is {}.", file, classes.names.size(),
         limits::classes);
  }
  dataset.replace(dataset.stored_inputs(), classes.values);
  dataset.preprocessing.outputs = std::ssize(classes.names);
  dataset.preprocessing.classes = std::move(classes.names);
}

Tensor stack_pictures(const std::vector<Picture>& pictures, const Shape& shape) {
  Tensor stack = raw::allocate(shape.inserted(0, std::ssize(pictures)), DType::u8);
  auto* out = raw::data<std::uint8_t>(stack);
  for (const Picture& picture : pictures) {
    for (int64_t copy = 0; copy < shape[0] / picture.channels; ++copy) out = std::ranges::copy(picture.pixels, out).out;
  }
  return stack;
}

void check_takes_pictures(const std::string& file, const Preprocessing& trained) {
  const Shape& shape = trained.input_shape;
  if (!trained.is_pictures() || (shape[0] != 1 && shape[0] != 3) ||
      std::max(shape[1], shape[2]) > limits::picture_side) {
    bad_file(file, "this is a picture, but the model takes rows of {} values.", shape);
  }
  if (!trained.input_scaling.mean.empty()) {
    bad_file(file,
             "the model was trained on values that are not pixels from 0 to 255 or 0 to 1. Give it such an array.");
  }
}

std::vector<std::string> adopt_classes(const std::string& file, const Dataset& test, Preprocessing& trained) {
  if (trained.task == Task::regression) return {};
  const auto matches = match_classes(test, trained);
  std::vector<std::string> names = unmatched_classes(test, matches);
  if (names.size() == matches.size()) refuse_classes(file, names, trained);
  for (const std::string& name : names) {
    trained.classes.push_back(name);
    if (!trained.class_codes.empty()) trained.class_codes.push_back(name);
  }
  trained.outputs = std::ssize(trained.classes);
  return names;
}

Dataset conform(const std::string& file, Dataset dataset, const Preprocessing& trained) {
  const Tensor targets = dataset.targets();
  if (targets.defined() && trained.task == Task::classification) {
    const auto matches = match_classes(dataset, trained);
    if (const auto names = unmatched_classes(dataset, matches); !names.empty()) refuse_classes(file, names, trained);
    for (int64_t& label : std::span(raw::data<int64_t>(targets), targets.numel())) label = matches.at(label);
  } else if (targets.defined() && targets.size(1) != trained.outputs) {
    bad_file(file, "it has {} targets a row, but the model has {}.", targets.size(1), trained.outputs);
  }
  dataset.replace(conform_inputs(file, dataset.stored_inputs(), trained), targets);
  dataset.preprocessing = trained;
  scale_in_place(dataset);
  return dataset;
}

}  // namespace reel::data
