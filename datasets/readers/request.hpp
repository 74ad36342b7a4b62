#pragma once

#include <string>
#include <vector>

#include "reel/datasets/load.hpp"

namespace reel::data {

/// What a reader is asked for.
struct Request {
  LoadOptions options{};
  const Preprocessing* trained = nullptr;  ///< The form to aim for, if there is a model already.
  bool wants_labels = true;

  bool is_regression() const {
    return trained != nullptr ? trained->task == Task::regression : options.task == Task::regression;
  }
};

/// Labels as a file holds them: numbers, or indices into `names`. The values are undefined if it has none.
struct Labels {
  Tensor values{};
  std::vector<std::string> names{};
  bool are_indices = false;  ///< Whether small whole numbers keep their values, even if some never occur.
};

}  // namespace reel::data
