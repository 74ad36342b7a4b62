#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string_view>

namespace reel {

/// Element types, ordered so that the later of two holds the result of mixing them.
enum class DType : std::uint8_t { boolean, u8, i64, f32, f64 };

/// The C++ types that a tensor can hold.
template <class T>
concept Element = std::same_as<T, bool> || std::same_as<T, std::uint8_t> || std::same_as<T, std::int64_t> ||
                  std::same_as<T, float> || std::same_as<T, double>;

/// The dtype that holds values of type T. Integers without a dtype of their own are int64.
template <class T>
inline constexpr DType dtype_of = std::same_as<T, float>          ? DType::f32
                                  : std::floating_point<T>        ? DType::f64
                                  : std::same_as<T, bool>         ? DType::boolean
                                  : std::same_as<T, std::uint8_t> ? DType::u8
                                                                  : DType::i64;

constexpr bool is_floating(DType dtype) { return dtype >= DType::f32; }

/// Calls `function` with a zero of the dtype's C++ type: `dispatch(dtype, [&]<class T>(T) { ... })`.
template <class Function>
constexpr decltype(auto) dispatch(DType dtype, Function&& function) {
  switch (dtype) {
    case DType::f32: return function(float{});
    case DType::f64: return function(double{});
    case DType::i64: return function(std::int64_t{});
    case DType::u8: return function(std::uint8_t{});
    default: return function(bool{});
  }
}

/// Bytes an element.
constexpr std::size_t size_of(DType dtype) {
  return dispatch(dtype, [](auto zero) { return sizeof(zero); });
}

/// "float32", "float64", "int64", "uint8" or "bool".
std::string_view to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace reel
