// The task, the classes and the targets.
#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>

#include "reel/datasets/formats/text.hpp"
#include "reel/datasets/limits.hpp"
#include "reel/datasets/prepare/stages.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::data {
namespace {

std::string label_title(const Table& labels) {
  return labels.delimiter == 0 ? labels.file : labels.file + ", " + labels.title(0);
}

/// Each row's class by name, from one column or from one-hot rows.
Table::Words class_words(const Table& labels) {
  if (labels.width() == 1) return labels.words(0);
  const std::vector<double> values = labels.values.to_vector<double>();
  const int64_t width = static_cast<int64_t>(labels.width());
  std::vector<int64_t> hot;
  for (auto row = values.begin(); row != values.end(); row += width) {
    if (std::count(row, row + width, 1) != 1 || std::count(row, row + width, 0) != width - 1) {
      bad_file(labels.file,
               "the labels are {}, and row {} is not one-hot. To predict the numbers, use "
               "LoadOptions::task = regression.",
               labels.values.shape(), hot.size() + 1);
    }
    hot.push_back(std::find(row, row + width, 1) - row);
  }
  return Table::of(labels.file, tensor(hot)).words(0);
}

Task decide_task(const Examples& examples) {
  const Table& labels = *examples.labels;
  if (labels.field(0).verbatim) return Task::classification;
  if (labels.width() > 1)
    return std::ranges::all_of(labels.values.to_vector<double>(), is_whole) ? Task::classification : Task::regression;
  std::vector<double> values = labels.numbers(0);
  const auto is_word = [](double value) { return std::isinf(value); };
  if (const int64_t words = std::ranges::count_if(values, is_word); words > 0) {
    if (10 * words > labels.rows()) return Task::classification;
    labels.refuse_as_number(std::ranges::find_if(values, is_word) - values.begin(), 0,
                            ", or make it a class with LoadOptions::task = classification");
  }
  std::erase_if(values, [](double value) { return std::isnan(value); });
  std::unordered_map<std::uint64_t, int64_t> counts;  // By a value's bits, which are quick to hash.
  bool whole = true;
  for (const double value : values) {
    if (counts[std::bit_cast<std::uint64_t>(value + 0.0)]++ == 0) whole = whole && is_whole(value);
    if (!whole && counts.size() > 12) return Task::regression;
  }
  const double rows = std::ssize(values);
  const double count = std::ssize(counts);
  if (count <= 1) return Task::classification;
  const double low = std::ranges::min(values);
  const double high = std::ranges::max(values);
  const double rarest = std::ranges::min_element(counts, {}, [](const auto& one) { return one.second; })->second;
  // Classes are few, or are numbered from the start and come about equally often, or are called classes.
  const bool from_start = low >= -1 && high <= 2 * count + 10;
  const bool few = count == 2 || (count <= 20 && from_start) || (count <= 10 && 4 * count <= rows);
  const bool even = from_start && rarest > 1 && 4 * rarest * count >= rows;
  const bool called =
      3 * count <= rows && (is_one_of(name_key(labels.field(0).name), {"label", "labels", "class", "classes"}) ||
                            (from_start && examples.table.values.rank() > 2));
  if (whole && (few || even || called)) return Task::classification;
  bad_file(label_title(labels),
           "the labels are {} different numbers from {} to {}. To predict the number, use "
           "LoadOptions::task = regression; to make a class of each, LoadOptions::task = classification.",
           count, low, high);
}

/// Numbers in increasing order, and text in the order of its bytes, so that the order of the rows does not matter.
std::vector<std::string> distinct_classes(const Examples& examples) {
  const Table& labels = *examples.labels;
  const Field& field = labels.field(0);
  std::vector<std::string> names = examples.classes.names;
  std::map<double, std::string> numbers;
  std::unordered_map<std::string, std::string> words;
  bool numeric = !field.verbatim;
  for (std::size_t i = 0; i < names.size() && !field.verbatim; ++i) {
    if (const std::optional<double> number = parse_number(names[i], field.decimal)) {
      // 1 and 1.0 are one class, but 1.1 and 1.10 are two codes.
      const bool is_new = numbers.try_emplace(*number, fmt::format("{}", *number + 0.0)).second;
      numeric = numeric && (is_new || (is_whole(*number) && std::abs(*number) < 0x1p53));
    } else if (const auto [alike, is_new] = words.try_emplace(value_key(names[i]), names[i]); !is_new) {
      const std::vector<int>& codes = examples.classes.codes;
      bad_file(labels.place(std::ranges::find(codes, i) - codes.begin()),
               "the label is {} here and {} above, which differ only in letter case, spaces or a full stop. Spell them "
               "alike.",
               escaped(names[i]), escaped(alike->second));
    }
  }
  std::ranges::sort(names);
  if (!numeric || !words.empty()) return names;
  names.clear();
  for (const auto& [number, name] : numbers) names.push_back(name);
  return names;
}

/// Each name's index among the form's classes, by their names or their codes, or -1.
std::vector<int> match_classes(const std::vector<std::string>& names, const Table& labels, const Preprocessing& form) {
  std::vector<std::string> known = form.classes;
  known.insert(known.end(), form.class_codes.begin(), form.class_codes.end());
  std::vector<int> indices = match_names(names, known, labels.field(0).decimal);
  for (int& index : indices) index -= index >= std::ssize(form.classes) ? std::ssize(form.classes) : 0;
  return indices;
}

/// Those of the examples' classes that the form lacks.
std::vector<std::string> new_classes(const Examples& examples, const Preprocessing& form) {
  const std::vector<std::string> names = distinct_classes(examples);
  const std::vector<int> indices = match_classes(names, *examples.labels, form);
  std::vector<std::string> lacking;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (indices[i] < 0) lacking.push_back(names[i]);
  }
  return lacking;
}

