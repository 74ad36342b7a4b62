#pragma once

#include <optional>

#include "reel/tensor/tensor.hpp"

namespace reel {

struct AttentionOptions {
  /// Broadcasts to [..., L, S]. A bool mask is true where a query may attend; any other is added to the scores.
  Tensor attn_mask{};
  double dropout_p = 0;
  bool is_causal = false;         ///< Query i attends to keys 0 to i.
  std::optional<double> scale{};  ///< 1 / sqrt(E) unless given.
};

/// softmax(query keyᵀ * scale + mask) value, for query [..., L, E], key [..., S, E] and value [..., S, V].
/// A query that may attend to nothing gives zeros.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace reel
