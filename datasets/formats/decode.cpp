#include "reel/datasets/formats/decode.hpp"

#include <algorithm>
#include <filesystem>

#include "reel/datasets/formats/arrays.hpp"
#include "reel/datasets/formats/text.hpp"
#include "reel/tensor/raw.hpp"
#include "reel/tensor/strided.hpp"

namespace reel::data {
namespace {

Table read_array(const Part& part, const std::string& name) {
  if (!part.archive.empty())
    return Table::of(part.archive + ", array " + name, Archive(part.archive, part.bytes).read(name));
  Input input(name);
  const std::string extension = meaning_of(name).extension;
  if (extension == "npy" || is_npy(input.start())) return Table::of(name, parse_npy(std::move(input)));
  if (extension != "npz") return Table::of(name, parse_idx(std::move(input)));
  const Archive archive(name);  // KMNIST also comes as one .npz file an array.
  if (archive.arrays().size() > 1) bad_file(name, "it holds several arrays. Name the file rather than its folder.");
  return Table::of(name, archive.read(archive.arrays()[0]));
}

void name_known_classes(Examples& examples, const std::filesystem::path& path) {
  const auto folder = path.parent_path().filename() == "raw" ? path.parent_path().parent_path() : path.parent_path();
  const std::string key = name_key((folder.filename() / path.filename()).native());
  if (key.find("fashionmnist") != std::string::npos) {
    examples.known_classes = {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
                              "Sandal",      "Shirt",   "Sneaker",  "Bag",   "Ankle boot"};
  } else if (key.find("emnistletters") != std::string::npos) {
    for (char letter = 'A'; letter <= 'Z'; ++letter) examples.known_classes.emplace_back(1, letter);
    examples.first_code = 1;
  }
}

Examples decode_arrays(const Part& part, bool with_labels) {
  if (part.path.empty()) {
    fail(ErrorCode::Io, "{}: the images for {} are missing.", part.archive.empty() ? part.labels : part.archive,
         part.archive.empty() ? "these labels" : part.labels);
  }
  const Meaning meaning = meaning_of(part.path);
  const bool idx = meaning.extension == "idx";
  const std::string name = std::filesystem::path(part.path).filename();
  if (const std::size_t word = name.find("images");
      idx && part.labels.empty() && with_labels && word != std::string::npos) {
    fail(ErrorCode::Io, "{}: its labels are missing. Put {}labels-idx1-ubyte beside it, gzipped or not.", part.path,
         name.substr(0, word));
  }
  Examples examples{read_array(part, part.path)};
  Table& inputs = examples.table;
  examples.notes = {inputs.file};
  // EMNIST's files hold each picture with its rows and columns exchanged.
  if (idx && inputs.values.rank() == 3 && meaning.subset.starts_with("emnist"))
    inputs.values = strided::transpose(inputs.values, 1, 2).contiguous();
  if (part.labels.empty() || !with_labels) return examples;

  Table& labels = examples.labels.emplace(read_array(part, part.labels));
  if (labels.rows() != inputs.rows()) {
    bad_file(labels.file, "it holds {} labels, but {} holds {} examples.", labels.rows(), inputs.file, inputs.rows());
  }
  if (idx && labels.width() == 8) labels = labels.column(0);  // QMNIST: the class, then the writer and so on.
  name_known_classes(examples, part.archive.empty() ? part.path : part.archive);
  return examples;
}

Examples decode_table(const std::string& path, const CsvOptions& options) {
  CsvReader reader(path, options);
  Examples examples{reader.read()};
  const Table& table = examples.table;
  if (table.rows() == 0) bad_file(path, "there are no rows of data.");
  const auto is_total = [](std::string_view cell) {
    return is_one_of(lower_case(cell), {"total", "totals", "grand total", "sum", "average", "mean"});
  };
  if (!table.is_plain(0) && is_total(table.field(0).spelling(table.rows() - 1))) {
    const Table::Words words = table.words(0);
    if (std::ranges::count_if(words.codes, [&](int code) { return code >= 0 && is_total(words.names[code]); }) == 1) {
      bad_file(table.place(table.rows() - 1), "this is a row of totals. Remove it.");
    }
  }
  const char mark = table.delimiter;
  examples.notes = {path, fmt::format("{} columns between {}, {} a header{}", table.width(),
                                      mark == '\t'  ? "tabs"
                                      : mark == ' ' ? "spaces"
                                                    : fmt::format("'{}'", mark),
                                      table.header ? "with" : "without",
                                      table.fields.back().decimal == ',' ? ", decimal commas" : "")};
  if (reader.dialect().titles > 0) examples.note("lines skipped above the table: {}", reader.dialect().titles);
  if (!std::ranges::all_of(table.fields, is_utf8, &Field::text)) {
    examples.notes.emplace_back("text that is not UTF-8 is read as Windows-1252");
  }
  return examples;
}

}  // namespace

Examples decode(const Part& part, const CsvOptions& options, bool with_labels) {
  if (part.kind == Part::Kind::table) return decode_table(part.path, options);
  if (part.kind == Part::Kind::arrays) return decode_arrays(part, with_labels);
  Examples examples{.table = {part.path}, .files = part.files, .notes = part.notes};
  examples.notes.insert(examples.notes.begin(), part.path);
  Field folders{.verbatim = true};
  for (const std::string& folder : part.folders) folders.add(folder);
  if (!part.folders.empty()) examples.labels = Table::of(part.path, {folders});
  return examples;
}

}  // namespace reel::data
