#pragma once
// How each op of the corpus is spelled in reel.

#include <map>
#include <string>

#include "reel/tensor/tensor.hpp"
#include "tests/reference/json.hpp"

namespace reel::test {

/// Calls an op on a case's inputs and `args`, and returns its outputs.
using Call = Tensors (*)(const Tensors& inputs, const Json& args);

/// By PyTorch's names.
const std::map<std::string, Call>& calls();

}  // namespace reel::test
