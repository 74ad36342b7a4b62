#include "reel/datasets/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "reel/datasets/batches.hpp"
#include "reel/datasets/readers/limits.hpp"
#include "reel/datasets/readers/text.hpp"
#include "reel/datasets/rows.hpp"
#include "reel/tensor/fail.hpp"
#include "reel/tensor/random.hpp"
#include "reel/tensor/raw.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::data {
namespace {

/// Marks the rows to hold out. What rounding leaves over in one class is carried to the next.
std::vector<bool> choose_test_rows(const Dataset& all, SplitOptions options) {
  const bool stratified = all.has_targets() && all.preprocessing.task == Task::classification;
  std::vector<std::vector<int64_t>> classes(stratified ? all.preprocessing.outputs : 1);
  Generator generator{options.seed};
  const Tensor order = randperm(all.size(), generator);
  const int64_t* labels = stratified ? raw::data<int64_t>(all.targets()) : nullptr;
  for (const int64_t row : order.span<int64_t>()) classes.at(stratified ? labels[row] : 0).push_back(row);

  std::vector<bool> held_out(all.size());
  double due = 0;
  for (const std::vector<int64_t>& rows : classes) {
    due += options.test_fraction * static_cast<double>(rows.size());
    for (std::size_t i = 1; i < rows.size() && due >= 0.5; ++i, --due) held_out[rows[i]] = true;
  }
  return held_out;
}

/// Moves the marked rows into a new tensor, closes the gaps, and returns the kept rows and the marked ones.
std::pair<Tensor, Tensor> partition_rows(const Tensor& values, const std::vector<bool>& marked) {
  if (!values.defined()) return {};
  const int64_t count = std::count(marked.begin(), marked.end(), true);
  const Tensor taken = raw::allocate(values.shape().with(0, count), values.dtype());
  const std::size_t bytes = row_shape(values).numel() * size_of(values.dtype());
  std::byte* next[] = {raw::data(values), raw::data(taken)};
  for (std::size_t row = 0; row < marked.size(); ++row) {
    std::byte*& to = next[marked[row] ? 1 : 0];
    std::memmove(to, raw::data(values) + row * bytes, bytes);
    to += bytes;
  }
  return {strided::narrow(values, 0, 0, values.size(0) - count), taken};
}

/// The mean and deviation of each of `columns` interleaved series. A constant one gets a deviation of 1.
Scaling measure_columns(const Tensor& tensor, std::size_t columns) {
  const std::span<const float> values = tensor.span<float>();
  const auto average = [&](const auto& term) {
    std::vector<double> sums(columns);
    for (std::size_t row = 0; row < values.size(); row += columns) {
      for (std::size_t column = 0; column < columns; ++column) sums[column] += term(values[row + column], column);
    }
    for (double& sum : sums) sum = sum * static_cast<double>(columns) / static_cast<double>(values.size());
    return sums;
  };
  Scaling scaling{.mean = average([](double value, std::size_t) { return value; })};
  scaling.deviation = average([&](double value, std::size_t column) {
    return (value - scaling.mean[column]) * (value - scaling.mean[column]);
  });
  for (std::size_t column = 0; column < columns; ++column) {
    const double deviation = std::sqrt(scaling.deviation[column]);
    scaling.deviation[column] = deviation > 1e-10 * std::abs(scaling.mean[column]) ? deviation : 1;
  }
  return scaling;
}

/// Replaces each value by change(value, mean, deviation).
template <class Change>
void rescale(const Tensor& tensor, const Scaling& scaling, const Change& change) {
  const std::size_t columns = scaling.mean.size();
  if (columns == 0 || !tensor.defined()) return;
  if (tensor.numel() % columns != 0) {
    fail(ErrorCode::ShapeMismatch, "scaling: {} is not made of rows of {} values.", tensor.shape(), columns);
  }
  float* values = raw::data<float>(tensor);
  for (const float* end = values + tensor.numel(); values < end; values += columns) {
    for (std::size_t i = 0; i < columns; ++i) values[i] = change(values[i], scaling.mean[i], scaling.deviation[i]);
  }
}

Dataset deep_copy(Dataset dataset) {
  if (dataset.size() == 0) return dataset;
  dataset.replace(dataset.stored_inputs().clone(), dataset.has_targets() ? dataset.targets().clone() : Tensor{});
  return dataset;
}

/// Names by its number each class that `labels` reaches and `form` lacks.
void cover_classes(Preprocessing& form, const Tensor& labels) {
  const ValueRange range = range_of(labels);
  if (!range.within(0, limits::classes - 1)) {
    fail(ErrorCode::TargetOutOfRange,
         "Dataset: class indices must be from 0 to {}, and these are from {} to {}. Regression targets are floats.",
         limits::classes - 1, range.low, range.high);
  }
  while (form.classes.size() <= static_cast<std::size_t>(range.high)) {
    form.classes.push_back(std::to_string(form.classes.size()));
    if (!form.class_codes.empty()) form.class_codes.push_back(form.classes.back());
  }
  form.outputs = std::ssize(form.classes);
}

std::string describe_inputs(const Dataset& dataset) {
  const Shape& shape = dataset.preprocessing.input_shape;
  if (!dataset.preprocessing.is_pictures()) return fmt::format("{} values a row", shape.numel());
  const std::string kind = shape[0] == 1 ? "gray" : shape[0] == 3 ? "colour" : fmt::format("{}-channel", shape[0]);
  return fmt::format("{} pictures of {} x {} pixels", kind, shape[2], shape[1]);
}

}  // namespace

