#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

#include "reel/autograd/tape.hpp"

namespace reel::inspect {

/// Time and memory by op, added up over the tapes that it has watched.
class Profile {
 public:
  struct Row {
    std::string op;
    std::size_t calls = 0;
    /// From the end of the previous record to the end of this one, so it includes any unrecorded work between them.
    double forward_seconds = 0;
    /// The rule, sum_to_size and the slots, and any ops that a create_graph sweep records for them.
    double backward_seconds = 0;
    std::size_t output_bytes = 0;  ///< New buffers: a view, or an output written over its input, has none.
    std::size_t saved_bytes = 0;   ///< Of buffers that it was the first to save, other than parameters.
  };

  Profile();
  ~Profile();

  /// Measures from now to the end of the tape, or to the next call. Call it just before the forward pass.
  void watch(Tape& tape);

  /// The slowest op first.
  std::vector<Row> rows() const;
  /// The most that the saved tensors of any one tape held.
  std::size_t peak_saved_bytes() const;

 private:
  class Meter;
  std::unique_ptr<Meter> meter_;
};

/// Prints a table.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace reel::inspect
