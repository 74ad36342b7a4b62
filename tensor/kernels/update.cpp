#include "reel/tensor/kernels/update.hpp"

#include "reel/tensor/kernels/copy.hpp"
#include "reel/tensor/kernels/launch.hpp"
#include "reel/tensor/parallel.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::kernels {
namespace {

/// Each thread takes the same share of a tensor that it takes in the products, which is still in its cache.
void update_part(const Update& update, int part, int parts) {
  const int64_t count = update.parameter.numel();
  const auto cut = [&](int at) {
    return at == parts ? count : count < 2048 ? (at == 0 ? 0 : count) : count * at / parts / 16 * 16;
  };
  const int64_t begin = cut(part);
  const int64_t end = cut(part + 1);
  if (begin == end) return;
  dispatch_floating(update.parameter.dtype(), [&]<class T>(T) {
    const auto from_begin = [&](const Tensor& tensor) {
      return tensor.defined() ? raw::data<T>(tensor) + begin : nullptr;
    };
    std::visit(
        [&]<class Rule>(const Rule& rule) {
          Step<T, Rule> job{rule, end - begin, from_begin(update.parameter), from_begin(update.gradient), {}};
          for (std::size_t i = 0; i < update.state.size(); ++i) job.state[i] = from_begin(update.state[i]);
          launch(job);
        },
        update.rule);
  });
}

}  // namespace

void update(std::span<Update> updates) {
  int64_t cost = 0;
  for (Update& update : updates) {
    if (!update.gradient.is_contiguous()) update.gradient = clone(update.gradient);
    cost += update.parameter.numel() * (std::holds_alternative<SgdRule>(update.rule) ? 1 : 4);
  }
  for (const Update& update : updates) raw::mark_written(update.parameter);
  parallel_parts(cost, cost, [&](int part, int parts) {
    for (const Update& update : updates) update_part(update, part, parts);
  });
}

}  // namespace reel::kernels
