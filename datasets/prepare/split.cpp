#include <algorithm>

#include "reel/datasets/prepare/stages.hpp"
#include "reel/tensor/random.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::data {
namespace {

Rows unmarked(const std::vector<char>& marks) {
  Rows rows(std::ranges::count(marks, 0));
  for (std::size_t row = 0, done = 0; done < rows.size(); done += marks[row++] == 0 ? 1 : 0) rows[done] = row;
  return rows;
}

}  // namespace

Rows training_rows(int64_t count, const Tensor& targets, SplitOptions options) {
  if (!(options.test_fraction >= 0 && options.test_fraction < 1)) {
    fail(ErrorCode::InvalidArgument, "split: test_fraction must be from 0 to below 1, not {}.", options.test_fraction);
  }
  std::vector<char> held_out(count);
  if (options.test_fraction == 0) return unmarked(held_out);
  const int64_t* labels = targets.defined() && targets.rank() == 1 ? raw::data<int64_t>(targets) : nullptr;
  std::vector<Rows> classes(labels != nullptr ? *std::max_element(labels, labels + count) + 1 : 1);
  Generator generator{options.seed};
  const Tensor order = randperm(count, generator);
  for (const int64_t row : order.span<int64_t>()) classes[labels != nullptr ? labels[row] : 0].push_back(row);

  double due = 0;  // What rounding leaves over in one class is carried to the next.
  for (const Rows& rows : classes) {
    due += options.test_fraction * static_cast<double>(rows.size());
    for (std::size_t i = 1; i < rows.size() && due >= 0.5; ++i, --due) held_out[rows[i]] = 1;
  }
  return unmarked(held_out);
}

Splits split_at(const Dataset& all, const Rows& training, SplitOptions options, bool in_place) {
  const auto subset = [&](Rows rows, bool moves) {
    Dataset part = all;
    part.replace(take_rows(all.stored_inputs(), rows, moves), take_rows(all.targets(), rows, moves));
    for (int64_t& row : rows) row = all.row_numbers.empty() ? row : all.row_numbers.at(row);
    part.row_numbers = std::move(rows);
    part.files = all.files;
    return part;
  };
  std::vector<char> trains(all.size());
  for (const int64_t row : training) trains[row] = 1;
  Dataset test = subset(unmarked(trains), false);
  test.notes = {fmt::format("{:g}% of the rows, held out with seed {}", 100 * options.test_fraction, options.seed)};
  return {subset(training, in_place), std::move(test)};
}

Splits split(const Dataset& all, SplitOptions options) {
  return all.size() == 0 ? Splits{} : split_at(all, training_rows(all.size(), all.targets(), options), options, false);
}

}  // namespace reel::data
