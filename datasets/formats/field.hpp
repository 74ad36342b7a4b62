#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace reel::data {

/// A column of text, parsed once and held in four bytes a cell. Whether it is numbers or words shows only later, so a
/// cell gives back both its float64 value and its spelling. Only a fraction of eight digits or more, or one with an
/// exponent, is spelled anew.
struct Field {
  void add(std::string_view cell);
  /// NaN where a cell is missing, and infinite where it holds something that is not a number.
  std::vector<double> numbers() const;
  std::string spelling(int64_t row) const;
  /// Rows with one key have one spelling.
  std::uint64_t key(int64_t row) const;
  bool is_blank() const;
  bool has_comma() const;

  std::string name{};
  char decimal = 0;       ///< Unless it is given, the mark of the first number that can be read in only one way, or 0.
  bool verbatim = false;  ///< Whether every cell is a name, even "NA" or "07", as folders' names are.
  std::vector<std::uint32_t> cells{};  ///< Each is the digits of a short decimal, or an index into one of these two:
  std::vector<double> long_numbers{};
  std::vector<std::size_t> words{};  ///< Where each starts in `text`, in which it ends in a zero byte.
  std::string text{};
  mutable std::vector<double> word_numbers{};  ///< Their values, once the decimal mark is settled and they are wanted.
  std::unordered_map<std::string, std::size_t> known{};  ///< The first words, so that a category is held once.
};

}  // namespace reel::data
