#pragma once
// A view of the system allocator. It replaces malloc for the whole program, which is why these tests have their own.

#include <cstddef>
#include <cstdint>

namespace reel::test::heap {

/// False without glibc, and under a sanitizer, which has its own allocator. The two numbers are then 0.
bool is_watched();

/// Calls that have asked for memory so far, on any thread.
std::int64_t requests();

/// Memory that has not been given back, the pool's included.
std::int64_t bytes_in_use();

/// From now on, a request for a larger block fails. SIZE_MAX lifts the limit.
void refuse_above(std::size_t bytes);

}  // namespace reel::test::heap
