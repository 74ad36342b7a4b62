#pragma once

#include <concepts>
#include <cstdint>

namespace reel {

/// A height and a width: `3` or `{3, 5}`.
struct Size2 {
  /// Not given, which only a pooling's stride may be.
  Size2() = default;
  Size2(std::integral auto both) : Size2(both, both) {}
  Size2(std::integral auto rows, std::integral auto columns)
      : height(static_cast<std::int64_t>(rows)), width(static_cast<std::int64_t>(columns)), given(true) {}

  std::int64_t height = 0;
  std::int64_t width = 0;
  bool given = false;
};

}  // namespace reel
