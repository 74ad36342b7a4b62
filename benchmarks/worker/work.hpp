#pragma once
// What reel does for each kind of case in benchmarks/cases.py.

#include "benchmarks/worker/serve.hpp"
#include "reel/tensor/dtype.hpp"

namespace bench {

/// A model's training step, or another task of that model.
Work model_work(const Json& spec, reel::DType dtype);

/// One op, forward and backward.
Work op_work(const Json& spec, reel::DType dtype);

/// About `flops` of multiply-adds on each thread, as fast as the current instruction set allows.
Work peak_work(double flops, reel::DType dtype);

}  // namespace bench
