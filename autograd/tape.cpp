#include "reel/autograd/tape.hpp"

#include <algorithm>
#include <mutex>

#include "reel/autograd/observer.hpp"
#include "reel/autograd/sweep.hpp"
#include "reel/tensor/fail.hpp"
#include "reel/tensor/raw.hpp"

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

/// An output gets its place on the tape written into it, so it must be a tensor of its own. `record` holds it twice.
bool is_fresh(const Tensor& output, std::span<const Input> inputs) {
  const detail::Body& body = output.body();
  return body.autograd.tape == 0 && body.autograd.identity == nullptr && body.holders.count() <= 2 &&
         std::none_of(inputs.begin(), inputs.end(), [&](Input input) { return input.tensor->is(output); });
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

Edge Tape::edge_to(const Tensor& tensor, std::string_view op) const {
  if (!tensor.defined()) return {};
  const AutogradHandle& handle = tensor.body().autograd;
  if (handle.tape == serial_) return {Edge::Kind::value, handle.value, nullptr};
  if (holding(tensor) != nullptr) {
    fail(ErrorCode::ForeignTape,
         "{}: a tensor {} is an intermediate of another live tape, so its gradient would be cut. Use one tape, or "
         "detach() it.",
         op, tensor.shape());
  }
  const bool trainable = handle.identity != nullptr && handle.identity->trainable();
  return {trainable ? Edge::Kind::parameter : Edge::Kind::constant, 0, handle.identity};
}

Record* Tape::append(const Op& op, std::span<Tensor> outputs, std::span<const Input> inputs,
                     std::span<const Keep> saved) {
  SmallVector<Edge, 3> edges;
  bool depends_on_parameter = false;
  for (const Input input : inputs) {
    depends_on_parameter |= edges.emplace_back(edge_to(*input.tensor, op.name)).kind != Edge::Kind::constant;
  }
  if (!depends_on_parameter) {
    for (Observer* observer : observers_) observer->skipped(op, inputs, outputs);
    return nullptr;
  }

  Record& record = records_.emplace_back(op, std::move(edges), values_.size(), outputs.size());
  SmallVector<const Tensor*, 5> kept;
  for (const Keep& keep : saved) kept.push_back(keep.tensor);
  for (Tensor& output : outputs) {
    if (!is_fresh(output, inputs)) {
      for (const Tensor*& tensor : kept) {
        const auto is_input = [&](Input input) { return input.tensor->is(*tensor); };
        if (tensor->is(output) && std::none_of(inputs.begin(), inputs.end(), is_input)) tensor = &output;
      }
      output = output.detach();
    }
    if (is_floating(output.dtype())) output.body().autograd = {serial_, values_.size(), nullptr};
    values_.emplace_back(output, records_.size() - 1);
  }
  for (std::size_t i = 0; i < saved.size(); ++i) {
    record.saved.push_back({saved[i].name, *kept[i], kept[i]->defined() ? raw::version(*kept[i]) : 0});
  }
  for (Observer* observer : observers_) observer->recorded(records_.size() - 1, inputs, outputs);
  return &record;
}

Tensor Tape::adopt_constant(const Tensor& constant) {
  Tensor value = constant.detach();
  records_.emplace_back(Op{"constant"}, SmallVector<Edge, 3>{}, values_.size(), 1);
  value.body().autograd = {serial_, values_.size(), nullptr};
  values_.emplace_back(value, records_.size() - 1);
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
