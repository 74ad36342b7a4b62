#include "reel/datasets/readers/layout.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <unordered_set>

#include "reel/datasets/readers/text.hpp"

namespace reel::data {
namespace {

using Cells = std::vector<std::string>;  // Trimmed, and without the empty ones at the end.
using Head = std::vector<Cells>;

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }
bool is_word(std::string_view cell) { return !is_missing(cell) && !is_number(cell); }
std::string_view cell_of(const Cells& row, std::size_t i) { return i < row.size() ? row[i] : std::string_view{}; }

/// How surely a column's name marks the label: 2, 1, or 0 for not at all.
int label_rank(std::string_view name) {
  const std::string key = name_key(name);
  if (is_one_of(key, {"label", "labels", "target", "targets"})) return 2;
  return is_one_of(key, {"class", "classes", "species", "digit", "outcome", "diagnosis"}) ? 1 : 0;
}

Head read_head(Records records) {
  Head head;
  for (std::size_t cells = 0; head.size() < 200 && (head.size() < 8 || cells < 50'000) && records.next();) {
    Cells& row = head.emplace_back();
    for (std::size_t i = 0; i < records.size(); ++i) row.emplace_back(trim(records[i]));
    while (row.back().empty()) row.pop_back();
    cells += row.size();
  }
  return head;
}

/// The commonest number of cells in a record. Of equally common ones, it is the one that comes last.
std::size_t usual_width(const Head& head) {
  std::unordered_map<std::size_t, int> counts;
  std::size_t usual = 0;
  for (const Cells& row : head) {
    const int count = ++counts[row.size()];
    if (count >= counts[usual]) usual = row.size();
  }
  return usual;
}

/// Takes the first delimiter that splits the usual record. The comma comes late because it is a decimal mark too.
Head find_delimiter(const Records& records, Layout& layout) {
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    Head head = read_head(records.preview(delimiter));
    if (usual_width(head) < 2) continue;
    const auto has_number = [](const Cells& row) {
      return std::ranges::any_of(row, [](const std::string& cell) { return !is_word(cell); });
    };
    // "1,2,red;green" is split by commas: the other delimiter leaves no number.
    const bool finds_numbers = std::ranges::any_of(head, has_number);
    if (!finds_numbers && usual_width(read_head(records.preview(','))) > usual_width(head)) continue;
    layout.delimiter = delimiter;
    return head;
  }
  layout.delimiter = '\t';
  return read_head(records.preview('\t'));
}

/// Column names that are numbers go up evenly: pandas's 0, 1, 2, or a longer run such as years or wavelengths.
bool are_numbered_names(const std::vector<double>& numbers, bool beside_words) {
  if (numbers.size() < 3) return false;
  const double step = numbers[1] - numbers[0];
  const bool even =
      std::ranges::adjacent_find(numbers, [&](double a, double b) { return b - a != step; }) == numbers.end();
  return even && ((numbers[0] == 0 && step == 1) || (beside_words && step != 0 && numbers.size() >= 5));
}

bool is_header(const Head& head, std::size_t first, const LoadOptions& options) {
  const Cells& row = head[first];
  const auto below = std::span(head).subspan(first + 1);
  std::vector<double> numbers;
  std::size_t words = 0;
  bool above_a_number = false;
  bool names_the_label = false;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (is_number(row[i])) numbers.push_back(parse_number(row[i], '.').value_or(0));
    if (!is_word(row[i])) continue;
    // A word that comes again in its column is a value, unless the whole header has been repeated.
    const auto repeats = [&](const Cells& other) { return cell_of(other, i) == row[i] && other != row; };
    if (std::ranges::any_of(below, repeats)) return false;
    ++words;
    above_a_number = above_a_number || (!below.empty() && is_number(cell_of(below[0], i)));
    names_the_label = names_the_label || label_rank(row[i]) > 0 || name_key(row[i]) == name_key(options.label);
  }
  return numbers.empty() || names_the_label || (above_a_number && words >= numbers.size()) ||
         are_numbered_names(numbers, words > 0);
}

