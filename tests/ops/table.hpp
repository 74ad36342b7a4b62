#pragma once
// Every op, in each form that takes a path of its own. Adding a line here puts an op through properties_test.cpp.

#include <string>
#include <vector>

#include "tests/ops/evaluate.hpp"

namespace reel::test {

/// How to draw one input.
struct InputSpec {
  Shape shape;
  DType kind = DType::f32;  ///< Floating-point, int64 or bool.
  double low = -2;
  double high = 2;
};

struct OpEntry {
  std::string name;  ///< The op, then any variant after a double underscore.
  std::vector<InputSpec> specs;
  OpFunction function;

  /// The same values at each call.
  Tensors inputs(DType precision) const;
};

/// The inputs are made of the three sizes, each at least 2. The entries are the same for any sizes.
std::vector<OpEntry> op_table(int64_t a, int64_t b, int64_t c);

}  // namespace reel::test
