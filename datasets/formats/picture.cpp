// stb_image decodes. This file adds what it leaves out: damage, EXIF rotation, transparency and depths.
#include "reel/datasets/formats/picture.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <memory>

// stb is headers alone. This copy of it is private, so a program may have its own.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_NO_STDIO
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb_image.h>
#include <stb_image_write.h>
#include <zlib.h>

#include "reel/datasets/formats.hpp"
#include "reel/datasets/formats/input.hpp"
#include "reel/datasets/formats/text.hpp"
#include "reel/datasets/limits.hpp"
#include "reel/tensor/create.hpp"
#include "reel/tensor/io/atomic_write.hpp"

namespace reel::data {
namespace {

/// 0 for bytes past the end, so that a damaged offset finds nothing.
std::size_t word_at(std::string_view bytes, std::size_t at, std::size_t width, bool big_endian) {
  return at <= bytes.size() && width <= bytes.size() - at ? read_word(&bytes[at], width, big_endian) : 0;
}

/// EXIF data is a TIFF file, whose first directory lists tags of 12 bytes each.
int exif_orientation(std::string_view tiff) {
  const auto word = [tiff](std::size_t at, std::size_t width) {
    return word_at(tiff, at, width, tiff.starts_with("MM"));
  };
  const std::size_t directory = word(4, 4);
  for (std::size_t i = 0, tag = directory + 2; i < word(directory, 2) && tag < tiff.size(); ++i, tag += 12) {
    const std::size_t value = word(tag + 8, 2);
    if (word(tag, 2) == 0x0112 && value >= 1 && value <= 8) return static_cast<int>(value);
  }
  return 1;
}

bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }
bool is_gif(std::string_view bytes) { return bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a"); }
bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }
bool is_bmp(std::string_view bytes) { return bytes.starts_with("BM") && bytes.size() > 17 && bytes[17] == 0; }
bool is_netpbm(std::string_view bytes) {
  return (bytes.starts_with("P5") || bytes.starts_with("P6")) && bytes.find_first_of(" \r\n") == 2 &&
         bytes.find_first_not_of(" \r\n", 2) == bytes.find_first_of("#0123456789", 2);
}

[[noreturn]] void refuse_cut_picture(const std::string& path) {
  bad_file(path, "the picture is truncated. Fetch it again or remove it.");
}

void check_area(const std::string& path, int64_t width, int64_t height) {
  if (width < 1 || height < 1) bad_file(path, "the picture is damaged: its size is {} x {}.", width, height);
  if (width <= limits::picture_pixels / height) return;
  fail(ErrorCode::LimitExceeded, "{}: the picture is {} x {}, past the limit of {} pixels. Scale it down.", path, width,
       height, limits::picture_pixels);
}

/// Interleaved pixels as a decoder gives them: gray or RGB, and perhaps alpha.
struct Decoded {
  const std::uint8_t* pixels;
  int width;
  int height;
  int depth;
};

Picture to_planes(const Decoded& decoded, int orientation) {
  const auto [pixels, width, height, depth] = decoded;
  const int64_t area = int64_t{width} * height;
  const bool has_alpha = depth % 2 == 0;
  bool gray = true;
  bool ink_is_white = true;
  for (const std::uint8_t* p = pixels; p < pixels + area * depth && (gray || ink_is_white); p += depth) {
    if (has_alpha && p[depth - 1] == 0) continue;
    gray = gray && (depth < 3 || (p[0] == p[1] && p[0] == p[2]));
    ink_is_white = ink_is_white && *std::min_element(p, p + (depth < 3 ? 1 : 3)) >= 224;
  }
  const int ground = ink_is_white ? 0 : 255;

  const bool turned = orientation >= 5;
  Picture picture{gray ? 1 : 3, turned ? width : height, turned ? height : width};
  picture.pixels.resize(picture.channels * area);
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const std::uint8_t* p = pixels;
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x, p += depth) {
      const int64_t across = from_right ? width - 1 - x : x;
      const int64_t down = from_bottom ? height - 1 - y : y;
      std::uint8_t* out = &picture.pixels[turned ? across * height + down : down * width + across];
      const int alpha = has_alpha ? p[depth - 1] : 255;
      for (int c = 0; c < picture.channels; ++c) out[c * area] = (p[c] * alpha + ground * (255 - alpha) + 127) / 255;
    }
  }
  return picture;
}

