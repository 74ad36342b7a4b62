// What the columns mean, from the training rows.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "reel/datasets/formats/text.hpp"
#include "reel/datasets/limits.hpp"
#include "reel/datasets/prepare/encoding.hpp"
#include "reel/datasets/prepare/stages.hpp"
#include "reel/tensor/runtime/parallel.hpp"

namespace reel::data {
namespace {

/// What one column's training rows show.
struct Survey {
  std::vector<double> values;  ///< Of all rows: numbers, or indices of categories, or NaN.
  Column column;
  Scaling scaling;           ///< Of its inputs.
  std::string_view useless;  ///< Why it is better left out.
};

/// Whether a column with words in it is text, rather than numbers with a few slips, which `apply` will refuse.
bool is_text(const std::vector<double>& numbers, const Table::Words& words, const Rows& rows) {
  std::vector<bool> seen(words.names.size());
  int64_t different[2] = {};
  int64_t counts[2] = {};
  for (const int64_t row : rows) {
    if (std::isnan(numbers[row])) continue;
    const bool is_word = std::isinf(numbers[row]);
    ++counts[is_word];
    if (seen[words.codes[row]]) continue;
    seen[words.codes[row]] = true;
    const std::string& cell = words.names[words.codes[row]];
    if (++different[is_word] == 1 && is_word && (parse_number(cell, ',') || parse_number(cell, '.')))
      return false;  // The other decimal mark.
  }
  const auto [numeric, wordy] = counts;
  if (numeric <= 1 && wordy >= numeric) return true;
  // Such as 0, 1, 2 and "3+", or tickets of which some have letters.
  return (different[0] <= 20 && wordy > 1 && 50 * wordy >= numeric) || (different[1] > 3 && 10 * wordy >= numeric);
}

/// The categories are in order of appearance. Past the limit the rarest are dropped, and count as missing.
void survey_text(Survey& survey, const Table::Words& words, const Rows& rows) {
  std::unordered_map<std::string, int> keys;
  std::vector<int> merged(words.names.size(), -1);
  std::vector<std::pair<int, int64_t>> found;  // A spelling, and the rows with any like it.
  int64_t filled = 0;
  for (const int64_t row : rows) {
    const int code = words.codes[row];
    if (code >= 0 && merged[code] < 0)
      merged[code] = keys.try_emplace(value_key(words.names[code]), found.size()).first->second;
    survey.values[row] = code < 0 ? NAN : merged[code];
    if (code < 0) continue;
    if (merged[code] == std::ssize(found)) found.emplace_back(code, 0);
    ++found[merged[code]].second;
    ++filled;
  }
  if (found.size() >= 10 && 2 * std::ssize(found) > filled) survey.useless = "whose text differs in most rows";
  if (std::ssize(found) > limits::categories) {
    std::ranges::sort(found, {}, [](const auto& one) { return std::pair(-one.second, one.first); });
    found.resize(limits::categories);
    survey.column.flagged = true;
  }
  for (const auto& [code, count] : found) {
    const double share = static_cast<double>(count) / static_cast<double>(filled);
    survey.column.categories.push_back(words.names[code]);
    survey.scaling.mean.push_back(share);
    survey.scaling.deviation.push_back(std::sqrt(share * (1 - share)));
  }
}

/// Each bin takes an equal share of the rows that are left, so a value that fills most rows does not use the bins up.
void survey_bins(Survey& survey, const Rows& rows, int64_t bins) {
  std::vector<double> sorted;
  for (const int64_t row : rows) {
    if (std::isfinite(survey.values[row])) sorted.push_back(survey.values[row]);
  }
  std::ranges::sort(sorted);
  std::vector<double>& edges = survey.column.edges = {sorted[0]};
  survey.scaling = {};
  for (auto from = std::ranges::upper_bound(sorted, edges[0]); from != sorted.end(); --bins) {
    const double low = edges.back();
    const double high = edges.emplace_back(from[(sorted.end() - from - 1) / bins]);
    double rise = 0;
    for (; from != sorted.end() && *from <= high; ++from) rise += (*from - low) / (high - low);
    survey.scaling.mean.push_back((rise + (sorted.end() - from)) / sorted.size());
    survey.scaling.deviation.push_back(1);
  }
}

/// Whether the column holds the targets, or one value of its own for each class.
bool repeats_label(const std::vector<double>& values, const Tensor& targets, const Rows& rows) {
  if (!targets.defined() || rows.size() < 20) return false;
  if (targets.rank() > 1)
    return std::ranges::all_of(rows, [&](int64_t row) { return values[row] == targets.span<double>()[row]; });
  std::unordered_map<int64_t, double> of_class;
  std::unordered_set<double> different;
  for (const int64_t row : rows) {
    const auto [known, is_new] = of_class.try_emplace(targets.span<int64_t>()[row], values[row]);
    if (known->second != values[row] || (is_new && !different.insert(values[row]).second)) return false;
  }
  return 4 * different.size() <= rows.size();
}

Survey survey_column(const Table& table, std::size_t index, const Tensor& targets, const Rows& rows, int bins) {
  Survey survey{table.numbers(index), {table.field(index).name}, {}, {}};
  const auto measured = [&] {
    Moments moments;
    for (const int64_t row : rows) moments.add(survey.values[row]);
    return moments;
  };
  Moments moments = measured();
  if (!table.is_plain(index) && !std::isfinite(moments.sum)) {
    const Table::Words words = table.words(index);
    if (is_text(survey.values, words, rows)) survey_text(survey, words, rows);
    moments = measured();
  }
  if (survey.column.categories.empty()) {
    moments.append_to(survey.scaling);
    if (bins > 0 && survey.scaling.deviation[0] > 0) survey_bins(survey, rows, bins);
  }
  const double missing = (rows.size() - moments.count) / rows.size();
  survey.column.flagged = survey.column.flagged || missing > 0;
  if (survey.column.flagged) {
    survey.scaling.mean.push_back(missing);
    survey.scaling.deviation.push_back(std::sqrt(missing * (1 - missing)));
  }
  // Bins are centred but not scaled, and so then are categories and flags: a rare one would outshout the rest.
  for (double& deviation : survey.scaling.deviation) deviation = bins > 0 && deviation > 0 ? 1 : deviation;
  if (missing == 1) survey.useless = "which has no values";
  if (repeats_label(survey.values, targets, rows)) survey.useless = "which is the label in other words";
  survey.values = std::vector<double>();
  return survey;
}

}  // namespace

void fit_inputs(Examples& examples, const Tensor& targets, const Rows& training, const LoadOptions& options,
                Preprocessing& form) {
  const Table& table = examples.table;
  if (options.bins < 0 || options.bins > 256)
    fail(ErrorCode::InvalidArgument, "LoadOptions::bins must be from 0 to 256, not {}.", options.bins);
  if (table.delimiter == 0 && examples.features.size() == table.width() &&
      (options.bins == 0 || table.width() > limits::binned_columns) && all_finite(table.values)) {
    form.input_shape = table.values.rank() == 3 ? row_shape(table.values) : Shape{table.width()};
    form.input_scaling = measure(table.values, training, true);
    return;
  }
  form.columns.resize(table.width());
  const std::vector<std::size_t> candidates = std::exchange(examples.features, {});
  // With fewer than five rows an input, more bins only learn the noise.
  const int most_bins = std::clamp<std::size_t>(training.size() / (5 * candidates.size() + 1), 4, 256);
  const int bins = candidates.size() > limits::binned_columns ? 0 : std::min(options.bins, most_bins);
  std::vector<Survey> surveys(candidates.size());
  parallel_for(std::ssize(surveys), 20 * std::ssize(surveys) * table.rows(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) surveys[i] = survey_column(table, candidates[i], targets, training, bins);
  });
  const std::vector<bool> kept = named_columns(table, options.keep);
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const auto& [values, column, scaling, useless] = surveys[i];
    const std::size_t index = candidates[i];
    if (!useless.empty() && !kept[index] && table.delimiter != 0 && candidates.size() > 1) {
      form.columns[index].role = Column::Role::ignored;
      examples.note("not an input: {}, {}. LoadOptions::keep uses it", table.title(index), useless);
      continue;
    }
    examples.features.push_back(index);
    form.columns[index] = column;
    if (column.categories.empty() && form.decimal == 0) form.decimal = table.field(index).decimal;
    if (!column.categories.empty())
      examples.note("categories in {}: {}", table.title(index), list_of(column.categories));
    form.input_scaling.mean.insert(form.input_scaling.mean.end(), scaling.mean.begin(), scaling.mean.end());
    form.input_scaling.deviation.insert(form.input_scaling.deviation.end(), scaling.deviation.begin(),
                                        scaling.deviation.end());
  }
  const int64_t inputs = std::ssize(form.input_scaling.mean);
  if (inputs == 0)
    bad_file(table.file,
             "no column is left to learn from. LoadOptions::keep uses one that looks like an identifier or free text.");
  check_limit(table.file, "inputs with its categories and flags", inputs, limits::columns);
  form.input_shape = {inputs};
  form.delimiter = table.delimiter;
}

}  // namespace reel::data
