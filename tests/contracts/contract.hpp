#pragma once
// What the tests of the contracts share.

#include <bit>
#include <cstdint>
#include <vector>

#include "reel/autograd/tape.hpp"
#include "reel/ops/ops.hpp"
#include "tests/contracts/scalar_loops.hpp"
#include "tests/support/samples.hpp"
#include "tests/support/support.hpp"

namespace reel::test {

/// The same bits, except that arithmetic may give any NaN.
inline ::testing::AssertionResult same_result(const Tensor& got, const Tensor& want) {
  const std::string difference = loops::difference(got, want);
  return difference.empty() ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << difference;
}

/// float32 [4], of values that arithmetic would change: -0.0, a NaN with a payload, a signalling one, a subnormal.
inline Tensor fragile_values() {
  std::vector<float> values;
  for (const std::uint32_t bits : {0x80000000U, 0xffc12345U, 0x7f800001U, 0x00000001U}) {
    values.push_back(std::bit_cast<float>(bits));
  }
  return tensor(values);
}

}  // namespace reel::test
