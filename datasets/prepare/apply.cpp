// Brings examples to a fitted form. Nothing is decided here, so a row's result does not depend on the rows beside it.
#include <algorithm>
#include <cstring>

#include "reel/datasets/formats/text.hpp"
#include "reel/datasets/prepare/encoding.hpp"
#include "reel/datasets/prepare/stages.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/runtime/parallel.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::data {
namespace {

/// What was amiss in one column.
struct Tally {
  int64_t missing = 0;
  int64_t unknown = 0;
  std::string example{};  ///< Of an unknown category.
  int64_t stray = -1;     ///< The first row that should hold a number and does not.
};

/// A column's numbers, or the indices of its categories. NaN is a missing cell or an unknown category.
std::vector<double> read_cells(const Table& table, std::size_t index, const Column& column, Tally& tally) {
  if (column.categories.empty()) return table.numbers(index);
  const Table::Words words = table.words(index);
  const std::vector<int> indices = match_names(words.names, column.categories, table.field(index).decimal);
  std::vector<double> values(words.codes.size(), NAN);
  for (std::size_t row = 0; row < values.size(); ++row) {
    const int code = words.codes[row];
    if (code >= 0 && indices[code] >= 0) values[row] = indices[code];
    if (code >= 0 && indices[code] < 0 && tally.unknown++ == 0) tally.example = words.names[code];
  }
  return values;
}

Tensor hold_cells(Examples& examples, const Preprocessing& form, const Encoding& encoding) {
  const Table& table = examples.table;
  std::vector<Column> features = form.columns;
  std::erase_if(features, [](const Column& column) { return column.inputs() == 0; });
  const int64_t width = std::ssize(features);
  Tensor cells = raw::allocate({table.rows(), width}, DType::f32);
  float* out = raw::data<float>(cells);
  std::vector<Tally> tallies(width);
  parallel_for(width, 20 * cells.numel(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const std::vector<double> values = read_cells(table, examples.features[i], features[i], tallies[i]);
      for (int64_t row = 0; row < std::ssize(values); ++row) {
        if (std::isnan(values[row])) ++tallies[i].missing;
        if (std::isinf(values[row]) && tallies[i].stray < 0) tallies[i].stray = row;
        out[row * width + i] = encoding.hold(i, values[row]);
      }
    }
  });
  for (int64_t i = 0; i < width; ++i) {
    const auto& [missing, unknown, example, stray] = tallies[i];
    const std::size_t column = examples.features[i];
    if (stray >= 0) table.refuse_as_number(stray, column, ", or train without the column by LoadOptions::ignore");
    if (missing > unknown) {
      examples.note("missing in {}: {} of {} cells{}", table.title(column), missing - unknown, table.rows(),
                    form.input_scaling.mean.empty() ? "" : ", filled in");
    }
    if (unknown > 0) {
      examples.note("unknown categories in {}, such as {}: {} of {} cells, counted as missing", table.title(column),
                    escaped(example), unknown, table.rows());
    }
  }
  return cells;
}

/// For a form that knows no columns, and for an array that has the model's inputs already.
Tensor scale_rows(Examples& examples, const Preprocessing& form) {
  Tensor values = take_features(examples);
  if (row_shape(values).numel() != form.input_shape.numel()) refuse_shape(examples, row_shape(values), form);
  values = scaled(std::move(values), form.input_scaling, form.version);
  return strided::reshape(values, form.input_shape.inserted(0, values.size(0)));
}

Tensor apply_to(Table table, const Preprocessing& form) {
  Examples examples{std::move(table)};
  match_columns(examples, form, {}, false);
  return apply(std::move(examples), form).inputs();
}

}  // namespace

void refuse_shape(const Examples& examples, const Shape& shape, const Preprocessing& form) {
  const bool one_more = shape.numel() == form.input_shape.numel() + 1;
  bad_file(examples.table.file, "its examples are {}, but the model takes {}.{}", shape, form.input_shape,
           one_more ? " If a column is the label, name it with LoadOptions::label." : "");
}

