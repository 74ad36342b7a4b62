#pragma once
// The oracles of the fast kernels: the textbook's loops, in float64. Each returns what `evaluate` would.

#include <cstdint>
#include <vector>

#include "reel/ops/ops.hpp"

namespace reel::test::plain {

/// [batch, m, k] times [batch or 1, k, n].
Tensors matmul(const Tensors& inputs);
/// input [rows, in], weight [out, in] and bias [out].
Tensors linear(const Tensors& inputs);
/// input [N, C, H, W], weight and bias. The output's gradient may be another than `seed_for` gives.
Tensors conv2d(const Tensors& inputs, const Conv2dOptions& options, const Tensor& seed = {});

/// The nearest bfloat16 numbers, as float32. A tie goes to the even one.
Tensor rounded(const Tensor& x);

/// [C, H, W], with every option given.
Tensors max_pool2d(const Tensors& inputs, Size2 kernel, const MaxPool2dOptions& options);
Tensors avg_pool2d(const Tensors& inputs, Size2 kernel, const AvgPool2dOptions& options);
Tensors adaptive_avg_pool2d(const Tensors& inputs, Size2 output_size);

/// input [rows, width], weight and bias.
Tensors layer_norm(const Tensors& inputs);
/// In training: input [N, C, L], weight and bias.
Tensors batch_norm(const Tensors& inputs);
/// query [batch, L, E], key [batch, S, E], value [batch, S, V], and optionally a bool mask [L, S].
Tensors attention(const Tensors& inputs, bool is_causal);

enum class AlongAxis : std::uint8_t { mean, prod, amax, amin, logsumexp, var, cumsum, softmax, log_softmax };
/// Along the middle axis of [outer, length, inner], which a reduction keeps with length 1.
Tensors along_axis(const Tensors& inputs, AlongAxis op);

}  // namespace reel::test::plain
