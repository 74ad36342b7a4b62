#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "reel/datasets/formats/input.hpp"

namespace reel::data {

/// Cuts delimited text into records and cells as it streams past. Quoting is RFC 4180's, and a line ends in any way.
class Records {
 public:
  /// Reads the head of the input, which must outlive this.
  explicit Records(Input& input);

  /// A reader of the head alone that stops, rather than throws, at what the delimiter cannot make sense of.
  Records preview(char delimiter) const;
  bool head_has(char c) const { return buffer_.find(c) != std::string::npos; }
  /// A space stands for any run of them.
  void set_delimiter(char delimiter) { delimiter_ = delimiter; }

  /// Moves to the next record that is not blank, or returns false.
  bool next();

  const std::string& file() const { return input_->name(); }
  /// Where the record starts, counted from 1.
  int64_t line() const { return line_; }
  std::size_t size() const { return size_; }
  /// A cell without its quotes. The four bytes from its start are readable, however short it is.
  std::string_view operator[](std::size_t i) const {
    return {cells_ + starts_[i], static_cast<std::size_t>(starts_[i + 1] - starts_[i] - 1)};
  }

  /// Throws BadFile, naming the file and, once a record has been read, the line.
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<const Args&...> cause, const Args&... args) const {
    bad_file(line_ == 0 ? file() : fmt::format("{}, line {}", file(), line_), cause, args...);
  }

 private:
  void refill();
  /// Each returns where the record's text stops.
  std::size_t split_plain(std::size_t stop);
  std::size_t split_quoted();

  Input* input_;
  char delimiter_ = ',';
  bool is_preview_ = false;
  bool at_end_ = false;  ///< Of the input.
  std::string buffer_;   ///< end_ bytes of text, and then zeros.
  std::size_t end_ = 0;
  std::size_t position_ = 0;
  int64_t line_ = 0;
  int64_t next_line_ = 1;

  std::string unquoted_;
  const char* cells_ = nullptr;  ///< In buffer_ or unquoted_, with one byte between each two.
  std::vector<std::uint32_t> starts_;
  std::size_t size_ = 0;
};

}  // namespace reel::data