Tensor take_features(Examples& examples) {
  Table& table = examples.table;
  const std::vector<std::size_t>& features = examples.features;
  const int64_t width = std::ssize(features);
  bool is_block = width > 0;  // Neighbouring columns, none of which is held as text.
  for (int64_t i = 0; i < width; ++i) is_block &= features[i] == features[0] + i && table.is_plain(features[i]);
  const bool is_array = is_block && table.delimiter == 0 && features.size() == table.width();
  if (is_array && all_finite(table.values)) return std::move(table.values);
  if (is_block && table.delimiter != 0) {  // Closed up in place, since a table of pixels is large.
    auto* bytes = raw::data<std::uint8_t>(table.values);
    for (int64_t row = 0; row < table.rows(); ++row)
      std::memmove(bytes + row * width, bytes + row * table.width() + features[0], width);
    return raw::view(table.values, {table.rows(), width}, {width, 1});
  }
  Tensor values = raw::allocate(is_array ? table.values.shape() : Shape{table.rows(), width}, DType::f64);
  int64_t missing = 0;
  for (int64_t i = 0; i < width; ++i) {
    const std::vector<double> numbers = table.numbers(features[i]);
    for (int64_t row = 0; row < std::ssize(numbers); ++row) {
      if (std::isinf(numbers[row])) table.refuse_as_number(row, features[i], "");
      if (std::isnan(numbers[row])) ++missing;
      raw::data<double>(values)[row * width + i] = numbers[row];
    }
  }
  if (missing > 0) examples.note("missing: {} of {} values, filled in", missing, values.numel());
  return values;
}

Dataset apply(Examples examples, const Preprocessing& form) {
  Tensor targets = apply_labels(examples, form);
  if (examples.labels && form.task == Task::regression) targets = scaled(targets, form.target_scaling, form.version);
  Dataset dataset;
  if (form.is_pictures()) {
    dataset.replace(apply_pictures(examples, form), targets);
  } else if (!examples.files.empty()) {
    bad_file(examples.files[0], "this is a picture, but the model takes rows of {} values.", form.input_shape);
  } else if (form.columns.empty() || std::ssize(examples.features) != form.features()) {
    dataset.replace(scale_rows(examples, form), targets);
  } else {
    const auto encoding = std::make_shared<Encoding>(form);
    dataset.replace(hold_cells(examples, form, *encoding), targets);
    if (encoding->spreads()) dataset.encoding = encoding;
  }
  dataset.preprocessing = form;
  dataset.notes = std::move(examples.notes);
  dataset.files = std::move(examples.files);
  dataset.row_numbers = std::move(examples.row_numbers);
  return dataset;
}

Tensor as_rows(const Tensor& values, const Preprocessing& form) {
  const Shape& shape = form.input_shape;
  const bool is_one = values.shape() == shape || (values.rank() == 1 && form.features() > 1) ||
                      (form.is_pictures() && values.shape().inserted(0, 1) == shape);
  return strided::reshape(values.detach(), is_one ? values.shape().inserted(0, 1) : values.shape());
}

Tensor Preprocessing::apply(const Tensor& values) const {
  return apply_to(Table::of("apply", as_rows(values, *this)), *this);
}

Tensor Preprocessing::apply(const std::vector<Row>& rows) const {
  if (rows.empty()) return zeros(input_shape.inserted(0, 0));
  std::vector<Field> fields;
  for (const auto& [name, cell] : rows[0]) fields.push_back({.name = clean_name(name), .decimal = '.'});
  for (const Row& row : rows) {
    if (!std::ranges::equal(row, rows[0], {}, &Row::value_type::first, &Row::value_type::first)) {
      fail(ErrorCode::InvalidArgument, "apply: row {} has other columns than the first. A missing value is \"\".",
           &row - rows.data() + 1);
    }
    auto field = fields.begin();
    for (const auto& [name, cell] : row) field++->add(cell.text.substr(0, cell.text.find('\0')));
  }
  if (columns.empty())
    fail(ErrorCode::InvalidArgument, "apply: the model was not trained on a table. Give it a tensor.");
  Table table = Table::of("apply", std::move(fields));
  table.header = true;
  return apply_to(std::move(table), *this);
}

}  // namespace reel::data
