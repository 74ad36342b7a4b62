#include "reel/autograd/inspect/graphviz.hpp"

#include <unordered_map>

#include "reel/autograd/inspect/labels.hpp"
#include "reel/tensor/fail.hpp"

namespace reel::inspect {
namespace {

/// For a quoted label, in which Graphviz reads both backslash escapes and HTML entities.
std::string dot_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') escaped += '\\';
    if (c == '&' || c == '<') {
      escaped += c == '&' ? "&amp;" : "&lt;";
    } else {
      escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return escaped;
}

std::string dot_label_of_record(const Tape& tape, std::size_t index) {
  const Record& record = tape.records()[index];
  std::string label = fmt::format("#{} {}\\n{} {}", index, dot_escaped(record.op.name),
                                  dot_escaped(label_of_value(tape, record.first_output)),
                                  tape.values()[record.first_output].slot.shape());
  const char* separator = "\\nsaved ";
  for (const Saved& saved : record.saved) {
    if (saved.tensor.defined()) label.append(std::exchange(separator, ", ")).append(dot_escaped(saved.name));
  }
  return label;
}

}  // namespace

std::string to_dot(const Tape& tape) {
  std::string dot =
      "digraph tape {\n"
      "  node [fontname=Helvetica, fontsize=11, style=\"filled,rounded\", shape=box, fillcolor=\"#e3edfb\"];\n"
      "  edge [fontname=Helvetica, fontsize=9];\n";
  std::unordered_map<const Identity*, std::size_t> leaves;
  for (std::size_t index = 0; index < tape.size(); ++index) {
    dot += fmt::format("  r{} [label=\"{}\"];\n", index, dot_label_of_record(tape, index));
    for (const Edge& edge : tape.records()[index].inputs) {
      const std::string label = dot_escaped(label_of_edge(tape, edge));
      if (edge.kind == Edge::Kind::value) {
        const std::size_t source = tape.values()[edge.value].record;
        const bool in_box = tape.records()[source].first_output == edge.value;
        dot += fmt::format("  r{} -> r{}{};\n", source, index, in_box ? "" : fmt::format(" [label=\"{}\"]", label));
      } else if (edge.identity != nullptr) {
        const auto [leaf, is_new] = leaves.try_emplace(edge.identity.get(), leaves.size());
        if (is_new) {
          const auto& slot = edge.identity->slot;
          dot += fmt::format("  t{} [label=\"{}{}\", shape=ellipse, fillcolor=\"{}\"];\n", leaf->second, label,
                             slot ? fmt::format("\\n{}", slot->shape()) : "",
                             edge.kind == Edge::Kind::parameter ? "#dff3e4" : "#f1f1f1");
        }
        dot += fmt::format("  t{} -> r{};\n", leaf->second, index);
      }
    }
  }
  return dot + "}\n";
}

}  // namespace reel::inspect
