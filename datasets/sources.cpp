#include "reel/datasets/sources.hpp"

#include <algorithm>
#include <filesystem>

#include "reel/datasets/examples.hpp"
#include "reel/datasets/readers/picture.hpp"
#include "reel/datasets/readers/table.hpp"
#include "reel/datasets/readers/text.hpp"
#include "reel/datasets/rows.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::data {
namespace {

namespace fs = std::filesystem;
using Split = Meaning::Split;
using Role = Meaning::Role;

/// A file, or an array in an archive.
struct Entry {
  std::string name;
  Meaning meaning;
};
using ArrayReader = std::function<Tensor(const std::string& name)>;

/// The paths within a folder, sorted, without hidden files.
std::vector<std::string> list_files(const fs::path& folder, int deepest) {
  std::vector<std::string> files;
  const std::size_t prefix = (folder / "").native().size();
  try {
    for (fs::recursive_directory_iterator it(folder, fs::directory_options::follow_directory_symlink); it != end(it);
         ++it) {
      const std::string name = it->path().filename();
      const bool hidden = name.starts_with('.') || name == "__MACOSX";
      const bool is_folder = it->is_directory();
      if (!hidden && !is_folder && !it->is_other()) files.push_back(it->path().native().substr(prefix));
      const bool loops =
          is_folder && it->is_symlink() &&
          (canonical(it->path().parent_path()) / "").native().starts_with((canonical(*it) / "").native());
      if (hidden || loops || it.depth() == deepest) it.disable_recursion_pending();
    }
  } catch (const fs::filesystem_error& error) {
    fail(ErrorCode::Io, "{}: cannot list all of it: {}.", folder.native(), error.code().message());
  }
  std::ranges::sort(files);
  return files;
}

/// KMNIST also comes as one .npz file an array.
Tensor read_array_file(const std::string& path) {
  Input input(path);
  const std::string extension = meaning_of(path).extension;
  if (extension == "npy" || is_npy(input.start())) return parse_npy(std::move(input));
  if (extension != "npz") return parse_idx(std::move(input));
  const Archive archive(path);
  if (archive.arrays().size() > 1) bad_file(path, "it holds several arrays. Name the file rather than its folder.");
  return archive.read(archive.arrays()[0]);
}

/// Names the classes of the well-known sets whose files hold only numbers.
void name_classes(Dataset& dataset, const fs::path& path) {
  Preprocessing& form = dataset.preprocessing;
  const fs::path folder =
      path.parent_path().filename() == "raw" ? path.parent_path().parent_path() : path.parent_path();
  const std::string key = name_key((folder.filename() / path.filename()).native());
  std::vector<std::string> names;
  int first_code = 0;
  if (key.find("fashionmnist") != std::string::npos) {
    names = {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"};
  } else if (key.find("emnistletters") != std::string::npos) {
    for (char letter = 'A'; letter <= 'Z'; ++letter) names.emplace_back(1, letter);
    first_code = 1;
  }
  if (names.empty() || form.classes.empty() || form.classes[0] != "0") return;
  if (form.classes.back() != std::to_string(form.outputs - 1)) return;
  if (form.outputs > first_code + std::ssize(names) || range_of(dataset.targets()).low < first_code) return;
  for (int64_t& label : std::span(raw::data<int64_t>(dataset.targets()), dataset.size())) label -= first_code;
  form.outputs = std::ssize(names);
  form.classes = std::move(names);
  for (int64_t i = 0; i < form.outputs; ++i) form.class_codes.push_back(std::to_string(first_code + i));
}

/// EMNIST's files hold each picture with its rows and columns exchanged.
void transpose_in_place(const Tensor& pictures) {
  const int64_t side = pictures.size(1);
  auto* picture = raw::data<std::uint8_t>(pictures);
  for (int64_t i = 0; i < pictures.size(0); ++i, picture += side * side) {
    for (int64_t y = 0; y < side; ++y) {
      for (int64_t x = 0; x < y; ++x) std::swap(picture[y * side + x], picture[x * side + y]);
    }
  }
}

/// `archive` is empty for arrays that are files.
Dataset read_arrays(const std::string& archive, const Entry& inputs, const std::optional<Entry>& labels,
                    const ArrayReader& read, const Request& request) {
  const auto title = [&](const Entry& entry) {
    return archive.empty() ? entry.name : archive + ", array " + entry.name;
  };
  const bool idx = inputs.meaning.extension == "idx";
  const std::string name = fs::path(inputs.name).filename();
  if (const std::size_t word = name.find("images");
      idx && !labels && request.wants_labels && word != std::string::npos) {
    fail(ErrorCode::Io, "{}: its labels are missing. Put {}labels-idx1-ubyte beside it, gzipped or not.", inputs.name,
         name.substr(0, word));
  }
  const Tensor values = read(inputs.name);
  const bool squares = values.dtype() == DType::u8 && values.rank() == 3 && values.size(1) == values.size(2);
  if (idx && squares && inputs.meaning.subset.starts_with("emnist")) transpose_in_place(values);
  Dataset dataset = from_values(title(inputs), values, request);
  dataset.notes.push_back(title(inputs));
  if (!labels || !request.wants_labels) return dataset;

  Tensor numbers = read(labels->name);
  if (numbers.rank() == 0 || numbers.size(0) != dataset.size()) {
    bad_file(title(*labels), "it holds {} labels, but {} holds {} examples.", numbers.rank() == 0 ? 1 : numbers.size(0),
             title(inputs), dataset.size());
  }
  const bool qmnist = idx && numbers.rank() == 2 && numbers.size(1) == 8 && !request.is_regression();
  if (qmnist)
    numbers = raw::view(numbers, {numbers.size(0)}, {8}).contiguous();  // The class, then the writer and so on.
  add_labels(dataset, title(*labels), {.values = numbers, .are_indices = true}, request);
  name_classes(dataset, archive.empty() ? inputs.name : archive);
  return dataset;
}

/// Calls reader(split), which is empty for an absent one, for the splits that are wanted.
Source pick_splits(const std::function<Source::Reader(Split)>& reader) {
  Source source{reader(Split::train), reader(Split::test)};
  if (!source.train) source.train = reader(Split::none);
  if (!source.test) source.test = reader(Split::validation);
  return source;
}

/// Pairs the inputs of one subset with their labels. Of copies of a file, packed and not, the first is taken.
Source pair_arrays(const std::string& archive, const std::vector<Entry>& entries, const std::string& subset,
                   const ArrayReader& read) {
  return pick_splits([&](Split split) -> Source::Reader {
    const auto find = [&](Role role, const std::string& wanted) -> std::optional<Entry> {
      const auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
        return entry.meaning.split == split && entry.meaning.role == role && entry.meaning.subset == wanted;
      });
      return found == entries.end() ? std::nullopt : std::optional(*found);
    };
    const std::optional<Entry> inputs = find(Role::inputs, subset);
    std::optional<Entry> labels = find(Role::labels, subset);
    if (!inputs && labels && split != Split::none) {
      return [labels, archive](const Request&) -> Dataset {
        fail(ErrorCode::Io, "{}: the images for {} are missing.", archive.empty() ? labels->name : archive,
             archive.empty() ? "these labels" : labels->name);
      };
    }
    if (!inputs) return {};
    if (!labels) labels = find(Role::labels, "");
    return [=](const Request& request) { return read_arrays(archive, *inputs, labels, read, request); };
  });
}

