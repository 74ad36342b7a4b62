#pragma once

#include <functional>

#include "reel/tensor/tensor.hpp"
#include "tests/support/samples.hpp"

namespace reel::test {

using OpFunction = std::function<Tensor(const Tensors&)>;

/// The gradient that the tests feed to an output. Its values depend on the shape alone.
inline Tensor seed_for(const Shape& shape, DType dtype) { return Sampler(99).uniform(shape).to(dtype); }

/// The output, then the gradient of each floating-point input. The op sees its inputs and its seed in `layout`.
Tensors evaluate(const OpFunction& function, const Tensors& inputs, const Layout& layout = layouts()[0],
                 bool create_graph = false);

/// `evaluate`, expecting the same bits at each thread count.
Tensors evaluate_at_each_thread_count(const OpFunction& function, const Tensors& inputs);

void expect_same_bits(const Tensors& got, const Tensors& want);

/// Expects two results of `evaluate` to differ by no more than rounding in the dtype of `got`.
void expect_close(const Tensors& got, const Tensors& want);

}  // namespace reel::test
