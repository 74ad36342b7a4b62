#pragma once
// Attention one head at a time, so that its scores never leave the cache. The query [..., L, E], key [..., S, E] and
// value [..., S, V] have the same leading axes, and none is empty.

#include <array>

#include "reel/tensor/tensor.hpp"

namespace reel::kernels {

struct Attended {
  Tensor output;         ///< [..., L, V]
  Tensor probabilities;  ///< [..., L, S]
};
Attended attention(const Tensor& query, const Tensor& key, const Tensor& value, double scale, bool causal);

/// The gradients of the query, the key and the value.
std::array<Tensor, 3> attention_gradients(const Tensor& g, const Tensor& query, const Tensor& key, const Tensor& value,
                                          const Tensor& probabilities, double scale);

}  // namespace reel::kernels
