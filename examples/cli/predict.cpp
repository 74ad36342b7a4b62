// reel predict

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>

#include <fmt/format.h>

#include "console.hpp"
#include "data_options.hpp"
#include "evaluation.hpp"
#include "reel/datasets/batches.hpp"
#include "reel/ops/activations.hpp"
#include "reel/tensor/fail.hpp"

namespace reel::cli {
namespace {

/// The model's answer to one row: each class's probability, or each target in the units of the training file.
struct Prediction {
  std::string input;
  std::vector<float> values;

  /// The first `count` classes, most probable first.
  std::vector<std::size_t> likeliest(std::size_t count) const {
    std::vector<std::size_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](std::size_t a, std::size_t b) { return std::pair(-values[a], a) < std::pair(-values[b], b); });
    order.resize(std::min(count, order.size()));
    return order;
  }
};
using Predictions = std::vector<Prediction>;

Predictions predict_all(const Model& model, const std::vector<std::string>& paths, const data::LoadOptions& options) {
  Predictions predictions;
  for (const std::string& path : paths) {
    const data::Dataset dataset = data::load_inputs(path, model.form, options);
    const std::string prefix = dataset.files.empty() && paths.size() > 1 ? path + ' ' : "";
    int64_t row = 0;
    for (const data::Batch& batch : data::batches(dataset, {.size = evaluation_batch})) {
      const Tensor outputs = model.layers(batch.inputs);
      const auto values =
          (model.classifies() ? softmax(outputs, 1) : model.form.target_scaling.restore(outputs)).to_vector<float>();
      for (auto first = values.begin(); first != values.end(); first += model.form.outputs, ++row) {
        const auto last = first + model.form.outputs;
        if (!std::all_of(first, last, [](float value) { return std::isfinite(value); })) {
          fail(ErrorCode::NotFinite, "{}: the model has no finite answer for {}. Check its values and their units.",
               path, dataset.source(row));
        }
        predictions.push_back({prefix + dataset.source(row), {first, last}});
      }
    }
  }
  return predictions;
}

/// With the shortest digits that give the float back, rather than those of its double.
double shortest(float value) { return *parse_real(fmt::format("{}", value)); }

std::string predictions_json(const Model& model, const Predictions& predictions) {
  Json list = Json::array();
  for (const auto& prediction : predictions) {
    const std::vector<float>& values = prediction.values;
    Json& item = list.emplace_back(Json{{"input", prediction.input}});
    if (model.classifies()) {
      const std::size_t best = prediction.likeliest(1)[0];
      item["class"] = model.form.classes[best];
      item["probability"] = shortest(values[best]);
      for (std::size_t i = 0; i < values.size(); ++i)
        item["probabilities"][model.form.classes[i]] = shortest(values[i]);
    } else if (values.size() == 1) {
      item["prediction"] = shortest(values[0]);
    } else {
      for (const float value : values) item["prediction"].push_back(shortest(value));
    }
  }
  return json_line({{"predictions", std::move(list)}});
}

/// Every value. For a classifier they follow the likeliest class and its probability.
Table full_table(const Model& model, const Predictions& predictions) {
  Table table{{"input"}};
  if (model.classifies()) table[0].insert(table[0].end(), {"class", "probability"});
  for (int64_t i = 0; i < model.form.outputs; ++i) {
    table[0].push_back(model.classifies()        ? fmt::format("p({})", model.form.classes[i])
                       : model.form.outputs == 1 ? "prediction"
                                                 : fmt::format("prediction {}", i + 1));
  }
  for (const Prediction& prediction : predictions) {
    std::vector<std::string>& row = table.emplace_back(1, prediction.input);
    if (model.classifies()) {
      const std::size_t best = prediction.likeliest(1)[0];
      row.insert(row.end(), {model.form.classes[best], fmt::to_string(prediction.values[best])});
    }
    for (const float value : prediction.values) row.push_back(fmt::to_string(value));
  }
  return table;
}

/// The likeliest class, and the next two if they have a chance.
Table short_table(const Model& model, const Predictions& predictions) {
  Table table{{"input", "class", "probability", "or else"}};
  for (const Prediction& prediction : predictions) {
    const std::vector<std::size_t> order = prediction.likeliest(3);
    std::vector<std::string> others;
    for (const std::size_t other : std::span(order).subspan(1)) {
      const float probability = prediction.values[other];
      if (probability >= 0.01)
        others.push_back(fmt::format("{} ({})", model.form.classes[other], percent(probability)));
    }
    table.push_back({prediction.input, model.form.classes[order[0]], percent(prediction.values[order[0]]),
                     fmt::to_string(fmt::join(others, ", "))});
  }
  return table;
}

int predict(const Arguments& arguments) {
  if (arguments.has("json") && arguments.has("csv")) throw UsageError("Give either --json or --csv.");
  const data::LoadOptions options = load_options(arguments);
  const Model model = load_model(arguments.operands[0]);
  const Predictions predictions =
      predict_all(model, {arguments.operands.begin() + 1, arguments.operands.end()}, options);
  if (arguments.has("json")) {
    print(predictions_json(model, predictions));
  } else if (arguments.has("csv")) {
    print(csv(full_table(model, predictions)));
  } else {
    print(aligned(model.classifies() ? short_table(model, predictions) : full_table(model, predictions)));
  }
  return 0;
}

}  // namespace

Command predict_command() {
  return {
      "predict",
      "MODEL INPUT...",
      2,
      std::numeric_limits<std::size_t>::max(),
      "Apply a trained model to pictures, folders of them, or tables",
      with_table_options({{"json", "", "Print one JSON object, with every class's probability"},
                          {"csv", "", "Print CSV, with every class's probability"}}),
      {"reel predict runs/001 seven.jpg scans/", "reel predict runs/001/model.safetensors new.csv --csv > answers.csv"},
      predict};
}

}  // namespace reel::cli
