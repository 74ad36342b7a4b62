#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace reel::data {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Without the white space at its ends, no-break spaces included.
std::string_view trim(std::string_view text);

/// ASCII letters in lower case.
std::string lower_case(std::string_view text);

/// What is left of a name without case, spaces and joining marks: "Sepal.Length" and "sepal length" have one key.
std::string name_key(std::string_view name);

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words);

/// For a message: in quotes, on one line, with control characters escaped, and cut if it is long.
std::string in_quotes(std::string_view text);

/// The first few names, each in quotes.
std::string list_of(const std::vector<std::string>& names);

}  // namespace reel::data
