#pragma once

#include <string>
#include <vector>

#include "output/json.hpp"
#include "reel/datasets/dataset.hpp"
#include "training/architecture.hpp"

namespace reel::cli {

/// How a model did on labelled data.
struct Evaluation {
  /// A classifier's answer to a row, or a regression's to one target of a row, in the file's units.
  struct Answer {
    double truth;
    double predicted;
    double confidence;  ///< The probability of the predicted class, or the size of the error.
  };

  std::vector<Answer> answers;
  /// "loss", and then "accuracy" or "rmse", "mae" and "r2". Empty if there were no rows.
  Json scores = Json::object();
};

/// The model must be in eval mode.
Evaluation evaluate(const TrainedModel& model, const data::Dataset& dataset);

/// "loss 0.3012, accuracy 89.50%", from the scores whose names begin with `prefix`.
std::string describe_scores(const Json& scores, const std::string& prefix = "");

/// "89.50%".
std::string percent(double fraction);

}  // namespace reel::cli
