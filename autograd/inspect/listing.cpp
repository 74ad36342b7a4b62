// std::cout << tape

#include <ostream>

#include "reel/autograd/inspect/labels.hpp"

namespace reel {

std::ostream& operator<<(std::ostream& out, const Tape& tape) {
  out << "tape of " << tape.size() << (tape.size() == 1 ? " record\n" : " records\n");
  for (std::size_t index = 0; index < tape.size(); ++index) {
    const Record& record = tape.records()[index];
    out << "  #" << index;
    for (std::size_t value = record.first_output; value < record.first_output + record.outputs; ++value) {
      out << (value == record.first_output ? "  " : ", ") << inspect::label_of_value(tape, value) << ' '
          << tape.values()[value].slot.shape();
    }
    out << " = " << inspect::label_of_call(tape, index);
    const char* separator = "  saved ";
    for (const Saved& saved : record.saved) {
      if (!saved.tensor.defined()) continue;
      out << std::exchange(separator, ", ") << saved.name.text << ' ' << saved.tensor.shape();
    }
    out << (record.released ? "  released\n" : "\n");
  }
  return out;
}

}  // namespace reel
