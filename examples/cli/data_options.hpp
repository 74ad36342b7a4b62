#pragma once
// The options that say how to read data.

#include <vector>

#include "command.hpp"
#include "reel/datasets/load.hpp"

namespace reel::cli {

/// `others`, and then --label and --decimal, which is all that data for a trained model needs.
inline std::vector<Option> with_table_options(std::vector<Option> others) {
  others.push_back({"label", "COLUMN", "A table's label column: its name, its number from 1, first or last"});
  others.push_back({"decimal", "MARK", "A table's decimal mark, . or , where its numbers do not tell"});
  return others;
}

/// `others`, and then all the options for new data.
inline std::vector<Option> with_data_options(std::vector<Option> others) {
  others = with_table_options(std::move(others));
  others.push_back({"ignore", "COLUMN", "A column to leave out; may be repeated"});
  others.push_back({"task", "TASK", "classification (the default) or regression"});
  others.push_back({"picture-size", "N", "Resize picture files to N x N pixels"});
  others.push_back({"test", "DATA", "Data to test on (default: DATA's test split, or a fifth of its rows)"});
  return others;
}

inline data::LoadOptions load_options(const Arguments& arguments) {
  data::LoadOptions options;
  options.test = arguments.text("test").value_or("");
  if (const auto task = arguments.choice("task", {"classification", "regression"})) {
    options.task = *task == "regression" ? data::Task::regression : data::Task::classification;
  }
  options.label = arguments.text("label").value_or("");
  options.ignore = arguments.all("ignore");
  options.decimal = arguments.choice("decimal", {".", ","}).value_or("")[0];
  options.picture_size = static_cast<int>(arguments.integer("picture-size", 1, 4096).value_or(0));
  return options;
}

}  // namespace reel::cli