/// Brings values from 0 to `white` down to bytes. Cameras with 10 or 12 bits use little of the 16, and would turn flat.
Picture from_deep(const std::string& path, const std::uint16_t* values, Decoded decoded, int white, int orientation) {
  std::vector<std::uint8_t> pixels(static_cast<std::size_t>(decoded.width) * decoded.height * decoded.depth);
  int low = white;
  int high = 0;
  bool rounded = false;
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    const int value = std::min<int>(values[i], white);
    pixels[i] = (value * 255 + white / 2) / white;
    if (decoded.depth % 2 == 0 && (i + 1) % decoded.depth == 0) continue;  // Alpha.
    low = std::min(low, value);
    high = std::max(high, value);
    rounded = rounded || value * 255 % white != 0;
  }
  if (white > 255 && rounded && 32 * (high > low ? high - low : high) < white) {
    bad_file(path,
             "the picture's 16-bit values are only from {} to {}, which 8 bits would lose. Scale all the "
             "pictures alike to the full range, or save them as an array with numpy.savez.",
             low, high);
  }
  decoded.pixels = pixels.data();
  return to_planes(decoded, orientation);
}

Picture decode_netpbm(const std::string& path, std::string_view bytes) {
  const int depth = bytes[1] == '5' ? 1 : 3;
  int header[3] = {};  // Width, height and the value of white.
  bytes.remove_prefix(2);
  for (int& number : header) {
    while (!bytes.empty() && !is_digit(bytes[0])) {
      bytes.remove_prefix(bytes[0] == '#' ? std::min(bytes.find_first_of("\r\n"), bytes.size()) : 1);
    }
    bytes.remove_prefix(std::from_chars(bytes.data(), bytes.data() + bytes.size(), number).ptr - bytes.data());
  }
  const auto [width, height, white] = header;
  check_area(path, width, height);
  if (white < 1 || white > 65535) bad_file(path, "the picture is damaged: its brightest value is {}.", white);
  const std::size_t value_bytes = white > 255 ? 2 : 1;
  const std::size_t count = static_cast<std::size_t>(width) * height * depth;
  if (bytes.size() <= count * value_bytes) refuse_cut_picture(path);
  std::vector<std::uint16_t> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = read_word(&bytes[1 + i * value_bytes], value_bytes, true);
  return from_deep(path, values.data(), {nullptr, width, height, depth}, white, 1);
}

/// stb_image fills in what a cut BMP, GIF or JPEG lacks, and takes its time over it.
bool is_complete(std::string_view bytes, int64_t width, int64_t height) {
  const int64_t pixels_a_byte = width * height / std::ssize(bytes);
  // JPEG needs at least a bit for each block of 64 pixels, and GIF's longest code stands for fewer than 4,096.
  if (is_jpeg(bytes)) return pixels_a_byte <= 512;
  if (is_gif(bytes)) return pixels_a_byte <= 4096 && bytes[bytes.find_last_not_of('\0')] == ';';
  if (!is_bmp(bytes)) return true;
  const std::size_t bits = word_at(bytes, word_at(bytes, 14, 4, false) == 12 ? 24 : 28, 2, false);
  return word_at(bytes, 10, 4, false) + (width * bits + 31) / 32 * 4 * height <= bytes.size();
}

}  // namespace

bool is_picture(std::string_view start) {
  return is_png(start) || is_gif(start) || is_jpeg(start) || is_bmp(start) || is_netpbm(start);
}

int inspect_picture(const std::string& path, std::string_view bytes) {
  int orientation = 1;
  for (std::size_t at = 8; is_png(bytes);) {  // A chunk is a length, a type, the data and a checksum.
    const std::size_t length = word_at(bytes, at, 4, true);
    if (at + length + 12 > bytes.size()) refuse_cut_picture(path);
    const std::string_view chunk = bytes.substr(at + 4, length + 4);
    if (chunk.starts_with("IHDR")) check_area(path, word_at(chunk, 4, 4, true), word_at(chunk, 8, 4, true));
    if (crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size()) !=
        word_at(bytes, at + length + 8, 4, true)) {
      bad_file(path, "the picture is damaged: it fails its checksum. Fetch it again or remove it.");
    }
    if (chunk.starts_with("eXIf")) orientation = exif_orientation(chunk.substr(4));
    if (chunk.starts_with("IEND")) break;
    at += length + 12;
  }
  if (!is_jpeg(bytes)) return orientation;
  bool has_tables = false;
  for (std::size_t at = bytes.find('\xFF', 2); at < bytes.size(); at = bytes.find('\xFF', at)) {
    const std::size_t marker = word_at(bytes, ++at, 1, true);
    if (marker == 0xFF || marker == 0) continue;
    // The pixels start, and within them the end marker cannot occur by chance.
    if (marker == 0xDA && bytes.find("\xFF\xD9", at) != std::string_view::npos) {
      if (has_tables) return orientation;
      bad_file(path, "the picture has no Huffman tables, as a webcam's frames do not. Convert it to PNG or JPEG.");
    }
    const std::size_t length = word_at(bytes, at + 1, 2, true);
    if (marker == 0xDA || length < 2) break;
    const std::string_view segment = bytes.substr(at + 3, length - 2);
    if (marker == 0xE1 && segment.size() > 6 && segment.starts_with("Exif"))
      orientation = exif_orientation(segment.substr(6));
    has_tables = has_tables || marker == 0xC4;
    at += 1 + length;
  }
  refuse_cut_picture(path);
}