/// Whole numbers from `first`, as names.
std::vector<std::string> numbered(int first, std::size_t count) {
  std::vector<std::string> names(count);
  for (std::string& name : names) name = std::to_string(first++);
  return names;
}

}  // namespace

void drop_unlabelled(Examples& examples, const Preprocessing& form) {
  Table& labels = *examples.labels;
  const bool classifies = form.task == Task::classification;
  if (classifies) examples.classes = class_words(labels);
  if (labels.width() > 1 || labels.field(0).verbatim) return;
  const std::vector<double> numbers = labels.numbers(0);
  // Among numbers a dash or "None" is a gap. Among words, or to a model that knows words, it is a class.
  const auto is_number = [](const std::string& name) { return parse_number(name, '.').has_value(); };
  const bool numeric =
      !classifies || (std::ranges::none_of(numbers, [](double value) { return std::isinf(value); }) &&
                      std::ranges::any_of(numbers, [](double value) { return std::isfinite(value); }) &&
                      std::ranges::all_of(form.classes, is_number));
  Rows kept;
  kept.reserve(numbers.size());
  for (std::size_t row = 0; row < numbers.size(); ++row) {
    if (numeric ? !std::isnan(numbers[row]) : examples.classes.codes[row] >= 0) kept.push_back(row);
  }
  const int64_t dropped = labels.rows() - std::ssize(kept);
  if (dropped == 0) return;
  if (kept.empty()) bad_file(label_title(labels), "all the labels are missing.");
  examples.note("left out: {} of {} rows, which have no label", dropped, labels.rows());
  labels.keep(kept);
  if (classifies) examples.classes = class_words(labels);
  examples.table.keep(kept);
  examples.row_numbers = std::move(kept);
}

void fit_labels(Examples& examples, const LoadOptions& options, Preprocessing& form) {
  const Table& labels = *examples.labels;
  form.task = options.task ? *options.task : decide_task(examples);
  drop_unlabelled(examples, form);
  form.outputs = static_cast<int64_t>(labels.width());
  if (form.task == Task::regression) return;
  check_limit(label_title(labels), "classes", std::ssize(examples.classes.names), limits::classes);
  form.classes = distinct_classes(examples);
  const auto are_among = [&](const std::vector<std::string>& codes) {
    return std::ranges::min(match_names(form.classes, codes, '.')) >= 0;
  };
  if (const auto codes = numbered(examples.first_code, examples.known_classes.size()); are_among(codes)) {
    form.classes = examples.known_classes;
    form.class_codes = codes;
  } else if (labels.delimiter == 0 && !labels.field(0).verbatim && are_among(numbered(0, 256))) {
    form.classes =
        numbered(0, std::stoi(form.classes.back()) + 1);  // An array's are indices, even if some never occur.
  }
  form.outputs = std::ssize(form.classes);
}

void adopt_classes(Examples& test, Preprocessing& form) {
  const std::vector<std::string> lacking = new_classes(test, form);
  if (lacking.empty() || lacking == distinct_classes(test)) return;  // With none in common, it is the wrong data.
  form.classes.insert(form.classes.end(), lacking.begin(), lacking.end());
  if (!form.class_codes.empty()) form.class_codes.insert(form.class_codes.end(), lacking.begin(), lacking.end());
  form.outputs = std::ssize(form.classes);
  test.notes.push_back("classes without training examples: " + list_of(lacking));
}

Tensor apply_labels(const Examples& examples, const Preprocessing& form) {
  if (!examples.labels) return {};
  const Table& labels = *examples.labels;
  if (form.task == Task::classification) {
    const std::vector<int> indices = match_classes(examples.classes.names, labels, form);
    if (std::ranges::min(indices) < 0) {
      bad_file(labels.file, "it has classes that the training data did not: {}. The known ones are {}.",
               list_of(new_classes(examples, form)), list_of(form.classes));
    }
    Tensor classes = raw::allocate({labels.rows()}, DType::i64);
    std::ranges::transform(examples.classes.codes, raw::data<int64_t>(classes),
                           [&](int code) { return indices[code]; });
    return classes;
  }
  if (labels.field(0).verbatim) bad_file(labels.file, "regression needs numbers, and folders give classes.");
  if (static_cast<int64_t>(labels.width()) != form.outputs) {
    bad_file(labels.file, "it has {} targets a row, but the model has {}.", labels.width(), form.outputs);
  }
  const std::vector<double> values = labels.width() == 1 ? labels.numbers(0) : labels.values.to_vector<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) labels.refuse_as_number(i / form.outputs, i % form.outputs, "");
  }
  return tensor(values, {labels.rows(), form.outputs});
}

}  // namespace reel::data
