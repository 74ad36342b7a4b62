// std::cout << tape

#include <ostream>
#include <string>

#include "reel/autograd/tape.hpp"

namespace reel {
namespace {

std::string name_or(const std::shared_ptr<Identity>& identity, const std::string& otherwise) {
  return identity == nullptr || identity->name.empty() ? otherwise : identity->name;
}

std::string label_of_value(const Tape& tape, std::size_t value) {
  return name_or(tape.values()[value].identity, "%" + std::to_string(value));
}

std::string label_of_edge(const Tape& tape, const Edge& edge) {
  if (edge.kind == Edge::Kind::value) return label_of_value(tape, edge.value);
  return name_or(edge.identity, edge.kind == Edge::Kind::parameter ? "parameter" : "constant");
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Tape& tape) {
  out << "tape of " << tape.size() << (tape.size() == 1 ? " record\n" : " records\n");
  std::size_t index = 0;
  for (const Record& record : tape.records()) {
    out << "  #" << index++ << ' ';
    for (std::size_t i = 0; i < record.outputs; ++i) {
      const std::size_t value = record.first_output + i;
      out << (i == 0 ? " " : ", ") << label_of_value(tape, value) << ' ' << tape.values()[value].slot.shape();
    }
    out << " = " << record.op.name.text << '(';
    for (std::size_t i = 0; i < record.inputs.size(); ++i) {
      out << (i == 0 ? "" : ", ") << label_of_edge(tape, record.inputs[i]);
    }
    out << ')';
    const char* separator = "  saved ";
    for (const Saved& saved : record.saved) {
      if (saved.tensor.defined())
        out << std::exchange(separator, ", ") << saved.name.text << ' ' << saved.tensor.shape();
    }
    out << (record.released ? "  released\n" : "\n");
  }
  return out;
}

}  // namespace reel
