#include "reel/datasets/formats/records.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "reel/datasets/formats/text.hpp"
#include "reel/datasets/limits.hpp"

namespace reel::data {
namespace {

constexpr std::size_t chunk_bytes = 1 << 18;
constexpr std::size_t padding_bytes = 8;

[[noreturn]] void refuse_long_row(const std::string& file, int64_t line) {
  fail(ErrorCode::LimitExceeded, "{}, line {}: the row is past the limit of {} MiB. Is a quote left open?", file, line,
       limits::row_bytes >> 20);
}

/// A bit for each of eight bytes, set where it equals `wanted`.
std::uint64_t find_in_word(const char* bytes, char wanted) {
  constexpr std::uint64_t ones = 0x0101010101010101;
  constexpr std::uint64_t low_bits = 0x7F * ones;
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  word ^= static_cast<std::uint8_t>(wanted) * ones;
  return ~(((word & low_bits) + low_bits) | word | low_bits) * 0x0002040810204081 >> 56;
}

}  // namespace

Records::Records(Input& input) : input_(&input) {
  const std::string_view start = input.start();
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    std::optional<std::string> text = to_utf8(input.read_rest(limits::whole_file_bytes), "UTF-16");
    if (!text) bad_file(file(), "it starts as UTF-16 text does, but is not. Save it as CSV in UTF-8.");
    input = Input(file(), std::ssize(*text),
                  [all = std::move(*text), done = std::size_t{0}](char* buffer, std::size_t count) mutable {
                    return all.copy(buffer, count, std::exchange(done, std::min(done + count, all.size())));
                  });
  }
  const auto ends_line = [](char c) { return c == '\n' || c == '\r'; };
  const auto head_is_short = [&] { return end_ < chunk_bytes || std::ranges::count_if(buffer_, ends_line) < 8; };
  while (!at_end_ && end_ < limits::row_bytes && head_is_short()) refill();
  if (end_ >= limits::row_bytes && std::ranges::none_of(buffer_, ends_line)) refuse_long_row(file(), 1);
  if (buffer_.starts_with("\xEF\xBB\xBF")) position_ = 3;
}

Records Records::preview(char delimiter) const {
  Records copy = *this;
  copy.delimiter_ = delimiter;
  copy.is_preview_ = true;
  return copy;
}

/// Keeps what is unread and at least doubles it, so that splitting a long record again and again stays linear.
void Records::refill() {
  const std::size_t kept = end_ - position_;
  if (kept >= limits::row_bytes) refuse_long_row(file(), line_);
  const std::size_t wanted = std::max(kept, std::min<std::size_t>(chunk_bytes, input_->size() + 1024));
  std::memmove(buffer_.data(), buffer_.data() + position_, kept);
  buffer_.resize(kept + wanted + padding_bytes);
  end_ = kept + input_->read_some(buffer_.data() + kept, wanted);
  at_end_ = end_ < kept + wanted;
  position_ = 0;
  std::fill_n(buffer_.data() + end_, padding_bytes, '\0');
}

std::size_t Records::split_plain(std::size_t stop) {
  const std::uint32_t length = stop - position_;
  if (starts_.size() < length + 2) starts_.resize(length + 2);
  const char* text = cells_ = buffer_.data() + position_;
  std::uint32_t* start = starts_.data();
  *start++ = 0;
  // With a mask for 64 bytes, no branch depends on a cell's length. Decimals are cut twice as fast as byte by byte.
  for (std::uint32_t block = 0; block < length; block += 64) {
    const std::uint32_t count = std::min(length - block, 64U);
    std::uint64_t found = 0;
    for (std::uint32_t i = 0; i < count; i += 8) found |= find_in_word(text + block + i, delimiter_) << i;
    for (found &= ~std::uint64_t{0} >> (64 - count); found != 0; found &= found - 1)
      *start++ = block + std::countr_zero(found) + 1;
  }
  *start = length + 1;
  size_ = start - starts_.data();
  return stop;
}

std::size_t Records::split_quoted() {
  const std::string_view text(buffer_.data(), end_);
  const char stops[] = {delimiter_, '\r', '\n', '\0'};
  unquoted_.clear();
  starts_.assign(1, 0);
  std::size_t at = position_;
  do {
    while (buffer_[at] == ' ') ++at;
    // A doubled quote reads as two quoted stretches in a row.
    for (const std::size_t opening = at; buffer_[at] == '"';) {
      const std::size_t closing = text.find('"', at + 1);
      if (closing == std::string_view::npos) {
        if (at_end_ && !is_preview_) refuse("a quote opens here and is never closed.");
        if (is_preview_) position_ = end_;
        return end_;
      }
      unquoted_ += text.substr(at == opening ? at + 1 : at, closing - (at == opening ? at + 1 : at));
      at = closing + 1;
    }
    const std::string_view rest = text.substr(at, std::strcspn(buffer_.data() + at, stops));
    // Two stray quotes would otherwise swallow the rows between them.
    if (!is_preview_ && !trim(rest).empty() && unquoted_.find_first_of("\r\n", starts_.back()) != std::string::npos) {
      refuse("a quote opens here and is not closed at the end of a cell.");
    }
    unquoted_.append(rest).push_back(delimiter_);
    starts_.push_back(unquoted_.size());
    at += rest.size();
  } while (buffer_[at++] == delimiter_);
  unquoted_.append(padding_bytes, '\0');
  cells_ = unquoted_.data();
  size_ = starts_.size() - 1;
  return at - 1;
}

bool Records::next() {
  while (position_ < end_ || !at_end_) {
    line_ = next_line_;
    const char first = buffer_[position_];
    std::size_t stop = position_;
    if (first != '\n' && first != '\r') stop += std::strcspn(buffer_.data() + position_, "\r\n\"");
    const bool quoted = buffer_[stop] == '"' || (delimiter_ == ' ' && stop > position_);
    stop = quoted ? split_quoted() : split_plain(stop);
    if (stop + 1 >= end_ && !at_end_) {  // The record may go on, if only by the \n of \r\n.
      if (is_preview_) return false;
      refill();
      continue;
    }
    if (position_ == end_) return false;
    if (std::memchr(buffer_.data() + position_, 0, std::min(stop + 1, end_) - position_) != nullptr) {
      refuse("there is a zero byte, so this is not a table in UTF-8 text.");
    }
    check_limit(file(), "columns", static_cast<int64_t>(size_), limits::columns);
    next_line_ += 1 + (quoted ? std::count(unquoted_.begin(), unquoted_.end(), '\n') : 0);
    position_ = std::min(end_, stop + (buffer_[stop] == '\r' && buffer_[stop + 1] == '\n' ? 2 : 1));
    for (std::size_t i = 0; i < size_; ++i) {
      if (!trim((*this)[i]).empty()) return true;
    }
  }
  return false;
}

}  // namespace reel::data
