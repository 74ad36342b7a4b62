#pragma once

#include <functional>
#include <new>
#include <string>
#include <string_view>

#include "reel/tensor/fail.hpp"

namespace reel::data {

/// Throws BadFile, with a message that begins with the file's name.
template <class... Args>
[[noreturn]] void bad_file(std::string_view file, fmt::format_string<const Args&...> cause, const Args&... args) {
  fail(ErrorCode::BadFile, "{}: {}", file, fmt::format(cause, args...));
}

inline void check_limit(std::string_view file, std::string_view what, int64_t count, int64_t limit) {
  if (count > limit) fail(ErrorCode::LimitExceeded, "{}: it has {} {}, and the limit is {}.", file, count, what, limit);
}

/// Returns work(). If memory runs out, for a tensor or for anything else, it throws OutOfMemory with the name.
template <class Work>
auto within_memory(std::string_view name, const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::OutOfMemory, "{}: there is not enough memory for it.", name);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::OutOfMemory) throw;
    fail(ErrorCode::OutOfMemory, "{}: {}", name, error.what());
  }
}

/// For a file that could not be read: throws if it is of a kind that is mistaken for data, such as a saved error page.
void refuse_look_alike(std::string_view file, std::string_view start);

/// Throws if `packed` bytes of compressed data may not grow to `unpacked`.
void check_expansion(std::string_view file, int64_t packed, int64_t unpacked);

/// An unsigned integer of up to eight bytes.
inline std::uint64_t read_word(const char* bytes, std::size_t width, bool big_endian) {
  std::uint64_t word = 0;
  for (std::size_t i = 0; i < width; ++i)
    word = word << 8 | static_cast<std::uint8_t>(bytes[big_endian ? i : width - 1 - i]);
  return word;
}

/// The bytes of a file or of an archive's member, unpacked as they are read.
class Input {
 public:
  /// Reads up to `count` bytes, and returns how many. It is 0 only at the end.
  using Pull = std::function<std::size_t(char* buffer, std::size_t count)>;

  /// A regular file, gzipped or not.
  explicit Input(const std::string& path);
  /// `size` bytes that come from `pull`.
  Input(std::string name, int64_t size, Pull pull) : name_(std::move(name)), size_(size), pull_(std::move(pull)) {}

  const std::string& name() const { return name_; }
  /// On disk.
  int64_t size() const { return size_; }
  /// The first few hundred bytes, which are still to be read. Call it before reading.
  std::string_view start();
  /// Reads `count` bytes, or fewer at the end.
  std::size_t read_some(void* buffer, std::size_t count);
  /// Reads `count` bytes or throws.
  void read(void* buffer, std::size_t count);
  /// All that is left, or LimitExceeded if that is more than `limit` bytes.
  std::string read_rest(int64_t limit);
  /// Throws, before memory is set aside for them, if the file cannot hold the `count` bytes that its header promises.
  void expect(int64_t count) const;

 private:
  std::string name_;
  int64_t size_ = 0;
  bool gzipped_ = false;  ///< Then size_ is the packed size.
  Pull pull_;
  std::string ahead_;
};

/// Says that an input which has not been read is not what was `wanted`, or better, what it is.
[[noreturn]] inline void refuse_format(Input& input, std::string_view wanted) {
  refuse_look_alike(input.name(), input.start());
  bad_file(input.name(), "this is not {}.", wanted);
}

}  // namespace reel::data
