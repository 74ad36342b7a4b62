#pragma once
// How reel uses the processor. Change these settings only while no op is running.

#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <vector>

namespace reel {

/// Threads that one op may use. It starts as REEL_NUM_THREADS, or else as the cores that the process may use.
/// No result depends on it.
int num_threads();
void set_num_threads(int count);

/// While it lives, this thread's ops run on this thread alone: they neither wake the workers nor wait for them. Unlike
/// the settings it concerns no other thread, and so may be made at any time.
class [[nodiscard]] SingleThreaded {
 public:
  SingleThreaded() noexcept;
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;
  ~SingleThreaded();
};

/// The builds of the kernels. On processors other than x86-64 there is only the baseline (NEON on Arm).
enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

/// Those that this processor can run, lowest first.
std::vector<InstructionSet> supported_instruction_sets();
/// The one in use. It starts as the highest, or as REEL_ISA if that names a lower one.
InstructionSet instruction_set();
void set_instruction_set(InstructionSet set);

/// What matrix products, convolutions, attention and recurrent layers do to float32 operands. With bf16, those that are
/// large enough to gain round them to bfloat16, and still add in float32. Every tensor keeps its dtype.
enum class Precision : std::uint8_t { f32, bf16 };

/// It starts as f32.
Precision matmul_precision();
void set_matmul_precision(Precision precision);
/// Whether this processor multiplies bfloat16 faster than float32, in the instruction set in use. If not,
/// Precision::bf16 changes nothing.
bool has_fast_bf16();

std::string_view to_string(InstructionSet set);
std::ostream& operator<<(std::ostream& out, InstructionSet set);

}  // namespace reel
