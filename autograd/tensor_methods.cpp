// The methods of Tensor that involve the tape.

#include "reel/autograd/record.hpp"
#include "reel/tensor/kernels/copy.hpp"

namespace reel {

Tensor Tensor::to(DType dtype) const {
  if (dtype == this->dtype()) return *this;
  Tensor converted = kernels::convert(*this, dtype);
  if (!is_floating(dtype)) return converted;
  return record({"to", "g.to(dtype)"}, converted, {*this}, saved(),
                [from = this->dtype()](const Tensor& g) { return g.to(from); });
}

Tensor Tensor::clone() const {
  return record({"clone", "g"}, kernels::clone(*this), {*this}, saved(), [](Tensor g) { return g; });
}

Tensor Tensor::contiguous() const { return is_contiguous() ? *this : clone(); }

bool Tensor::requires_grad() const {
  const auto& identity = body().autograd.identity;
  return (identity != nullptr && identity->trainable()) || Tape::holding(*this) != nullptr;
}

Tensor Tensor::named(std::string name) const {
  AutogradHandle& handle = body().autograd;
  if (handle.identity == nullptr) handle.identity = std::make_shared<Identity>();
  handle.identity->name = std::move(name);
  if (Tape* tape = Tape::holding(*this)) tape->values_[handle.value].identity = handle.identity;
  return *this;
}

std::string Tensor::name() const {
  const auto& identity = body().autograd.identity;
  return identity == nullptr ? "" : identity->name;
}

}  // namespace reel
