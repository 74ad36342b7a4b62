#pragma once
// What the readers refuse. docs/data.md states the same numbers.

#include <cstdint>

namespace reel::data::limits {

/// Compressed data may grow to `free_expansion` bytes, and beyond that to `expansion` times its own size.
inline constexpr std::int64_t free_expansion = std::int64_t{32} << 20;
inline constexpr std::int64_t expansion = 250;

inline constexpr std::int64_t npy_header_bytes = 65'535;
inline constexpr std::int64_t archive_arrays = 10'000;
inline constexpr std::int64_t row_bytes = std::int64_t{16} << 20;
inline constexpr std::int64_t rows = 1'000'000'000;
inline constexpr std::int64_t columns = 500'000;
inline constexpr std::size_t binned_columns = 128;  ///< A wider table gets no bins.
inline constexpr std::int64_t categories = 1'000;
inline constexpr std::int64_t classes = 100'000;
inline constexpr std::int64_t picture_pixels = 128'000'000;
inline constexpr std::int64_t whole_file_bytes = std::int64_t{400} << 20;  ///< Of a picture or a UTF-16 table.
inline constexpr int picture_side = 4096;                                  ///< Of the pictures that a model takes.

}  // namespace reel::data::limits