/// The one dataset among the entries. Copies count as one, and so does Kaggle's folder that is named like its file.
const Entry* sole_inputs(const std::string& place, const std::vector<Entry>& entries) {
  const auto home = [](const Entry& entry) {
    const fs::path folder = fs::path(entry.name).parent_path();
    const Meaning meaning = meaning_of(folder);
    return meaning.extension == "idx" || meaning.split != Split::none ? folder.parent_path() : folder;
  };
  const Entry* first = nullptr;
  for (const Entry& entry : entries) {
    if (entry.meaning.role != Role::inputs) continue;
    if (first == nullptr) first = &entry;
    if (entry.meaning.subset == first->meaning.subset && home(entry) == home(*first)) continue;
    bad_file(place, "it holds more than one dataset, such as {} and {}. Name one file.", first->name, entry.name);
  }
  return first;
}

std::vector<Entry> entries_of(const fs::path& folder, const std::vector<std::string>& files,
                              std::initializer_list<std::string_view> extensions) {
  std::vector<Entry> entries;
  for (const std::string& file : files) {
    Meaning meaning = meaning_of(file);
    if (is_one_of(meaning.extension, extensions)) entries.push_back({folder / file, std::move(meaning)});
  }
  return entries;
}

Source::Reader table_reader(const std::string& path) {
  return [path](const Request& request) {
    const Table table = parse_table(Input(path), request);
    const bool categories = table.features.size(1) > std::ssize(table.layout.features);
    Dataset dataset = categories ? Dataset(table.features) : from_values(path, table.features, request);
    dataset.preprocessing.columns = table.layout.columns;
    dataset.notes = table.notes();
    dataset.notes.insert(dataset.notes.begin(), path);
    add_labels(dataset, table.layout.label ? path + ", " + table.layout.title(*table.layout.label) : path, table.labels,
               request);
    return dataset;
  };
}

/// An array, with the labels and the test split that lie beside it.
Source locate_beside(const fs::path& path, const Request& request) {
  Entry named{path, meaning_of(path)};
  if (named.meaning.role == Role::none) named.meaning.role = Role::inputs;
  const fs::path folder = path.parent_path();
  std::vector<Entry> entries = entries_of(folder, list_files(folder.empty() ? "." : folder, 0), {"idx", "npy", "npz"});
  entries.insert(entries.begin(), named);
  // To evaluate on a file of training data is to ask for that file.
  if (request.trained != nullptr || named.meaning.split != Split::train) {
    std::erase_if(entries, [&](const Entry& entry) { return entry.meaning.split != named.meaning.split; });
  }
  return pair_arrays("", entries, named.meaning.subset, read_array_file);
}

