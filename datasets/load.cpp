// The stages in order: locate, decode, split, fit, apply.
#include "reel/datasets/load.hpp"

#include <algorithm>
#include <future>
#include <numeric>

#include "reel/datasets/formats/text.hpp"
#include "reel/datasets/prepare/encoding.hpp"
#include "reel/datasets/prepare/stages.hpp"
#include "reel/tensor/runtime/pool.hpp"
#include "reel/tensor/runtime/settings.hpp"

namespace reel::data {
namespace {

/// Returns work(manifest). It names the path if memory runs out, and gives back the buffers that reading has left.
template <class Work>
auto with_located(const std::string& path, Purpose purpose, const Work& work) {
  auto result = within_memory(path, [&] { return work(locate(path, purpose)); });
  pool::trim();
  return result;
}

/// Any bytes can be taken for a table. Only when that has failed does it ask what else they are.
template <class Work>
auto or_look_alike(const Part& part, const Work& work) try {
  return work();
} catch (const Error& error) {
  if (error.code() != ErrorCode::Io && part.kind == Part::Kind::table)
    refuse_look_alike(part.path, Input(part.path).start());
  throw;
}

CsvOptions csv_options(const LoadOptions& options, const Preprocessing& form = {}) {
  if (options.decimal != 0 && options.decimal != '.' && options.decimal != ',') {
    fail(ErrorCode::InvalidArgument, "LoadOptions::decimal must be a point or a comma.");
  }
  if (const char mark = options.delimiter; mark == '"' || mark == '\n' || mark == '\r' || (mark & 0x80) != 0) {
    fail(ErrorCode::InvalidArgument, "LoadOptions::delimiter must be an ASCII character, and no quote or line break.");
  }
  CsvOptions csv{options.delimiter,     options.decimal, options.header, {options.label},
                 !form.columns.empty(), form.delimiter,  form.decimal};
  for (const Column& column : form.columns) csv.names.push_back(column.name);
  return csv;
}

/// Decodes a part, and finds the form's columns in it. Rows that lack a wanted label are left out.
Examples decode_as(const Part& part, const Preprocessing& form, const LoadOptions& options, bool with_labels,
                   std::future<Examples> begun = {}) {
  return or_look_alike(part, [&] {
    Examples examples = begun.valid() ? begun.get() : decode(part, csv_options(options, form), with_labels);
    match_columns(examples, form, options, with_labels);
    if (with_labels) require_labels(examples);
    if (with_labels) drop_unlabelled(examples, form);
    return examples;
  });
}

/// Decodes a part, and fits the roles of its columns and its labels.
Examples decode_anew(const Part& part, Preprocessing& form, const LoadOptions& options, bool needs_labels) {
  return or_look_alike(part, [&] {
    Examples examples = decode(part, csv_options(options), true);
    form.columns = fit_roles(examples, options);
    if (needs_labels) require_labels(examples);
    if (examples.labels) fit_labels(examples, options, form);
    return examples;
  });
}

/// Kaggle's test.csv has none.
bool has_labels(const Part& part, const Preprocessing& form, const LoadOptions& options) {
  if (part.kind == Part::Kind::pictures) return !part.folders.empty();
  if (part.kind == Part::Kind::arrays) return !part.labels.empty() || meaning_of(part.path).extension == "idx";
  const Dialect dialect =
      or_look_alike(part, [&] { return CsvReader(part.path, csv_options(options, form)).dialect(); });
  const auto label = std::ranges::find(form.columns, Column::Role::label, &Column::role);
  if (label == form.columns.end() || !dialect.header || label->name.empty())
    return dialect.names.size() >= form.columns.size();
  return std::ranges::count(dialect.names, name_key(label->name), name_key) > 0;
}

/// The first of the test and the validation split that has labels, or null.
const Part* held_out(const Manifest& manifest, const Preprocessing& form, const LoadOptions& options) {
  if (manifest.test && has_labels(*manifest.test, form, options)) return &*manifest.test;
  return manifest.validation && has_labels(*manifest.validation, form, options) ? &*manifest.validation : nullptr;
}

const Part& last_part(const Manifest& manifest) {
  return manifest.test ? *manifest.test : manifest.validation ? *manifest.validation : *manifest.train;
}

Part part_to_test_on(const Manifest& manifest, const Preprocessing& form, const LoadOptions& options) {
  const Part* part = held_out(manifest, form, options);
  return part != nullptr ? *part : manifest.train.value_or(last_part(manifest));
}

/// Returns the rows that `split` leaves for training. Unless the form is `fitted`, it fits the rest of it from them.
Rows split_and_fit(Examples& examples, Preprocessing& form, const LoadOptions& options, SplitOptions split,
                   bool fitted) {
  const Tensor targets = apply_labels(examples, form);
  Rows training = training_rows(std::max<int64_t>(examples.table.rows(), std::ssize(examples.files)), targets, split);
  if (!fitted) {
    if (targets.defined() && form.task == Task::regression) form.target_scaling = measure_targets(targets, training);
    if (!fit_pictures(examples, training, options, form)) fit_inputs(examples, targets, training, options, form);
  } else if (!examples.files.empty()) {  // Training pictures show the framing, and are not brought to it.
    examples.pictures = apply_pictures(examples, {.input_shape = form.input_shape});
  }
  pool::trim();  // The inputs are about to be made beside the cells, and that is the peak.
  return training;
}

/// With a form that is `fitted`, it decides nothing.
Splits load_splits(const std::string& path, const Manifest& manifest, const LoadOptions& options, Preprocessing form,
                   bool fitted) {
  if (!manifest.train)
    bad_file(path,
             "it holds only a test split, and the training files are missing. It can serve as LoadOptions::test.");
  // Arrays need no form to be decoded. Unpacking both splits at once takes a seventh off gzipped Fashion-MNIST.
  std::future<Examples> begun;
  if (options.test.empty() && manifest.test && !manifest.test->labels.empty() && num_threads() > 1)
    begun = std::async([&] { return decode(*manifest.test, {}, true); });
  Examples examples =
      fitted ? decode_as(*manifest.train, form, options, true) : decode_anew(*manifest.train, form, options, true);
  if (form.task == Task::classification && form.outputs < 2) {
    bad_file(path, "every example is of the class {}, so there is nothing to learn.", list_of(form.classes));
  }
  const Part* own_test = options.test.empty() ? held_out(manifest, form, options) : nullptr;
  const bool separate = own_test != nullptr || !options.test.empty();
  if (manifest.test && manifest.validation && own_test == &*manifest.test)
    examples.notes.push_back("not used: " + manifest.validation->path);
  const Rows training = split_and_fit(examples, form, options, separate ? SplitOptions{0} : options.split, fitted);
  if (!separate) {
    const Dataset all = apply(std::move(examples), form);
    Splits splits = split_at(all, training, options.split, true);
    if (splits.test.size() > 0 || options.split.test_fraction == 0) return splits;
    bad_file(path, "its {} rows of {} are too few to hold any out for testing.", splits.train.size(),
             form.task == Task::regression ? "numbers" : fmt::format("{} classes", form.outputs));
  }
  LoadOptions rest = options;
  if (!form.columns.empty()) rest.label.clear();  // A test table has the form's label, wherever that stands.
  const Part part =
      own_test != nullptr ? *own_test : part_to_test_on(locate(options.test, Purpose::evaluation), form, rest);
  Examples test = decode_as(part, form, rest, true, std::move(begun));
  if (!fitted && form.task == Task::classification) adopt_classes(test, form);
  return {apply(std::move(examples), form), apply(std::move(test), form)};
}

Dataset read_part(const Part& part, LoadOptions options) {
  Preprocessing form;
  Examples examples = decode_anew(part, form, options, false);
  options.bins = 0;
  or_look_alike(part, [&] { split_and_fit(examples, form, options, {0}, false); });
  form.input_scaling = form.target_scaling = {};
  return apply(std::move(examples), form);
}

}  // namespace

Splits load(const std::string& path, const LoadOptions& options) {
  return with_located(path, Purpose::training,
                      [&](const Manifest& found) { return load_splits(path, found, options, {}, false); });
}

Splits reload(const std::string& path, const Preprocessing& trained, const LoadOptions& options) {
  return with_located(path, Purpose::training,
                      [&](const Manifest& found) { return load_splits(path, found, options, trained, true); });
}

Splits load_archive(const std::string& name, std::string_view bytes) {
  return within_memory(name, [&] { return load_splits(name, locate_in_archive(name, bytes), {}, {}, false); });
}

Splits read(const std::string& path, const LoadOptions& options) {
  return with_located(path, Purpose::training, [&](Manifest found) {
    if (!options.test.empty()) found.test = last_part(locate(options.test, Purpose::evaluation));
    return Splits{found.train ? read_part(*found.train, options) : Dataset{},
                  found.test || found.validation ? read_part(last_part(found), options) : Dataset{}};
  });
}

Dataset load_labelled(const std::string& path, const Preprocessing& trained, const LoadOptions& options) {
  return with_located(path, Purpose::evaluation, [&](const Manifest& found) {
    return apply(decode_as(part_to_test_on(found, trained, options), trained, options, true), trained);
  });
}

Dataset load_inputs(const std::string& path, const Preprocessing& trained, const LoadOptions& options) {
  return with_located(path, Purpose::prediction, [&](const Manifest& found) {
    return apply(decode_as(last_part(found), trained, options, false), trained);
  });
}

void stream_inputs(const std::string& path, const Preprocessing& trained, const LoadOptions& options,
                   const std::function<void(const Dataset&)>& take) {
  const Part part = last_part(locate(path, Purpose::prediction));
  const auto pass_on = [&](Examples examples) {
    examples.notes.clear();
    take(apply(std::move(examples), trained));
  };
  if (part.kind != Part::Kind::table) return pass_on(decode_as(part, trained, options, false));
  or_look_alike(part, [&] {
    const int64_t width = std::ssize(trained.columns) + 1;
    // A million cells and answers, and enough rows to be worth matching the columns for.
    const int64_t cells_a_part = width * std::max<int64_t>((1 << 20) / (width + trained.outputs), 32);
    CsvReader reader(part.path, csv_options(options, trained));
    int64_t done = 0;
    for (Examples examples; (examples = {reader.read(cells_a_part)}).table.rows() > 0;) {
      examples.row_numbers.resize(examples.table.rows());
      std::iota(examples.row_numbers.begin(), examples.row_numbers.end(),
                std::exchange(done, done + examples.table.rows()));
      match_columns(examples, trained, options, false);
      pass_on(std::move(examples));
    }
  });
}

}  // namespace reel::data
