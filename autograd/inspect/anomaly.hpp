#pragma once

#include <string>
#include <vector>

#include "reel/autograd/inspect/inspector.hpp"

namespace reel::inspect {

/// While it lives, the first op on the tape that gives NaN or an infinity, forward or backward, throws NotFinite.
/// An op may pass on a -infinity that one of its inputs holds, since that is how a mask is written.
class AnomalyCheck : public Inspector {
 public:
  explicit AnomalyCheck(Tape& tape) : Inspector(tape) {}

 private:
  /// A constant that is not finite, and the op that is to blame. It does harm only if a recorded op reads it.
  struct Suspect {
    Tensor tensor;
    std::string origin;
  };

  void recorded(std::size_t record, std::span<const Input> inputs, std::span<const Tensor> outputs) override;
  void skipped(const Op& op, std::span<const Input> inputs, std::span<const Tensor> outputs) override;
  void entering(std::size_t record, Tensors& gradients) override;
  void contributing(std::size_t record, std::size_t input, const Tensor& from_rule, Tensor& reduced,
                    const GradientSlot& slot) override;
  void accumulated(std::size_t record, std::size_t input, const GradientSlot& slot) override;
  void left(std::size_t record) override;

  std::string origin_of(const Tensor& constant) const;
  std::string describe_inputs(std::size_t record, std::span<const Input> inputs, const Tensor& output) const;

  std::vector<Suspect> suspects_;
  std::vector<std::size_t> masked_;  ///< The values that hold -infinity, in order.
  bool in_rule_ = false;
};

}  // namespace reel::inspect