Source locate_file(const std::string& path, const Request& request) {
  Input input(path);
  const std::string_view start = input.start();
  const std::string extension = meaning_of(path).extension;
  if (is_picture(start) || is_picture_name(path)) {
    return {[path](const Request& asked) { return read_pictures({path}, {}, asked); }};
  }
  if (extension == "npz") {
    const Archive archive(path);
    return archive.arrays().size() > 1 ? archive_source(archive) : locate_beside(path, request);
  }
  if (is_idx(start) || is_npy(start) || extension == "idx" || extension == "npy") return locate_beside(path, request);
  return {table_reader(path)};
}

Source locate_folder(const std::string& path, const Request& request) {
  const std::vector<std::string> files = list_files(path, 12);
  const std::vector<Entry> arrays = entries_of(path, files, {"idx", "npy", "npz"});
  const bool paired = std::ranges::any_of(arrays, [](const Entry& entry) {
    return entry.meaning.role == Role::labels || entry.meaning.extension != "npz";
  });
  if (const Entry* inputs = paired ? sole_inputs(path, arrays) : nullptr) {
    return pair_arrays("", arrays, inputs->meaning.subset, read_array_file);
  }
  Source source = picture_source(path, files, request);
  if (source.train || source.test) return source;

  const std::vector<Entry> singles = entries_of(path, files, {"csv", "tsv", "data", "npz"});
  if (singles.size() == 1) return locate_file(singles[0].name, request);
  source = pick_splits([&](Split split) -> Source::Reader {
    const auto is_it = [&](const Entry& entry) { return split != Split::none && entry.meaning.split == split; };
    if (std::ranges::count_if(singles, is_it) != 1) return {};
    return locate_file(std::ranges::find_if(singles, is_it)->name, request).train;
  });
  if (source.train) return source;
  if (!singles.empty())
    bad_file(path, "it holds several tables, such as {} and {}. Name one.", singles[0].name, singles[1].name);
  bad_file(path, "no data was found in it: no IDX images, pictures, tables or NumPy arrays.");
}

}  // namespace

Meaning meaning_of(const std::string& path) {
  std::string name = lower_case(path.substr(path.rfind('/') + 1));
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  Meaning meaning;
  if (const std::size_t dot = name.rfind('.'); dot != std::string::npos && name.size() - dot <= 5) {
    meaning.extension = name.substr(dot + 1);
    name.resize(dot);
  }
  for (std::size_t begin = 0, end = 0; begin < name.size(); begin = end + 1) {
    end = std::min(name.find_first_of("-_. ", begin), name.size());
    const std::string word = name.substr(begin, end - begin);
    if (is_one_of(word, {"train", "training"})) {
      meaning.split = Split::train;
    } else if (is_one_of(word, {"test", "testing", "t10k"})) {
      meaning.split = Split::test;
    } else if (is_one_of(word, {"val", "valid", "validation"})) {
      meaning.split = Split::validation;
    } else if (is_one_of(word, {"y", "label", "labels", "target", "targets"})) {
      meaning.role = Role::labels;
    } else if (is_one_of(word, {"x", "image", "images", "imgs", "inputs", "features", "data"})) {
      if (meaning.role == Role::none) meaning.role = Role::inputs;
    } else if (is_one_of(word, {"idx1", "idx2", "idx3", "ubyte", "int"})) {
      if (meaning.extension.empty() && word != "int") meaning.extension = "idx";
    } else {
      meaning.subset += word;
    }
  }
  return meaning;
}

Source archive_source(const Archive& archive) {
  std::vector<Entry> entries;
  for (const std::string& name : archive.arrays()) {
    const bool unnamed_pair = archive.arrays().size() == 2 && (name == "arr_0" || name == "arr_1");
    entries.push_back({name, meaning_of(!unnamed_pair ? name : name == "arr_0" ? "x" : "y")});
  }
  const Entry* inputs = sole_inputs(archive.name(), entries);
  if (inputs == nullptr) {
    bad_file(archive.name(), "its arrays are {}. Name them x and y, or x_train, y_train, x_test and y_test.",
             list_of(archive.arrays()));
  }
  const auto read = [archive](const std::string& name) { return archive.read(name); };
  return pair_arrays(archive.name(), entries, inputs->meaning.subset, read);
}

Source locate(const std::string& path, const Request& request) {
  std::error_code reported_on_opening;
  Source source =
      fs::is_directory(path, reported_on_opening) ? locate_folder(path, request) : locate_file(path, request);
  if (!source.train && !source.test) bad_file(path, "it holds labels, and the examples that go with them are missing.");
  return source;
}

}  // namespace reel::data
