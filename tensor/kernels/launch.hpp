#pragma once
// Sends a job to the build of its loop for the instruction set in use.

#include <atomic>

#include "reel/tensor/dtype.hpp"
#include "reel/tensor/kernels/simd/jobs.hpp"
#include "reel/tensor/runtime/settings.hpp"

namespace reel::kernels {

/// The InstructionSet in use, as a number, or -1 until it is chosen.
extern std::atomic<int> chosen_set;

template <class Job>
void launch(const Job& job) {
#ifdef __x86_64__
  int set = chosen_set.load(std::memory_order_relaxed);
  if (set < 0) set = static_cast<int>(instruction_set());
  if (set == 2) return run_on<2>(job);
  if (set == 1) return run_on<1>(job);
#endif
  run_on<0>(job);
}

/// How many elements a vector of the instruction set in use holds.
inline int64_t lanes_in_use(DType dtype) {
  return (int64_t{16} << static_cast<int>(instruction_set())) / static_cast<int64_t>(size_of(dtype));
}

/// Whether products of this dtype are to round their operands to bfloat16, where that gains.
inline bool may_round(DType dtype) {
  return matmul_precision() == Precision::bf16 && dtype == DType::f32 && has_fast_bf16();
}

/// `dispatch` for a dtype that is known to be float32 or float64.
template <class Function>
decltype(auto) dispatch_floating(DType dtype, Function&& function) {
  return dtype == DType::f32 ? function(float{}) : function(double{});
}

/// `dispatch` for a dtype that is known to be float32, float64 or int64.
template <class Function>
decltype(auto) dispatch_numeric(DType dtype, Function&& function) {
  return dtype == DType::i64 ? function(int64_t{}) : dispatch_floating(dtype, function);
}

}  // namespace reel::kernels