/// Titles, comments and export details: they start with a word and do not fill the table's width.
int64_t count_titles(const Head& head, std::size_t width, const LoadOptions& options) {
  const auto filled = [](const Cells& row) { return row.size() - std::ranges::count(row, ""); };
  std::size_t first = 0;
  for (; first + 1 < head.size(); ++first) {
    const Cells& row = head[first];
    const std::string& lead = *std::ranges::find_if(row, [](const std::string& cell) { return !cell.empty(); });
    if (!is_word(lead) || (row.size() == width && 2 * filled(row) > width)) break;
  }
  // With no header after it, a record of several cells is the header or a row, and must not vanish.
  const bool doubtful = first > 0 && filled(head[first - 1]) > 1 && !head[first - 1][0].starts_with('#');
  return static_cast<int64_t>(doubtful && !is_header(head, first, options) ? first - 1 : first);
}

bool are_distinct(const Head& rows, std::size_t column) {
  std::unordered_set<std::string_view> seen;
  return std::ranges::all_of(rows, [&](const Cells& row) { return seen.insert(cell_of(row, column)).second; });
}

/// Takes the titles and the header off the head, and names the columns.
void find_columns(const Records& records, Head& head, const LoadOptions& options, Layout& layout) {
  const std::size_t width = usual_width(head);
  layout.titles = count_titles(head, width, options);
  head.erase(head.begin(), head.begin() + layout.titles);
  layout.header = is_header(head, 0, options);
  Cells names(width);
  if (layout.header) {
    names = std::move(head[0]);
    head.erase(head.begin());
    if (names[0].starts_with("# ")) names[0] = trim(names[0].substr(2));  // numpy.savetxt
    if (names[0] == "#" && names.size() == width + 1) names.erase(names.begin());
    const bool has_row_names = names.size() + 1 == width && head.size() > 1 && are_distinct(head, 0);  // R's tables
    if (has_row_names && layout.delimiter != ',') names.insert(names.begin(), "");
  }
  for (std::string& name : names) {
    records.check_encoding(name);
    const std::size_t column = layout.columns.size();
    const auto count = [&](bool (*test)(std::string_view)) {
      return std::ranges::count_if(head, [&](const Cells& row) { return test(cell_of(row, column)); });
    };
    const auto words = count(is_word);
    layout.is_text.push_back(words > 0 && words > count(is_number));
    layout.columns.push_back({.name = std::move(name)});
  }
}

/// The mark of the first number that can be read in only one way.
char find_decimal(const Head& rows, const Layout& layout) {
  for (const Cells& row : rows) {
    for (std::size_t i = 0; i < std::min(row.size(), layout.columns.size()); ++i) {
      if (layout.is_text[i] || row[i].find_first_of(".,") == std::string::npos) continue;
      const bool with_point = parse_number(row[i], '.').has_value();
      if (with_point != parse_number(row[i], ',').has_value()) return with_point ? '.' : ',';
    }
  }
  return 0;
}

/// Finds columns by name: an exact match first, and each column once, so that equal names pair off in order.
class ColumnFinder {
 public:
  explicit ColumnFinder(const std::vector<Column>& columns) : columns_(columns) {
    for (std::size_t i = columns.size(); i-- > 0;) unused_[name_key(columns[i].name)].push_back(i);
  }
  std::optional<std::size_t> take(const std::string& name) {
    std::vector<std::size_t>& alike = unused_[name_key(name)];
    if (alike.empty()) return {};
    const auto exact = std::find_if(alike.rbegin(), alike.rend(), [&](auto i) { return columns_[i].name == name; });
    if (exact != alike.rend()) std::iter_swap(exact, alike.rbegin());
    const std::size_t column = alike.back();
    alike.pop_back();
    return column;
  }

 private:
  const std::vector<Column>& columns_;
  std::unordered_map<std::string, std::vector<std::size_t>> unused_;
};

Cells names_of(const std::vector<Column>& columns) {
  Cells names;
  for (const Column& column : columns) names.push_back(column.name);
  return names;
}