Picture decode_picture(const std::string& path) {
  Input input(path);
  if (!is_picture(input.start())) refuse_format(input, "a PNG, JPEG, BMP, GIF, or binary PGM or PPM picture");
  const std::string bytes = input.read_rest(limits::whole_file_bytes);
  if (is_netpbm(bytes)) return decode_netpbm(path, bytes);
  const int orientation = inspect_picture(path, bytes);
  const auto* start = reinterpret_cast<const stbi_uc*>(bytes.data());
  const int size = static_cast<int>(bytes.size());
  const bool deep = stbi_is_16_bit_from_memory(start, size) != 0;
  int width = 0;
  int height = 0;
  int depth = 0;
  std::unique_ptr<void, void (*)(void*)> pixels(nullptr, stbi_image_free);
  if (stbi_info_from_memory(start, size, &width, &height, &depth) != 0) {
    const int64_t rows = std::abs(int64_t{height});  // Negative in a BMP that is stored from the top.
    check_area(path, width, rows);
    if (!is_complete(bytes, width, rows)) refuse_cut_picture(path);
    // A PNG may name one colour as transparent, which stbi_info does not count as a channel.
    const int wanted = is_png(bytes) ? depth + depth % 2 : 0;
    errno = 0;
    pixels.reset(deep ? static_cast<void*>(stbi_load_16_from_memory(start, size, &width, &height, &depth, wanted))
                      : stbi_load_from_memory(start, size, &width, &height, &depth, wanted));
    if (!pixels && errno == ENOMEM) throw std::bad_alloc();  // stb_image does not always give that as its reason.
    if (wanted > 0) depth = wanted;
  }
  if (!pixels) {
    bad_file(path, "the picture is damaged, truncated or of a rare kind (stb_image: {}). Convert it or remove it.",
             stbi_failure_reason() == nullptr ? "no reason" : stbi_failure_reason());
  }
  const Decoded decoded{static_cast<const std::uint8_t*>(pixels.get()), width, height, depth};
  return deep ? from_deep(path, static_cast<const std::uint16_t*>(pixels.get()), decoded, 65535, orientation)
              : to_planes(decoded, orientation);
}

Tensor read_picture(const std::string& path) {
  const Picture picture = within_memory(path, [&] { return decode_picture(path); });
  return tensor(picture.pixels, {picture.channels, picture.height, picture.width});
}

std::string encode_png(const Tensor& picture) {
  const int64_t channels = picture.rank() == 3 ? picture.size(0) : 1;
  if (picture.rank() < 2 || picture.rank() > 3 || (channels != 1 && channels != 3) || picture.numel() == 0 ||
      picture.numel() > limits::picture_pixels) {
    fail(ErrorCode::ShapeMismatch, "encode_png: a picture is [H, W], [1, H, W] or [3, H, W], not {}.", picture.shape());
  }
  return within_memory("encode_png", [&] {
    const float scale = is_floating(picture.dtype()) || picture.dtype() == DType::boolean ? 255 : 1;
    const std::vector<float> values = picture.to_vector<float>();
    const std::size_t area = values.size() / channels;
    std::vector<std::uint8_t> pixels(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      pixels[i % area * channels + i / area] = values[i] > 0 ? std::min(values[i] * scale + 0.5F, 255.0F) : 0;
    }
    std::string png;
    const auto append = [](void* to, void* bytes, int count) {
      static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), count);
    };
    if (stbi_write_png_to_func(append, &png, picture.size(-1), picture.size(-2), channels, pixels.data(), 0) == 0) {
      throw std::bad_alloc();
    }
    return png;
  });
}

void write_png(const Tensor& picture, const std::string& path) { write_atomically(path, encode_png(picture)); }

}  // namespace reel::data