Dataset::Dataset(const Tensor& inputs, const Tensor& targets) { replace(inputs, targets); }

void Dataset::replace(const Tensor& inputs, const Tensor& targets) {
  if (inputs.rank() < 2 || row_shape(inputs).numel() == 0) {
    fail(ErrorCode::ShapeMismatch, "Dataset: the inputs are {}, and must be [examples, features...].", inputs.shape());
  }
  Tensor answers;
  if (targets.defined()) {
    const bool regression = is_floating(targets.dtype());
    if (targets.rank() == 0 || targets.size(0) != inputs.size(0) || (!regression && targets.rank() > 1)) {
      fail(ErrorCode::ShapeMismatch, "Dataset: the inputs {} need one target each, but the targets are {}.",
           inputs.shape(), targets.shape());
    }
    answers = targets.detach().to(regression ? DType::f32 : DType::i64).contiguous();
    if (regression && answers.rank() == 1) answers = strided::reshape(answers, {answers.size(0), 1});
    if (regression) {
      preprocessing.outputs = row_shape(answers).numel();
    } else {
      cover_classes(preprocessing, answers);
    }
    preprocessing.task = regression ? Task::regression : Task::classification;
  }
  if (inputs.size(0) != size()) {
    files.clear();
    row_numbers.clear();
  }
  inputs_ = inputs.detach().to(inputs.dtype() == DType::u8 ? DType::u8 : DType::f32).contiguous();
  targets_ = answers;
  preprocessing.input_shape = row_shape(inputs_);
}

Tensor Dataset::inputs() const {
  if (size() == 0) fail(ErrorCode::InvalidArgument, "Dataset: it has no examples.");
  return inputs_.dtype() == DType::u8 ? batches(*this, {.size = size()})[0].inputs : inputs_;
}

std::string Dataset::source(int64_t row) const {
  if (row < 0 || row >= size()) fail(ErrorCode::IndexOutOfRange, "Dataset: there is no row {} in {}.", row, size());
  const int64_t place = row_numbers.empty() ? row : row_numbers.at(row);
  return files.empty() ? fmt::format("row {}", place + 1) : files.at(place);
}

Tensor Scaling::restore(const Tensor& values) const {
  Tensor restored = values.detach().to(DType::f32).clone();
  rescale(restored, *this, [](double value, double centre, double spread) { return value * spread + centre; });
  return restored;
}

ValueRange range_of(const Tensor& values) {
  return dispatch(values.dtype(), [&]<class T>(T) {
    const std::span<const T> all = values.span<T>();
    T low = all.empty() ? T{} : all[0];
    T high = low;
    bool whole = true;
    for (const T value : all) {
      low = std::min(low, value);
      high = std::max(high, value);
      if constexpr (std::floating_point<T>) {
        if (!std::isfinite(value)) return ValueRange{NAN, NAN, false};
        whole = whole && value == std::floor(value);
      } else if constexpr (std::same_as<T, std::uint8_t>) {
        if (high - low == 255) break;  // Pictures reach both ends within a few rows.
      }
    }
    return ValueRange{static_cast<double>(low), static_cast<double>(high), whole};
  });
}

