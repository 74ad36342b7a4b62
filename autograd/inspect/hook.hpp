#pragma once

#include <functional>

#include "reel/autograd/inspect/inspector.hpp"

namespace reel::inspect {

/// While it lives, each sweep of the tape passes a tensor's gradient through `hook`, and goes on with the result.
/// For an intermediate that is the whole gradient. For a parameter it is each contribution, before the slot takes it.
class GradientHook : public Inspector {
 public:
  GradientHook(Tape& tape, const Tensor& tensor, std::function<Tensor(const Tensor&)> hook);

 private:
  void entering(std::size_t record, Tensors& gradients) override;
  void contributing(std::size_t record, std::size_t input, const Tensor& from_rule, Tensor& reduced,
                    const GradientSlot& slot) override;
  void apply(Tensor& gradient) const;

  Edge target_;
  std::function<Tensor(const Tensor&)> hook_;
};

}  // namespace reel::inspect
