#pragma once

#include <string>

#include "reel/autograd/tape.hpp"

namespace reel::inspect {

/// Says why `parameter` has no gradient from `loss`, and what to do about it; or that it has one, or one of zeros.
/// Ask it while the tape lives, before or after backward.
std::string why_no_gradient(const Tape& tape, const Tensor& loss, const Tensor& parameter);

}  // namespace reel::inspect
