// Which of a table's columns is the label, and which are the inputs.
#include <algorithm>
#include <charconv>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "reel/datasets/formats/text.hpp"
#include "reel/datasets/prepare/stages.hpp"

namespace reel::data {
namespace {

using Place = std::optional<std::size_t>;
using Places = std::vector<std::size_t>;

/// Finds columns by name: an exact match first, and each column once, so that equal names pair off in order.
class ColumnFinder {
 public:
  explicit ColumnFinder(const Table& table) : table_(table) {
    for (std::size_t i = table.width(); i-- > 0;) unused_[name_key(table.field(i).name)].push_back(i);
  }
  Place take(const std::string& name) {
    const std::string clean = clean_name(name);
    Places& alike = unused_[name_key(clean)];
    if (alike.empty()) return {};
    const auto exact =
        std::find_if(alike.rbegin(), alike.rend(), [&](auto i) { return table_.field(i).name == clean; });
    if (exact != alike.rend()) std::iter_swap(exact, alike.rbegin());
    const std::size_t column = alike.back();
    alike.pop_back();
    return column;
  }

 private:
  const Table& table_;
  std::unordered_map<std::string, Places> unused_;
};

std::size_t named_column(const Table& table, const std::string& name) {
  if (const Place column = table.header ? ColumnFinder(table).take(name) : Place{}) return *column;
  std::size_t number = name == "first" ? 1 : name == "last" ? table.width() : 0;
  while (name == "last" && number > 1 && table.field(number - 1).is_blank()) --number;  // After a trailing delimiter.
  if (std::ranges::all_of(name, is_digit)) std::from_chars(name.data(), name.data() + name.size(), number);
  if (number >= 1 && number <= table.width()) return number - 1;
  fail(ErrorCode::InvalidArgument, "{}: there is no column {}. Give a number from 1 to {}{}.", table.file,
       escaped(name), table.width(), table.header ? ", or one of " + list_of(table.names()) : "");
}

/// Whether a column names or numbers the rows, which a model could only learn by heart.
bool is_identifier(const Table& table, std::size_t column, bool leads) {
  const std::string& name = table.field(column).name;
  const std::string key = name_key(name);
  if (!table.header) {
    if (!leads || table.rows() < 10 || table.width() <= 3) return false;
    const std::vector<double> values = table.numbers(column);
    return (values[0] == 0 || values[0] == 1) &&
           std::ranges::adjacent_find(values, [](double a, double b) { return b != a + 1; }) == values.end();
  }
  if ((leads && name.empty()) || key == "id" || key.starts_with("unnamed:")) return true;
  const bool says_so = is_one_of(key, {"#", "no", "nr", "row", "rownames", "rownumber", "serialno", "index", "idx"}) ||
                       name.ends_with("Id") || name.ends_with("ID") || lower_case(name).ends_with("_id") ||
                       lower_case(name).ends_with(" id");
  return says_so && 10 * std::ssize(table.words(column).names) > 9 * table.rows() &&
         std::ranges::all_of(table.numbers(column), [](double value) { return !(value > std::floor(value)); });
}

/// Text, or a few whole numbers that repeat.
bool could_be_classes(const Table& table, std::size_t column) {
  std::unordered_set<double> seen;
  for (const double value : table.numbers(column)) {
    if (std::isinf(value)) return true;
    if (!std::isnan(value) && !is_whole(value)) return false;
    if (!std::isnan(value) && seen.insert(value).second && seen.size() > 40) return false;
  }
  return seen.size() > 1 && 2 * std::ssize(seen) <= table.rows();
}

/// Of pixels with a label at one end: the other end is a corner, which is nearly always black or white.
Place end_beside_pixels(const Table& table, const Places& columns) {
  const auto inked = [&](std::size_t column) {
    return std::ranges::count_if(table.numbers(column), [](double value) { return value != 0 && value != 255; });
  };
  const auto first = inked(columns.front());
  const auto last = inked(columns.back());
  return first > 4 * last ? columns.front() : last > 4 * first ? columns.back() : Place{};
}

/// The label and the reason, only where it is unmistakable.
std::pair<Place, const char*> guess_label(const Table& table, const Places& columns, bool regression) {
  if (columns.size() < 2 || (!table.header && picture_side(std::ssize(columns)) > 0)) return {};
  const auto named = [&](std::initializer_list<std::string_view> names) {
    Places found = columns;
    std::erase_if(found, [&](std::size_t i) { return !is_one_of(name_key(table.field(i).name), names); });
    return found;
  };
  if (const Places found = named({"label", "labels", "target", "targets"}); !found.empty()) {
    return {found.size() == 1 ? found[0] : Place{}, "by its name"};
  }
  // In the middle of a table a "class" is as often an input, and beside an x and more a "y" is a coordinate.
  Places found = regression ? Places{} : named({"class", "classes", "species", "digit", "outcome", "diagnosis"});
  if (found.empty() && (columns.size() == 2 || named({"x"}).empty())) found = named({"y"});
  if (found.size() == 1 && (found[0] == columns.front() || found[0] == columns.back()))
    return {found[0], "by its name and place"};
  if (regression ||
      std::ranges::any_of(columns, [&](std::size_t i) { return !std::ranges::all_of(table.field(i).name, is_digit); }))
    return {};
  if (picture_side(std::ssize(columns) - 1) > 0 && table.is_plain(columns[1])) {
    return {end_beside_pixels(table, columns), "as the other end is a corner pixel"};
  }
  const auto first = std::ranges::find_if(columns, [&](std::size_t i) { return could_be_classes(table, i); });
  return {first == columns.end() - 1 ? columns.back() : Place{}, "the last, and the only one that could hold classes"};
}

/// For each of a model's columns, where it is among `columns`, which may lack the label and what was left out.
std::vector<Place> match_by_place(const Table& table, Places columns, const Preprocessing& form, bool with_label) {
  for (;; columns.pop_back()) {
    for (const auto& [has_label, has_ignored] :
         {std::pair{true, true}, {with_label, !with_label}, {!with_label, with_label}, {false, false}}) {
      std::vector<Place> places;
      std::size_t count = 0;
      for (const Column& column : form.columns) {
        const bool present =
            column.role == Column::Role::feature || (column.role == Column::Role::label ? has_label : has_ignored);
        places.push_back(present && count++ < columns.size() ? columns[count - 1] : Place{});
      }
      if (count == columns.size()) return places;
    }
    if (columns.empty() || !table.field(columns.back()).is_blank() || columns.size() > form.columns.size() + 20)
      return {};
  }
}

/// The same by name, or by number for a form without names. Empty for pixels under other names, since any will do.
std::vector<Place> match_by_name(const Table& table, const Preprocessing& form, bool has_names) {
  ColumnFinder finder(table);
  std::vector<Place> places;
  std::vector<std::string> lacking;
  for (const Column& column : form.columns) {
    const std::string name = has_names ? column.name : std::to_string(places.size() + 1);
    if (!places.emplace_back(finder.take(name)) && column.role == Column::Role::feature) lacking.push_back(name);
  }
  if (lacking.empty()) return places;
  if (form.is_pictures()) return {};
  bad_file(table.file, "the model needs columns that are missing: {}. The table has {}.", list_of(lacking),
           list_of(table.names()));
}

Places all_columns(const Table& table) {
  Places columns(table.width());
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

}  // namespace

std::vector<bool> named_columns(const Table& table, const std::vector<std::string>& names) {
  std::vector<bool> named(table.width());
  for (const std::string& list : names) {
    const bool is_one_name = table.header && ColumnFinder(table).take(list);
    for (std::size_t begin = 0, end = 0; begin < list.size(); begin = end + 1) {
      end = is_one_name ? list.size() : std::min(list.find(',', begin), list.size());
      named[named_column(table, std::string(trim(list.substr(begin, end - begin))))] = true;
    }
  }
  return named;
}

std::vector<Column> fit_roles(Examples& examples, const LoadOptions& options) {
  const Table& table = examples.table;
  const bool is_text = table.delimiter != 0;
  Place label =
      options.label.empty() || examples.labels || table.width() == 0 ? Place{} : named_column(table, options.label);
  const std::vector<bool> ignored = named_columns(table, options.ignore);
  const std::vector<bool> kept = named_columns(table, options.keep);
  Places& features = examples.features = all_columns(table);
  if (!is_text && !table.header && !label && options.ignore.empty()) return {};
  features.clear();
  std::vector<Column> columns(table.width());
  for (std::size_t i = 0; i < table.width(); ++i) {
    columns[i] = {table.field(i).name, Column::Role::ignored};
    if (i == label || table.field(i).is_blank()) continue;
    if (ignored[i] || (is_text && !kept[i] && is_identifier(table, i, features.empty()))) {
      examples.note("not an input: {}, {}", table.title(i),
                    ignored[i] ? "as asked" : "which identifies the rows. LoadOptions::keep uses it");
    } else {
      features.push_back(i);
    }
  }
  const char* reason = "as asked";
  if (!label && is_text) std::tie(label, reason) = guess_label(table, features, options.task == Task::regression);
  if (label) {
    std::erase(features, *label);
    columns[*label].role = Column::Role::label;
    examples.labels = table.column(*label);
    examples.note("label: {}, {}", table.title(*label), reason);
  }
  for (const std::size_t i : features) columns[i].role = Column::Role::feature;
  return columns;
}

void match_columns(Examples& examples, const Preprocessing& form, const LoadOptions& options, bool with_labels) {
  const Table& table = examples.table;
  if (!examples.files.empty()) return;
  const bool is_array = table.delimiter == 0 && !table.header;
  const bool has_inputs_alone = static_cast<int64_t>(table.width()) == form.input_shape.numel();
  const bool has_names = std::ranges::any_of(form.columns, [](const Column& column) { return !column.name.empty(); });
  Place label = options.label.empty() || is_array ? Place{} : named_column(table, options.label);
  Places columns = all_columns(table);
  if (label) std::erase(columns, *label);
  std::vector<Place> places;
  if (table.header && (has_names || table.delimiter == 0)) {
    places = match_by_name(table, form, has_names);
  } else if (!form.columns.empty() && !(form.is_pictures() && (table.header || is_array))) {
    places = match_by_place(table, columns, form, with_labels && !label && !examples.labels);
    if (places.empty() && !form.is_pictures() && !(is_array && has_inputs_alone)) {
      bad_file(table.file, "it has {} columns, but the model was trained on {}, of which {} were inputs.",
               table.width(), form.columns.size(), form.features());
    }
  }
  if (places.empty()) examples.features = all_columns(table);
  // The form does not describe this file, as when a model of IDX pictures is given a table of pixels.
  if (places.empty() && !is_array && !has_inputs_alone)
    fit_roles(examples, {.task = form.task, .label = options.label});
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (form.columns[i].role == Column::Role::label && !label) label = places[i];
    if (form.columns[i].role == Column::Role::feature) examples.features.push_back(*places[i]);
  }
  if (label && std::ranges::count(examples.features, *label) > 0)
    bad_file(table.file, "{} is an input of the model, not its label.", table.title(*label));
  const bool by_place = label && options.label.empty() && !table.header && form.is_pictures() && table.rows() >= 10;
  if (by_place && end_beside_pixels(table, columns) == (*label == 0 ? table.width() - 1 : 0)) {
    bad_file(table.file, "its label seems to be at the other end than in training. Name it with LoadOptions::label.");
  }
  if (label) examples.labels = table.column(*label);
  if (!with_labels) examples.labels.reset();
}

void require_labels(const Examples& examples) {
  if (examples.labels) return;
  const Table& table = examples.table;
  if (!examples.files.empty())
    bad_file(table.file, "the pictures have no labels. Put them in a folder for each class.");
  if (table.delimiter == 0)
    bad_file(table.file, "the labels are missing. Save them as y beside x, or as y_train beside x_train.");
  const Places& columns = examples.features;
  std::string likely;
  for (std::size_t i = 0, shown = 0; i < columns.size(); ++i) {
    const bool at_an_end = i == 0 || i + 1 == columns.size();
    if (!at_an_end && columns.size() > 12 && (i > 100 || shown == 10 || !could_be_classes(table, columns[i]))) continue;
    likely += (shown++ == 0 ? " It may be " : i + 1 == columns.size() ? " or " : ", ") + table.title(columns[i]);
  }
  bad_file(table.file,
           "no column is plainly the label.{}. Give its name or number with LoadOptions::label, or say first or last.",
           likely);
}

}  // namespace reel::data