std::size_t named_column(const std::string& file, const Layout& layout, const std::string& name) {
  if (const auto column = layout.header ? ColumnFinder(layout.columns).take(name) : std::nullopt) return *column;
  const std::size_t width = layout.columns.size();
  std::size_t number = name == "first" ? 1 : name == "last" ? width : 0;
  if (std::ranges::all_of(name, is_digit)) std::from_chars(name.data(), name.data() + name.size(), number);
  if (number >= 1 && number <= width) return number - 1;
  fail(ErrorCode::InvalidArgument, "{}: there is no column {}. Give a number from 1 to {}{}.", file, in_quotes(name),
       width, layout.header ? ", or one of " + list_of(names_of(layout.columns)) : "");
}

/// Row numbers, identifiers and unused columns: what a model could only learn by heart.
bool is_bookkeeping(const Head& rows, const Layout& layout, std::size_t column, bool leads) {
  const std::string& name = layout.columns[column].name;
  const std::string key = name_key(name);
  const auto each = [&](const auto& test) {
    return std::ranges::all_of(rows, [&](const Cells& row) { return test(cell_of(row, column), &row - rows.data()); });
  };
  if (name.empty() && each([](std::string_view cell, int64_t) { return cell.empty(); })) return true;
  if (layout.header && ((leads && name.empty()) || key == "id" || key.starts_with("unnamed:"))) return true;
  const bool says_so = is_one_of(key, {"#", "no", "nr", "row", "rownames", "index", "idx"}) || name.ends_with("Id") ||
                       name.ends_with("ID") || lower_case(name).ends_with("_id") || lower_case(name).ends_with(" id");
  const bool whole = each([](std::string_view cell, int64_t) { return cell.find_first_of(".,") == cell.npos; });
  if (says_so) return whole && are_distinct(rows, column);
  if (rows.size() < 10 || label_rank(name) > 0) return false;
  if (layout.is_text[column]) {
    return are_distinct(rows, column) && !each([](std::string_view cell, int64_t) { return resembles_number(cell); });
  }
  const int64_t origin = cell_of(rows[0], column) == "0" ? 0 : 1;
  return leads && !layout.header && layout.columns.size() > 3 &&
         each([&](std::string_view cell, int64_t row) { return cell == std::to_string(origin + row); });
}

/// By name, or by being the only text. A table of numbers without a header is settled once all of it is read.
void find_label(Layout& layout, const Request& request) {
  const auto named = [&](const auto& test) {
    std::vector<std::size_t> found = layout.features;
    std::erase_if(found, [&](std::size_t i) { return !test(layout.columns[i].name); });
    if (found.size() == 1) layout.set_label(found[0], "by its name");
    return !found.empty();
  };
  if (named([](std::string_view name) { return label_rank(name) == 2; })) return;
  if (!request.is_regression()) {
    if (named([](std::string_view name) { return label_rank(name) == 1; })) return;
    const auto is_text = [&](std::size_t i) { return layout.is_text[i]; };
    if (std::ranges::count_if(layout.features, is_text) == 1) {
      const std::size_t text = *std::ranges::find_if(layout.features, is_text);
      const bool at_an_end = text == layout.features.back() || (text == layout.features.front() && !layout.header);
      if (at_an_end) return layout.set_label(text, "the only one with text");
    }
  }
  // Beside an x and something else, a y is a coordinate.
  if (layout.features.size() == 2 || !ColumnFinder(layout.columns).take("x")) {
    named([](std::string_view name) { return name_key(name) == "y"; });
  }
}

void assign_roles(const std::string& file, const Head& rows, const Request& request, Layout& layout) {
  std::vector<bool> ignored(layout.columns.size());
  for (const std::string& name : request.options.ignore) ignored[named_column(file, layout, name)] = true;
  for (std::size_t i = 0; i < layout.columns.size(); ++i) {
    if (i == layout.label) continue;
    if (ignored[i] || is_bookkeeping(rows, layout, i, layout.features.empty())) {
      layout.columns[i].role = Column::Role::ignored;
    } else {
      layout.features.push_back(i);
    }
  }
  if (!layout.label && layout.features.size() > 1) find_label(layout, request);
}

