#pragma once
// No public header includes this one, so that fmt stays out of users' code.

#include <concepts>

#include <fmt/format.h>

#include "reel/tensor/dtype.hpp"
#include "reel/tensor/error.hpp"
#include "reel/tensor/shape.hpp"

template <class T>
  requires std::same_as<T, reel::Shape> || std::same_as<T, reel::DType>
struct fmt::formatter<T> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const T& value, format_context& context) const {
    auto out = context.out();  // Not format_to, which Clang 19 cannot link against a build of fmt 9 by GCC.
    for (const char c : reel::to_string(value)) *out++ = c;
    return out;
  }
};

namespace reel {

/// Text from a user or a file, for a message: in quotes, with its control characters escaped, and cut if it is long.
std::string escaped(std::string_view text);

/// Throws an Error with a formatted message. Shapes and dtypes can be arguments.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, fmt::format_string<const Args&...> message,
                                                 const Args&... args) {
  throw Error(code, fmt::format(message, args...));
}

}  // namespace reel
