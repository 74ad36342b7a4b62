#include "reel/autograd/inspect/explain.hpp"

#include <algorithm>

#include "reel/autograd/inspect/labels.hpp"
#include "reel/autograd/inspect/statistics.hpp"
#include "reel/tensor/fail.hpp"

namespace reel::inspect {
namespace {

/// The records that depend on a parameter, in order.
std::vector<std::size_t> records_after(const Tape& tape, const Identity* parameter) {
  std::vector<bool> depends(tape.size());
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < tape.size(); ++index) {
    depends[index] = std::ranges::any_of(tape.records()[index].inputs, [&](const Edge& edge) {
      if (edge.kind == Edge::Kind::value) return static_cast<bool>(depends[tape.values()[edge.value].record]);
      return edge.kind == Edge::Kind::parameter && edge.identity.get() == parameter;
    });
    if (depends[index]) found.push_back(index);
  }
  return found;
}

/// For each record, whether the value `root` depends on it.
std::vector<bool> records_before(const Tape& tape, std::size_t root) {
  std::vector<bool> reached(tape.size());
  reached[tape.values()[root].record] = true;
  for (std::size_t index = tape.size(); index-- > 0;) {
    for (const Edge& edge : tape.records()[index].inputs) {
      if (reached[index] && edge.kind == Edge::Kind::value) reached[tape.values()[edge.value].record] = true;
    }
  }
  return reached;
}

std::string explain_unused(const Tape& tape, const Identity* parameter) {
  for (std::size_t index = 0; index < tape.size(); ++index) {
    const auto is_it = [&](const Edge& edge) { return edge.identity.get() == parameter; };
    if (std::ranges::none_of(tape.records()[index].inputs, is_it)) continue;
    return fmt::format("was frozen when {} read it. Unfreeze it before the forward pass.",
                       label_of_record(tape, index));
  }
  return "was read by no op on this tape. The forward pass leaves it out, or reads it before the Tape is made, under "
         "NoGrad, through detach() or while it is frozen.";
}

/// For a parameter that the loss depends on through the records in `path`.
std::string explain_connected(const Tape& tape, const std::vector<std::size_t>& path, const Tensor& parameter) {
  for (const std::size_t index : path) {
    if (const Record& record = tape.records()[index]; !record.rule && !record.released) {
      return fmt::format("reaches the loss through {}, which has no derivative. Give that op a rule.",
                         label_of_record(tape, index));
    }
  }
  if (const auto gradient = parameter.grad()) {
    const Statistics found(*gradient);
    if (found.not_finite() > 0) return "has a gradient that is not finite. An AnomalyCheck finds the op to blame.";
    if (found.least != 0 || found.most != 0) {
      return fmt::format("has a gradient, from {:.4g} to {:.4g}.", found.least, found.most);
    }
    return "has a gradient, but it is all zeros. Look for a relu that is off, a saturated tanh or sigmoid, or a factor "
           "of zero; a Stepper shows where the zeros begin.";
  }
  if (tape.records()[path.front()].released) {
    return "reaches the loss, and a sweep has passed. Either that was tape.grad, which fills no slot, or step() or "
           "zero_grad() has emptied the slot since. Read grad() between backward and step().";
  }
  return "reaches the loss, but its slot is unset. Run tape.backward(loss), and read grad() before step().";
}

std::string explain(const Tape& tape, const Tensor& loss, const Tensor& parameter) {
  if (!is_parameter(parameter)) {
    return parameter.requires_grad()
               ? "is the result of an op, and only parameters keep their gradients. Ask tape.grad(loss, {it})."
               : "is a constant. Make it a parameter with parameter(t), or with register_parameter in a module.";
  }
  const Identity* identity = parameter.body().autograd.identity.get();
  if (identity->frozen) return "is frozen. Unfreeze it before the forward pass.";

  std::vector<std::size_t> path = records_after(tape, identity);
  if (path.empty()) return explain_unused(tape, identity);
  const std::size_t last = path.back();
  const Edge root = tape.edge_to(loss, "why_no_gradient");
  const auto reached =
      root.kind == Edge::Kind::value ? records_before(tape, root.value) : std::vector<bool>(tape.size());
  std::erase_if(path, [&](std::size_t index) { return !reached[index]; });
  if (!path.empty()) return explain_connected(tape, path, parameter);
  return fmt::format(
      "does not reach the loss: its trail ends at {}. That result is unused, or is used only under NoGrad or through "
      "detach(), item(), argmax or a comparison.",
      label_of_record(tape, last));
}

}  // namespace

std::string why_no_gradient(const Tape& tape, const Tensor& loss, const Tensor& parameter) {
  const std::string name = parameter.name();
  return fmt::format("{} {} {}", name.empty() ? "The tensor" : name, parameter.shape(), explain(tape, loss, parameter));
}

}  // namespace reel::inspect
