#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "reel/datasets/formats/csv.hpp"
#include "reel/datasets/formats/text.hpp"

namespace reel::data {
namespace {

using Cells = std::vector<std::string>;
using Head = std::span<const Cells>;

bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }
bool is_word(std::string_view cell) { return !is_missing(cell) && !is_number(cell); }
std::string_view cell_of(const Cells& row, std::size_t i) { return i < row.size() ? row[i] : std::string_view{}; }
std::size_t all_cells(const Cells& row) { return row.size(); }
std::size_t used_cells(const Cells& row) {
  return row.rend() - std::find_if_not(row.rbegin(), row.rend(), [](const std::string& cell) { return cell.empty(); });
}

std::vector<Cells> read_head(Records records) {
  std::vector<Cells> head;
  for (std::size_t cells = 0; head.size() < 200 && (head.size() < 8 || cells < 20'000) && records.next();) {
    Cells& row = head.emplace_back();
    for (std::size_t i = 0; i < records.size(); ++i) row.emplace_back(trim(records[i]));
    cells += row.size();
  }
  return head;
}

/// The commonest width and how many records have it. Of equally common ones, it is the one that comes last.
std::pair<std::size_t, int> usual_width(Head head, std::size_t (*width_of)(const Cells&)) {
  std::unordered_map<std::size_t, int> counts;
  std::size_t usual = 0;
  for (const Cells& row : head) {
    const int count = ++counts[width_of(row)];
    if (count >= counts[usual]) usual = width_of(row);
  }
  return {usual, counts[usual]};
}

/// The delimiter that cuts the most records alike, and then the one that leaves numbers. Of equals, the comma comes
/// last because it is a decimal mark too.
char find_delimiter(const Records& records) {
  char best = '\t';
  std::pair best_score{0, false};
  for (const char delimiter : {'\t', ';', '|', ',', ' '}) {
    if (delimiter == ' ' && best_score.first > 0) break;
    if (!records.head_has(delimiter)) continue;
    const std::vector<Cells> head = read_head(records.preview(delimiter));
    const auto [width, alike] = usual_width(head, all_cells);
    const std::pair score{alike, !head.empty() && std::ranges::any_of(head.back(), is_number)};
    if (width > 1 && score > best_score) std::tie(best, best_score) = std::pair(delimiter, score);
  }
  return best;
}

/// Column names that are numbers go up evenly: pandas's 0, 1, 2, or a longer run such as years or wavelengths.
bool are_numbered_names(const std::vector<double>& numbers, bool beside_words) {
  if (numbers.size() < 3) return false;
  const double step = numbers[1] - numbers[0];
  const bool even =
      std::ranges::adjacent_find(numbers, [&](double a, double b) { return b - a != step; }) == numbers.end();
  return even && ((numbers[0] == 0 && step == 1) || (beside_words && step != 0 && numbers.size() >= 5));
}

bool starts_with_header(Head head, const CsvOptions& options) {
  if (options.header) return *options.header;
  std::unordered_set<std::string> known = {"label", "target", "class"};
  for (const std::string& name : options.names) known.insert(name_key(name));
  const Cells& row = head[0];
  const Head below = head.subspan(1);
  std::vector<double> numbers;
  std::size_t words = 0;
  bool above_a_number = false;
  bool above_numbers_alone = false;
  bool named = false;
  bool repeats = false;  // A word that comes again in its column is a value, unless the whole header is repeated.
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (is_number(row[i])) numbers.push_back(parse_number(row[i], '.').value_or(0));
    if (!is_word(row[i])) continue;
    ++words;
    repeats |=
        std::ranges::any_of(below, [&](const Cells& other) { return cell_of(other, i) == row[i] && other != row; });
    const auto holds = [&](bool (*kind)(std::string_view)) {
      return std::ranges::any_of(below, [&](const Cells& other) { return kind(cell_of(other, i)); });
    };
    above_a_number = above_a_number || holds(is_number);
    above_numbers_alone = above_numbers_alone || (holds(is_number) && !holds(is_word));
    named |= known.contains(name_key(clean_name(row[i])));
  }
  if (numbers.empty() && above_numbers_alone) return true;
  return !repeats && (named || (numbers.empty() && !options.names_are_all) ||
                      (above_a_number && words >= numbers.size()) || are_numbered_names(numbers, words > 0));
}

/// Titles, comments and export details: they start with a word and do not fill the table's width.
int64_t count_titles(Head head, const CsvOptions& options) {
  const std::size_t width = usual_width(head, all_cells).first;
  const std::size_t used = usual_width(head, used_cells).first;
  const auto filled = [](const Cells& row) { return row.size() - std::ranges::count(row, ""); };
  std::size_t first = 0;
  for (; first + 1 < head.size(); ++first) {
    const Cells& row = head[first];
    const std::string& lead = *std::ranges::find_if(row, [](const std::string& cell) { return !cell.empty(); });
    if (is_number(lead) || ((row.size() == width || row.size() == used) && 2 * filled(row) > used)) break;
  }
  if (starts_with_header(head.subspan(first), options)) return static_cast<int64_t>(first);
  // With no header after them, records of several cells are the header or rows, and must not vanish.
  while (first > 0 && filled(head[first - 1]) > 1 && !head[first - 1][0].starts_with('#')) --first;
  return static_cast<int64_t>(first);
}

}  // namespace

Dialect find_dialect(const Records& records, const CsvOptions& options) {
  Dialect dialect;
  dialect.delimiter = options.delimiter != 0 ? options.delimiter : find_delimiter(records);
  const std::vector<Cells> all = read_head(records.preview(dialect.delimiter));
  if (all.empty()) bad_file(records.file(), "there are no rows of data at its start.");
  dialect.titles = count_titles(all, options);
  const Head head = Head(all).subspan(dialect.titles);
  dialect.header = starts_with_header(head, options);
  Cells& names = dialect.names;
  const std::size_t width = usual_width(head, all_cells).first;
  if (!dialect.header) {
    names.resize(width);
    dialect.least_cells = usual_width(head, used_cells).first;
    return dialect;
  }
  if (head.size() == 1) bad_file(records.file(), "there are no rows of data, only a header.");
  for (const std::string& cell : head[0]) names.push_back(clean_name(cell));
  if (names[0].starts_with("# ")) names[0] = trim(names[0].substr(2));  // numpy.savetxt
  if (names[0] == "#" && names.size() == width + 1) names.erase(names.begin());
  const bool has_row_names = names.size() + 1 == usual_width(head, used_cells).first;  // As R writes tables.
  if (has_row_names && head.size() > 2 && head[1][0] != head[2][0] && dialect.delimiter != ',')
    names.insert(names.begin(), "");
  dialect.least_cells = used_cells(names);
  return dialect;
}

}  // namespace reel::data
