#include "reel/autograd/tape.hpp"

#include <algorithm>
#include <mutex>

#include "reel/autograd/observer.hpp"
#include "reel/autograd/sweep.hpp"
#include "reel/tensor/fail.hpp"

namespace reel {
namespace {

/// A tensor names its tape by a serial number that is never reused, so it can outlive the tape and become a constant.
struct LiveTapes {
  std::mutex mutex;
  std::vector<Tape*> tapes;
  std::uint64_t last_serial = 0;
};

LiveTapes& live() {
  static LiveTapes& instance = *new LiveTapes;  // Never destroyed: a tape may have static lifetime.
  return instance;
}

/// An output gets its place on the tape written into it. If it is an input, or is in use elsewhere, a new view of its
/// elements takes its place, among the saved tensors too.
void make_own(Tensor& output, Record& record, std::span<const Input> inputs) {
  const detail::Body& body = output.body();
  const bool is_input = std::ranges::any_of(inputs, [&](Input input) { return input.tensor->is(output); });
  const auto is_output = [&](const Saved& saved) { return saved.tensor.is(output); };
  const auto expected_holders = 2 + std::ranges::count_if(record.saved, is_output);  // The op and `record` hold it too.
  if (!is_input && body.autograd.tape == 0 && body.autograd.identity == nullptr &&
      body.holders.count() <= expected_holders)
    return;

  Tensor view = output.detach();
  for (Saved& saved : record.saved) {
    if (!is_input && is_output(saved)) saved.tensor = view;
  }
  output = std::move(view);
}

}  // namespace

Tape::Tape() {
  const std::lock_guard lock(live().mutex);
  serial_ = ++live().last_serial;
  live().tapes.push_back(this);
}

Tape::~Tape() {
  for (Observer* observer : observers_) observer->ended();
  const std::lock_guard lock(live().mutex);
  std::erase(live().tapes, this);
}

Tape* Tape::holding(const Tensor& tensor) {
  const std::uint64_t serial = tensor.body().autograd.tape;
  if (serial == 0) return nullptr;
  if (Tape* current = RecordingScope::current(); current != nullptr && current->serial_ == serial) return current;
  const std::lock_guard lock(live().mutex);
  for (Tape* tape : live().tapes) {
    if (tape->serial_ == serial) return tape;
  }
  return nullptr;
}

Edge::Kind Tape::kind_of(const Tensor& tensor, Literal op) const {
  if (!tensor.defined()) return Edge::Kind::constant;
  const AutogradHandle& handle = tensor.body().autograd;
  if (handle.tape == serial_) return Edge::Kind::value;
  if (handle.tape != 0 && holding(tensor) != nullptr) {
    fail(ErrorCode::ForeignTape,
         "{}: a tensor {} is an intermediate of another live tape, so its gradient would be cut. Use one tape, or "
         "detach() it.",
         op.text, tensor.shape());
  }
  return handle.identity != nullptr && handle.identity->trainable() ? Edge::Kind::parameter : Edge::Kind::constant;
}

Edge Tape::edge_to(const Tensor& tensor, Literal op) const {
  if (!tensor.defined()) return {};
  return {kind_of(tensor, op), tensor.body().autograd.value, tensor.body().autograd.identity};
}

Record* Tape::append(const Op& op, std::span<Tensor> outputs, std::span<const Input> inputs,
                     std::span<const Keep> saved) {
  bool depends_on_parameter = false;
  for (const Input input : inputs) depends_on_parameter |= kind_of(*input.tensor, op.name) != Edge::Kind::constant;
  if (!depends_on_parameter) {
    for (Observer* observer : observers_) observer->skipped(op, inputs, outputs);
    return nullptr;
  }

  Record& record = records_.emplace_back(op, values_.size(), outputs.size());
  for (const Input input : inputs) record.inputs.push_back(edge_to(*input.tensor, op.name));
  for (const Keep& keep : saved) record.saved.emplace_back(keep.name, *keep.tensor);
  for (Tensor& output : outputs) {
    make_own(output, record, inputs);
    add_value(output);
  }
  for (Observer* observer : observers_) observer->recorded(records_.size() - 1, inputs, outputs);
  return &record;
}

void Tape::add_value(Tensor& output) {
  if (is_floating(output.dtype())) {
    output.body().autograd.tape = serial_;
    output.body().autograd.value = values_.size();
  }
  values_.emplace_back(output, records_.size() - 1);
}

Tensor Tape::adopt_constant(const Tensor& constant) {
  Tensor value = constant.detach();
  records_.emplace_back(Op{"constant"}, values_.size(), 1);
  add_value(value);
  for (Observer* observer : observers_) observer->recorded(records_.size() - 1, {}, {&value, 1});
  return value;
}

void Tape::backward(const Tensor& loss, const SweepOptions& options) { Sweep(*this, loss, options).finish(); }

Tensors Tape::grad(const Tensor& output, const Tensors& inputs, const SweepOptions& options) {
  Sweep sweep(*this, output, inputs, options);
  sweep.finish();
  Tensors gradients = sweep.gradients();
  for (Tensor& gradient : gradients) {
    // The gradient of a linear function is a constant. On the tape, its own gradient is zero rather than an error.
    if (options.create_graph && !gradient.requires_grad()) gradient = adopt_constant(gradient);
  }
  return gradients;
}

void Tape::watch(Observer& observer) { observers_.push_back(&observer); }

void Tape::unwatch(Observer& observer) { std::erase(observers_, &observer); }

}  // namespace reel
