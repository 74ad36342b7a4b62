#include "reel/autograd/inspect/anomaly.hpp"

#include <algorithm>

#include "reel/autograd/inspect/labels.hpp"
#include "reel/autograd/inspect/statistics.hpp"
#include "reel/tensor/fail.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::inspect {
namespace {

constexpr std::string_view outside_origin = "the data, or from an op that ran before the check or under NoGrad";

/// "NaN in 2 of 6 elements".
std::string damage(const Statistics& found, const Tensor& tensor) {
  if (found.nans > 0) return fmt::format("NaN in {} of {} elements", found.nans, tensor.numel());
  return fmt::format("{}infinity in {} of {} elements", found.above_all > 0 ? "" : "-",
                     found.above_all > 0 ? found.above_all : found.below_all, tensor.numel());
}

std::string range_of(std::string_view name, const Tensor& tensor) {
  const Statistics found(tensor);
  if (found.not_finite() > 0) return fmt::format(" {} holds {}.", name, damage(found, tensor));
  if (found.least == found.most) return fmt::format(" {} is {:.4g}.", name, found.least);
  return fmt::format(" {} runs from {:.4g} to {:.4g}.", name, found.least, found.most);
}

/// False where the op may have written its output over this input, as it does when nothing else holds it.
bool readable_beside(const Tensor& input, const Tensor& output) {
  if (!input.defined()) return false;
  return raw::data(input) != raw::data(output) || input.body().autograd.identity != nullptr ||
         input.shape() != output.shape() || input.strides() != output.strides();
}

}  // namespace

// Empty if the constant is sound.
std::string AnomalyCheck::origin_of(const Tensor& constant) const {
  if (Statistics(constant).not_finite() == 0) return "";
  for (const Suspect& suspect : suspects_) {
    if (suspect.tensor.body().storage == constant.body().storage) return suspect.origin;
  }
  return std::string(outside_origin);
}

std::string AnomalyCheck::describe_inputs(std::size_t record, std::span<const Input> inputs,
                                          const Tensor& output) const {
  std::string text;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = *inputs[i].tensor;
    if (!readable_beside(input, output)) continue;
    const Edge& edge = tape().records()[record].inputs[i];
    text += range_of(label_of_edge(tape(), edge), input);
    const std::string origin = edge.kind == Edge::Kind::value ? "" : origin_of(input);
    if (origin.empty()) continue;
    text += edge.kind == Edge::Kind::parameter ? " If an update did that, lower the learning rate."
                                               : fmt::format(" That came from {}.", origin);
  }
  return text;
}

void AnomalyCheck::skipped(const Op& op, std::span<const Input> inputs, std::span<const Tensor> outputs) {
  if (in_rule_ || outputs.empty() || Statistics(outputs[0]).not_finite() == 0) return;
  std::string origin = fmt::format("{}, an op on constants", op.name.text);
  for (const Input input : inputs) {
    const std::string earlier = input.tensor->defined() ? origin_of(*input.tensor) : "";
    if (earlier.empty()) continue;
    const bool certain = earlier != outside_origin || readable_beside(*input.tensor, outputs[0]);
    origin = certain ? earlier : origin + ", or from its input";
    break;
  }
  suspects_.push_back({outputs[0], origin});
}

void AnomalyCheck::recorded(std::size_t record, std::span<const Input> inputs, std::span<const Tensor> outputs) {
  const Record& added = tape().records()[record];
  const auto reads_mask = [&] {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& input = *inputs[i].tensor;
      if (added.inputs[i].kind == Edge::Kind::value && std::ranges::binary_search(masked_, added.inputs[i].value))
        return true;
      if (readable_beside(input, outputs[0]) && Statistics(input).below_all > 0) return true;
    }
    return false;
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Statistics found(outputs[i]);
    if (found.below_all > 0) masked_.push_back(added.first_output + i);
    // A rule may compute a branch that it then discards, so it is judged by what it returns.
    if (in_rule_ || found.not_finite() == 0 || (found.not_finite() == found.below_all && reads_mask())) continue;
    fail(ErrorCode::NotFinite, "forward: {} gave {}.{}", label_of_record(tape(), record), damage(found, outputs[i]),
         describe_inputs(record, inputs, outputs[i]));
  }
}

void AnomalyCheck::entering(std::size_t record, Tensors& gradients) {
  for (const Tensor& gradient : gradients) {
    if (!gradient.defined()) continue;
    if (const Statistics found(gradient); found.not_finite() > 0) {
      fail(ErrorCode::NotFinite, "backward: the seed or a hook gave {} a gradient with {}.",
           label_of_record(tape(), record), damage(found, gradient));
    }
  }
  in_rule_ = true;
}

void AnomalyCheck::contributing(std::size_t record, std::size_t input, const Tensor& /*from_rule*/, Tensor& reduced,
                                const GradientSlot& /*slot*/) {
  const Statistics found(reduced);
  if (found.not_finite() == 0) return;
  const Record& entered = tape().records()[record];
  std::string ranges;
  for (const Saved& saved : entered.saved) {
    if (saved.tensor.defined()) ranges += range_of(fmt::format("The saved {}", saved.name.text), saved.tensor);
  }
  fail(ErrorCode::NotFinite, "backward: {} gave {} of the gradient of {}. Its rule is {}.{}",
       label_of_record(tape(), record), damage(found, reduced), label_of_edge(tape(), entered.inputs[input]),
       entered.op.formula.text, ranges);
}

void AnomalyCheck::accumulated(std::size_t record, std::size_t input, const GradientSlot& slot) {
  const Tensor total = slot.gradient();
  if (const Statistics found(total); found.not_finite() > 0) {
    fail(ErrorCode::NotFinite, "backward: adding the contribution of {} left {} of the gradient of {}.",
         label_of_record(tape(), record), damage(found, total),
         label_of_edge(tape(), tape().records()[record].inputs[input]));
  }
}

void AnomalyCheck::left(std::size_t /*record*/) { in_rule_ = false; }

}  // namespace reel::inspect
