#include "tests/memory/heap.hpp"

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdlib>

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define REEL_WATCH_HEAP
#endif
#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#undef REEL_WATCH_HEAP
#endif
#endif

#ifdef REEL_WATCH_HEAP

#include <malloc.h>

namespace {

constinit std::atomic<std::int64_t> request_count{0};

constinit std::atomic<std::size_t> largest_block{SIZE_MAX};

/// Counts a request. One that is to be refused becomes a size that glibc cannot give.
std::size_t asked(std::size_t bytes) {
  request_count.fetch_add(1, std::memory_order_relaxed);
  return bytes <= largest_block ? bytes : PTRDIFF_MAX;
}

}  // namespace

// glibc lets a program define these, and exports its own under second names. Operator new comes through them too.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept { return __libc_malloc(asked(bytes)); }
void* calloc(std::size_t count, std::size_t bytes) noexcept { return __libc_calloc(count, asked(bytes)); }
void* realloc(void* block, std::size_t bytes) noexcept { return __libc_realloc(block, asked(bytes)); }
void* memalign(std::size_t alignment, std::size_t bytes) noexcept { return __libc_memalign(alignment, asked(bytes)); }
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept { return memalign(alignment, bytes); }
int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) noexcept {
  *block = memalign(alignment, bytes);
  return *block == nullptr ? ENOMEM : 0;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace reel::test::heap {
bool is_watched() { return true; }
std::int64_t requests() { return request_count; }
void refuse_above(std::size_t bytes) { largest_block = bytes; }
std::int64_t bytes_in_use() {
  const auto info = mallinfo2();
  return static_cast<std::int64_t>(info.uordblks + info.hblkhd);
}
}  // namespace reel::test::heap

#else

namespace reel::test::heap {
bool is_watched() { return false; }
std::int64_t requests() { return 0; }
void refuse_above(std::size_t /*bytes*/) {}
std::int64_t bytes_in_use() { return 0; }
}  // namespace reel::test::heap

#endif