/// For each of a model's columns, where it is in a table that cannot be matched by name.
std::vector<std::optional<std::size_t>> match_by_place(const std::string& file, const Request& request,
                                                       std::size_t width) {
  const std::vector<Column>& trained = request.trained->columns;
  const bool labelled = request.wants_labels;
  for (const auto& [has_label, has_ignored] :
       {std::pair{true, true}, {labelled, !labelled}, {!labelled, labelled}, {false, false}}) {
    std::vector<std::optional<std::size_t>> places;
    std::size_t count = 0;
    for (const Column& column : trained) {
      const bool present =
          column.role == Column::Role::feature || (column.role == Column::Role::label ? has_label : has_ignored);
      places.push_back(present ? std::optional(count++) : std::nullopt);
    }
    if (count == width) return places;
  }
  bad_file(file, "it has {} columns, but the table that the model was trained on had {}.", width, trained.size());
}

/// Gives the columns the roles that they had in training. Pixels need not match, since any naming of them will do.
bool follow_model(const std::string& file, const Request& request, Layout& layout) {
  if (request.trained == nullptr || request.trained->columns.empty()) return false;
  const std::vector<Column>& trained = request.trained->columns;
  const bool pixels = request.trained->is_pictures();
  std::vector<std::optional<std::size_t>> places;
  if (layout.header && std::ranges::any_of(trained, [](const Column& column) { return !column.name.empty(); })) {
    ColumnFinder finder(layout.columns);
    Cells lacking;
    for (const Column& column : trained) {
      places.push_back(finder.take(column.name));
      if (!places.back() && column.role == Column::Role::feature) lacking.push_back(column.name);
    }
    if (!lacking.empty() && pixels) return false;
    if (!lacking.empty()) {
      bad_file(file, "the model needs columns that are missing: {}. The table has {}.", list_of(lacking),
               list_of(names_of(layout.columns)));
    }
  } else {
    if (pixels) return false;
    places = match_by_place(file, request, layout.columns.size());
  }
  for (Column& column : layout.columns) {
    if (column.role == Column::Role::feature) column.role = Column::Role::ignored;
  }
  for (std::size_t i = 0; i < trained.size(); ++i) {
    if (!places[i]) continue;
    const std::size_t column = *places[i];
    if (trained[i].role == Column::Role::label && !layout.label) layout.set_label(column, "as in training");
    if (trained[i].role != Column::Role::feature) continue;
    if (column == layout.label) bad_file(file, "{} is an input of the model, not its label.", layout.title(column));
    layout.columns[column].role = Column::Role::feature;
    layout.columns[column].categories = trained[i].categories;
    layout.is_text[column] = !trained[i].categories.empty();
    layout.features.push_back(column);
  }
  return true;
}

}  // namespace

std::string Layout::title(std::size_t column) const {
  const std::string& name = columns[column].name;
  return fmt::format("column {}{}", column + 1, name.empty() ? "" : " (" + in_quotes(name) + ")");
}

void Layout::set_label(std::size_t column, std::string reason) {
  label = column;
  label_reason = std::move(reason);
  columns[column].role = Column::Role::label;
  std::erase(features, column);
}

bool resembles_number(std::string_view cell) {
  const std::size_t digit = cell.find_first_of("0123456789");
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  return digit <= 4 && std::ranges::none_of(lower_case(cell.substr(0, digit)), is_letter);
}

Layout find_layout(const Records& records, const Request& request) {
  const LoadOptions& options = request.options;
  if (options.decimal != 0 && options.decimal != '.' && options.decimal != ',') {
    fail(ErrorCode::InvalidArgument, "--decimal must be a point or a comma.");
  }
  Layout layout;
  Head head = find_delimiter(records, layout);
  if (!head.empty()) find_columns(records, head, options, layout);
  if (head.empty()) {
    bad_file(records.file(), "there are no rows of data{}.", layout.header ? ", only a header" : " at its start");
  }
  layout.decimal = options.decimal != 0 ? options.decimal : find_decimal(head, layout);
  if (!options.label.empty()) layout.set_label(named_column(records.file(), layout, options.label), "as asked");
  layout.follows_model = follow_model(records.file(), request, layout);
  if (!layout.follows_model) assign_roles(records.file(), head, request, layout);
  if (layout.features.empty()) bad_file(records.file(), "no column is left to learn from.");
  return layout;
}

}  // namespace reel::data
