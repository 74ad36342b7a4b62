#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "reel/tensor/tensor.hpp"

namespace reel {

/// How the losses of the cells become the result.
enum class Reduction : std::uint8_t { none, mean, sum };

struct LossOptions {
  Reduction reduction = Reduction::mean;
};
// These three broadcast, but refuse operands of equal element counts that broadcast to more, such as [N, 1] and [N].

/// mean((input - target)²). It saves e = target - input and d = input - target.
Tensor mse_loss(const Tensor& input, const Tensor& target, LossOptions options = {});
/// mean(|input - target|).
Tensor l1_loss(const Tensor& input, const Tensor& target, LossOptions options = {});

struct SmoothL1Options {
  Reduction reduction = Reduction::mean;
  double beta = 1;
};
/// Quadratic within beta of the target, and linear beyond.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, SmoothL1Options options = {});

struct CrossEntropyOptions {
  Tensor weight{};                        ///< [classes]
  std::optional<int64_t> ignore_index{};  ///< Rows with this label count for nothing.
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;
};
/// Logits [rows, classes] against int64 labels [rows], or against probabilities [rows, classes].
/// It saves the log-probabilities lp and the one-hot rows.
Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options = {});
Tensor cross_entropy(const Tensor& logits, std::initializer_list<int64_t> labels,
                     const CrossEntropyOptions& options = {});

struct NllOptions {
  Tensor weight{};
  std::optional<int64_t> ignore_index{};
  Reduction reduction = Reduction::mean;
};
/// Log-probabilities [N, classes, ...] or [classes] against int64 labels [N, ...].
Tensor nll_loss(const Tensor& input, const Tensor& target, const NllOptions& options = {});

struct BinaryCrossEntropyOptions {
  Tensor weight{};
  Reduction reduction = Reduction::mean;
  Tensor pos_weight{};  ///< Weighs the positive term.
};
/// Logits against probabilities of the same shape.
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BinaryCrossEntropyOptions& options = {});

}  // namespace reel
