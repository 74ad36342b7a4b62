#pragma once

#include <string>

#include "reel/autograd/tape.hpp"

namespace reel::inspect {

/// The tape as a graph in the DOT language, for `dot -Tsvg`: a box for each record, and an oval for each parameter
/// and named constant.
std::string to_dot(const Tape& tape);

}  // namespace reel::inspect
