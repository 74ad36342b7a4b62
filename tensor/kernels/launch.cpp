#include "reel/tensor/kernels/launch.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ostream>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "reel/tensor/fail.hpp"

namespace reel {

constinit std::atomic<int> kernels::chosen_set{-1};

namespace {

constexpr std::array<std::string_view, 3> names{"baseline", "avx2", "avx512"};

constinit std::atomic<Precision> chosen_precision{Precision::f32};

/// The features asked for are those that cmake/kernels.cmake turns on.
InstructionSet highest_supported() {
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return avx512 ? InstructionSet::avx512 : InstructionSet::avx2;
  }
#endif
  return InstructionSet::baseline;
}

InstructionSet initial_set() {
  const char* setting = std::getenv("REEL_ISA");
  if (setting == nullptr || *setting == '\0') return highest_supported();
  const auto name = std::find(names.begin(), names.end(), setting);
  if (name == names.end()) {
    fail(ErrorCode::InvalidArgument, "REEL_ISA is \"{}\". Use baseline, avx2 or avx512.", setting);
  }
  return std::min(static_cast<InstructionSet>(name - names.begin()), highest_supported());
}

}  // namespace

std::vector<InstructionSet> supported_instruction_sets() {
  std::vector sets{InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512};
  sets.resize(static_cast<std::size_t>(highest_supported()) + 1);
  return sets;
}

InstructionSet instruction_set() {
  if (kernels::chosen_set < 0) set_instruction_set(initial_set());
  return static_cast<InstructionSet>(kernels::chosen_set.load());
}

void set_instruction_set(InstructionSet set) {
  if (set > highest_supported()) {
    fail(ErrorCode::InvalidArgument, "set_instruction_set: this processor has {}, but not {}.",
         to_string(highest_supported()), to_string(set));
  }
  kernels::chosen_set = static_cast<int>(set);
}

Precision matmul_precision() { return chosen_precision.load(std::memory_order_relaxed); }
void set_matmul_precision(Precision precision) { chosen_precision = precision; }

bool has_fast_bf16() {
#ifdef __x86_64__
  // On Intel's Sapphire Rapids the instruction takes four micro-operations, and the float32 ones that it replaces two.
  return instruction_set() == InstructionSet::avx512 && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#elif defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#else
  return false;
#endif
}

std::string_view to_string(InstructionSet set) { return names.at(static_cast<std::size_t>(set)); }
std::ostream& operator<<(std::ostream& out, InstructionSet set) { return out << to_string(set); }

}  // namespace reel
