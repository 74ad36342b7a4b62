#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace reel::test {

using Json = nlohmann::json;

/// A JSON number, or one of the strings "inf", "-inf" and "nan".
inline double real(const Json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

}  // namespace reel::test