Splits split_in_place(Dataset all, SplitOptions options) {
  if (!(options.test_fraction >= 0 && options.test_fraction < 1)) {
    fail(ErrorCode::InvalidArgument, "split: test_fraction must be from 0 to below 1, not {}.", options.test_fraction);
  }
  if (all.size() == 0) return {};
  const std::vector<bool> held_out = choose_test_rows(all, options);
  const auto [train_inputs, test_inputs] = partition_rows(all.stored_inputs(), held_out);
  const auto [train_targets, test_targets] = partition_rows(all.targets(), held_out);
  const std::vector<int64_t> places = std::exchange(all.row_numbers, {});
  Splits splits{all, all};
  splits.train.replace(train_inputs, train_targets);
  splits.test.replace(test_inputs, test_targets);
  splits.train.files = splits.test.files = all.files;
  for (int64_t row = 0; row < all.size(); ++row) {
    (held_out[row] ? splits.test : splits.train).row_numbers.push_back(places.empty() ? row : places.at(row));
  }
  splits.test.notes = {
      fmt::format("{:g}% of the rows, held out with seed {}", 100 * options.test_fraction, options.seed)};
  return splits;
}

Splits split(const Dataset& all, SplitOptions options) { return split_in_place(deep_copy(all), options); }

void fit_scalings(Dataset& train) {
  Preprocessing& form = train.preprocessing;
  const Tensor& inputs = train.stored_inputs();
  const bool pixels = inputs.dtype() == DType::u8 || (form.is_pictures() && range_of(inputs).within(0, 1));
  if (!pixels) form.input_scaling = measure_columns(inputs, form.is_pictures() ? 1 : form.input_shape.numel());
  if (form.task == Task::regression) form.target_scaling = measure_columns(train.targets(), form.outputs);
}

void scale_in_place(const Dataset& dataset) {
  const auto standardise = [](double value, double mean, double deviation) { return (value - mean) / deviation; };
  rescale(dataset.stored_inputs(), dataset.preprocessing.input_scaling, standardise);
  rescale(dataset.targets(), dataset.preprocessing.target_scaling, standardise);
}

Splits standardize(Splits splits) {
  auto& [train, test] = splits;
  const Preprocessing& form = train.preprocessing;
  if (train.size() == 0) fail(ErrorCode::InvalidArgument, "standardize: there are no training rows.");
  if (form.input_scaling != Scaling{} || form.target_scaling != Scaling{}) return splits;
  const auto kind = [](const Dataset& part) {
    return fmt::format("{} {}{}", part.stored_inputs().dtype(), part.preprocessing.input_shape,
                       part.preprocessing.task == Task::regression ? " for regression" : "");
  };
  if (test.size() > 0 && kind(train) != kind(test)) {
    fail(ErrorCode::ShapeMismatch, "standardize: training rows are {}, but test rows {}.", kind(train), kind(test));
  }
  fit_scalings(train);
  test.preprocessing.input_scaling = form.input_scaling;
  test.preprocessing.target_scaling = form.target_scaling;
  for (Dataset* part : {&train, &test}) scale_in_place(*part = deep_copy(*part));
  return splits;
}

std::string describe(const Splits& splits) {
  const auto& [train, test] = splits;
  const Dataset& main = train.size() > 0 ? train : test;
  const Preprocessing& form = main.preprocessing;
  std::string text = fmt::format("rows     {} for training, {} for testing\n", train.size(), test.size());
  text +=
      fmt::format("inputs   {}{}\n", describe_inputs(main), form.input_scaling.mean.empty() ? "" : ", standardised");
  if (!main.has_targets()) {
    text += "labels   none\n";
  } else if (form.task == Task::regression) {
    text += fmt::format("targets  {} a row, for regression\n", form.outputs);
  } else {
    text += fmt::format("classes  {}: {}\n", form.classes.size(), list_of(form.classes));
  }
  for (const std::string& note : train.notes) text += fmt::format("train    {}\n", note);
  for (const std::string& note : test.notes) text += fmt::format("test     {}\n", note);
  return text;
}

}  // namespace reel::data
