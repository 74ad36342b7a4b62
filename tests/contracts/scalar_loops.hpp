#pragma once
// The contracts, spelled out one element at a time. Of reel's kernels they use only copies, exp and log.

#include <string>

#include "reel/tensor/tensor.hpp"

namespace reel::test::loops {

/// a + b, for equal shapes.
Tensor add(const Tensor& a, const Tensor& b);

/// Each cell is the ordered fold of its fiber, in runs of `run` unless that is 0.
Tensor reduce_to(const Tensor& contribution, const Shape& target, int64_t run = 4096);

/// reduce_to, divided by the length of a fiber.
Tensor mean_to(const Tensor& values, const Shape& target);

/// What a loss gives, saves and sends back, in float32.
struct Loss {
  Tensor value;
  Tensors saved;
  Tensors gradients;
};
Loss mse_loss(const Tensor& input, const Tensor& target, float g);
Loss cross_entropy(const Tensor& logits, const Tensor& labels, float g);

/// Says where two tensors first differ in their bits, or is empty. Any NaN matches any other, as arithmetic allows.
std::string difference(const Tensor& got, const Tensor& want);

}  // namespace reel::test::loops
