#pragma once
// Names and numbers, as people spell them.

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reel::data {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words);
/// Without the white space at its ends, no-break spaces included.
std::string_view trim(std::string_view text);
/// ASCII letters in lower case.
std::string lower_case(std::string_view text);

std::optional<std::string> to_utf8(std::string bytes, const char* encoding);
bool is_utf8(std::string_view bytes);
/// In UTF-8, with accents composed. Other bytes are taken as Windows-1252, which keeps different names different.
std::string clean_name(std::string_view bytes);
/// A column's name without case, spaces and joining marks: "Sepal.Length" and "sepal length" have one key.
std::string name_key(std::string_view name);
/// A class or a category without what a slip of the hand changes: its case, its spaces and a last full stop.
/// Short codes such as "a" and "A" differ on purpose, and are their own keys.
std::string value_key(std::string_view value);
/// Each name's index among the known ones, or -1. The same spelling comes first, then the same number or key.
std::vector<int> match_names(const std::vector<std::string>& names, const std::vector<std::string>& known,
                             char decimal);

/// Whether a trimmed cell is empty or one of the usual words for no value.
bool is_missing(std::string_view cell);
/// The value of a whole cell of digits, perhaps with a minus, this decimal mark and an exponent, or else NaN.
double parse_plain(std::string_view cell, char decimal);
/// The same of one that may also group its thousands, and be an amount or a percentage. A mark of 0 is a point.
std::optional<double> parse_number(std::string_view cell, char decimal);

/// For a message: the first few names, each in quotes.
std::string list_of(const std::vector<std::string>& names);

}  // namespace reel::data
