#include "training/evaluation.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "output/chart.hpp"
#include "reel/datasets/batches.hpp"
#include "reel/ops/ops.hpp"

namespace reel::cli {
namespace {

/// A product rearranges its weights once a batch, so 512 rows test an MLP in two thirds of the time that 128 take.
/// Convolutions and very wide layers would only need more memory.
int64_t batch_size(const TrainedModel& model) {
  const auto is_narrow = [](const Tensor& weight) { return weight.rank() <= 2 && weight.size(-1) <= 2048; };
  return std::ranges::all_of(model.layers.parameters(), is_narrow) ? 512 : 128;
}

void add_answers(Evaluation& evaluation, const Tensor& truth, const Tensor& predicted, const Tensor& confidence) {
  const auto truths = truth.to_vector<double>();
  const auto predictions = predicted.to_vector<double>();
  const auto confidences = confidence.to_vector<double>();
  for (std::size_t i = 0; i < truths.size(); ++i) {
    evaluation.answers.push_back({truths[i], predictions[i], confidences[i]});
  }
}

template <class Measure>
double average(const Evaluation& evaluation, Measure measure) {
  double total = 0;
  for (const Evaluation::Answer& answer : evaluation.answers) total += measure(answer);
  return total / static_cast<double>(evaluation.answers.size());
}

}  // namespace

Evaluation evaluate(const TrainedModel& model, const data::Dataset& dataset) {
  using Answer = Evaluation::Answer;
  Evaluation result;
  if (dataset.size() == 0) return result;
  double loss = 0;
  for (const auto& [x, y] : data::batches(dataset, {.size = batch_size(model)})) {
    const Tensor outputs = model.layers(x);
    loss += loss_of(model, outputs, y).item() * static_cast<double>(x.size(0));
    if (classifies(model)) {
      add_answers(result, y, argmax(outputs, 1), amax(softmax(outputs, 1), {1}));
    } else {
      const Tensor truth = model.preprocessing.target_scaling.restore(y);
      const Tensor predicted = model.preprocessing.target_scaling.restore(outputs);
      add_answers(result, truth, predicted, abs(predicted - truth));
    }
  }
  loss /= static_cast<double>(dataset.size());
  result.scores["loss"] = loss;
  if (classifies(model)) {
    result.scores["accuracy"] = average(result, [](const Answer& answer) { return answer.truth == answer.predicted; });
    return result;
  }
  result.scores["mae"] = average(result, [](const Answer& answer) { return answer.confidence; });
  result.scores["rmse"] =
      std::sqrt(average(result, [](const Answer& answer) { return std::pow(answer.confidence, 2); }));
  const double variance = mean(var(dataset.targets(), {0}, {.correction = 0})).item();
  if (variance > 0) result.scores["r2"] = 1 - loss / variance;
  return result;
}

std::string percent(double fraction) { return fmt::format("{:.2f}%", 100 * fraction); }

std::string describe_scores(const Json& scores, const std::string& prefix) {
  std::string text;
  for (const std::string name : {"loss", "accuracy", "rmse", "mae", "r2"}) {
    if (!scores.contains(prefix + name)) continue;
    const double value = scores.at(prefix + name);
    const std::string shown = name == "accuracy"                ? percent(value)
                              : name == "rmse" || name == "mae" ? plain_number(value, 5)
                                                                : fmt::format("{:.4f}", value);
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, shown);
  }
  return text;
}

}  // namespace reel::cli
