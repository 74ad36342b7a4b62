#pragma once
// With no `dim`, or an empty list, a reduction takes all axes.

#include <optional>

#include "reel/tensor/tensor.hpp"

namespace reel {

struct ReduceOptions {
  bool keepdim = false;  ///< Keeps the reduced axes, with length 1.
};

/// The ordered fold of reduce_to. Integers and bools give int64.
Tensor sum(const Tensor& input, const Axes& dim = {}, ReduceOptions options = {});
/// The sum divided by the count.
Tensor mean(const Tensor& input, const Axes& dim = {}, ReduceOptions options = {});
Tensor prod(const Tensor& input, std::optional<int64_t> dim = {}, ReduceOptions options = {});
/// NaN wins. Equal extremes share the gradient.
Tensor amax(const Tensor& input, const Axes& dim = {}, ReduceOptions options = {});
Tensor amin(const Tensor& input, const Axes& dim = {}, ReduceOptions options = {});
/// log(sum(exp(x))), without overflow.
Tensor logsumexp(const Tensor& input, const Axes& dim = {}, ReduceOptions options = {});

struct VarianceOptions {
  double correction = 1;  ///< The divisor is the count less this.
  bool keepdim = false;
};
Tensor var(const Tensor& input, const Axes& dim = {}, VarianceOptions options = {});
/// PyTorch's `std`, a name that C++ has taken.
Tensor stddev(const Tensor& input, const Axes& dim = {}, VarianceOptions options = {});

/// int64 positions of the first extreme. With no `dim`, the position in the flattened tensor.
Tensor argmax(const Tensor& input, std::optional<int64_t> dim = {}, ReduceOptions options = {});
Tensor argmin(const Tensor& input, std::optional<int64_t> dim = {}, ReduceOptions options = {});

/// Running totals along `dim`.
Tensor cumsum(const Tensor& input, int64_t dim);

/// The share of the rows of `logits` [N, classes] whose largest entry is at the row's label in `labels` [N].
double accuracy(const Tensor& logits, const Tensor& labels);

}  // namespace reel
