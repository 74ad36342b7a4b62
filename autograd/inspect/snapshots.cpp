#include "reel/autograd/inspect/snapshots.hpp"

#include "reel/autograd/inspect/labels.hpp"
#include "reel/autograd/inspect/statistics.hpp"
#include "reel/tensor/base64.hpp"
#include "reel/tensor/fail.hpp"
#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::inspect {

std::string Snapshots::add(const Tensor& tensor) {
  if (!tensor.defined()) return "null";
  const Tensor dense = kernels::convert(tensor, tensor.dtype() == DType::f32 ? DType::f32 : DType::f64);
  const std::string_view bytes(raw::data<char>(dense), dense.numel() * size_of(dense.dtype()));
  const Statistics found(dense);
  std::string fields = fmt::format(R"("shape":{},"dtype":"{}","least":{},"most":{},"notFinite":{})", tensor.shape(),
                                   tensor.dtype(), found.least, found.most, found.not_finite());
  const auto [position, is_new] =
      positions_.try_emplace(fmt::format("{} {}", fields, std::hash<std::string_view>{}(bytes)), snapshots_.size());
  if (is_new) {
    snapshots_.push_back({std::move(fields), std::string(bytes.substr(0, allowance_))});
    total_ += snapshots_.back().bytes.size();
  }
  while (total_ > budget && allowance_ > sizeof(double)) {
    allowance_ /= 2;
    total_ = 0;
    for (Snapshot& snapshot : snapshots_) {
      snapshot.bytes.resize(std::min(snapshot.bytes.size(), allowance_));
      snapshot.bytes.shrink_to_fit();
      total_ += snapshot.bytes.size();
    }
  }
  return std::to_string(position->second);
}

std::string Snapshots::json() const {
  return fmt::format("[{}]", joined(snapshots_, [](const Snapshot& snapshot) {
                       return fmt::format("\n{{{},\"bytes\":\"{}\"}}", snapshot.fields, base64(snapshot.bytes));
                     }));
}

}  // namespace reel::inspect
