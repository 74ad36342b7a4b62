// reel eval

#include "console.hpp"
#include "data_options.hpp"
#include "evaluation.hpp"

namespace reel::cli {
namespace {

int eval(const Arguments& arguments) {
  const data::LoadOptions options = load_options(arguments);
  const Model model = load_model(arguments.operands[0]);
  const data::Dataset dataset = data::load_labelled(arguments.operands[1], model.form, options);
  const Evaluation evaluation = evaluate(model, dataset);

  Json result = evaluation.scores;
  result["rows"] = dataset.size();
  Table table{{"class", "rows", "accuracy"}};
  if (model.classifies()) {
    std::vector<int64_t> rows(model.form.classes.size());
    std::vector<int64_t> correct(rows.size());
    for (const Evaluation::Answer& answer : evaluation.answers) {
      const auto label = static_cast<std::size_t>(answer.truth);
      ++rows[label];
      if (answer.predicted == answer.truth) ++correct[label];
    }
    for (std::size_t label = 0; label < rows.size(); ++label) {
      if (rows[label] == 0) continue;
      const std::string& name = model.form.classes[label];
      const double accuracy = static_cast<double>(correct[label]) / static_cast<double>(rows[label]);
      result["classes"].push_back({{"class", name}, {"rows", rows[label]}, {"accuracy", accuracy}});
      table.push_back({name, std::to_string(rows[label]), percent(accuracy)});
    }
  }

  if (arguments.has("json")) {
    print(json_line(result));
    return 0;
  }
  std::string text = labelled("rows", std::to_string(dataset.size()));
  for (const std::string& note : dataset.notes) text += labelled("data", printable(note));
  text += labelled("result", describe_scores(evaluation.scores));
  print(model.classifies() ? text + '\n' + aligned(table) : text);
  return 0;
}

}  // namespace

Command eval_command() {
  return {"eval",
          "MODEL DATA",
          2,
          2,
          "Measure a trained model on labelled data: its test split, or else all of it",
          with_table_options({{"json", "", "Print one JSON object"}}),
          {"reel eval runs/001 more_photos/", "reel eval runs/001/model.safetensors test.csv --json"},
          eval};
}

}  // namespace reel::cli
