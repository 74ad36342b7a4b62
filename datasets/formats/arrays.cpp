// IDX, .npy and .npz: each is a short header and then plain values.
#include "reel/datasets/formats/arrays.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

#include <zip.h>

#include "reel/datasets/formats.hpp"
#include "reel/datasets/formats/text.hpp"
#include "reel/datasets/limits.hpp"
#include "reel/tensor/io/float16.hpp"
#include "reel/tensor/raw.hpp"

namespace reel::data {
namespace {

/// How a file stores one value, in NumPy's terms: b, u, i or f, and the bytes.
struct Stored {
  char kind;
  int width;
  bool big_endian;

  DType dtype() const {
    if (kind == 'f') return width == 8 ? DType::f64 : DType::f32;
    if (kind == 'b') return DType::boolean;
    return kind == 'u' && width == 1 ? DType::u8 : DType::i64;
  }
};

template <class T>
T decode_value(const Input& input, std::uint64_t word, Stored encoding) {
  if constexpr (std::same_as<T, float>) {
    return encoding.width == 2 ? from_float16(word) : std::bit_cast<float>(static_cast<std::uint32_t>(word));
  } else if constexpr (std::same_as<T, double>) {
    return std::bit_cast<double>(word);
  } else {
    if (encoding.kind == 'u' && word >> 63 != 0) bad_file(input.name(), "the value {} does not fit in int64.", word);
    const int spare = encoding.kind == 'i' ? 64 - 8 * encoding.width : 0;
    return static_cast<T>(static_cast<int64_t>(word << spare) >> spare);
  }
}

/// Reads the rest of the input, straight into the tensor where the file's bytes are the tensor's.
Tensor read_values(Input& input, const std::vector<int64_t>& sizes, Stored encoding) {
  check_limit(input.name(), "axes", std::ssize(sizes), max_rank);
  const Shape shape(sizes);
  double extent = 1;
  for (const int64_t size : shape) extent *= static_cast<double>(std::max<int64_t>(size, 1));
  if (extent > 0x1p48) bad_file(input.name(), "the header is damaged: no file holds an array of shape {}.", shape);
  const int64_t count = shape.numel();
  input.expect(count * encoding.width);

  Tensor values = raw::allocate(shape, encoding.dtype());
  const bool native = encoding.big_endian == (std::endian::native == std::endian::big);
  const bool as_wide = std::cmp_equal(size_of(values.dtype()), encoding.width);
  if (values.dtype() == DType::u8 || (native && as_wide && (encoding.kind == 'f' || encoding.kind == 'i'))) {
    input.read(raw::data(values), count * encoding.width);
  } else {
    constexpr int64_t step = 4096;
    char bytes[step * 8];
    dispatch(values.dtype(), [&]<class T>(T) {
      T* out = raw::data<T>(values);
      for (int64_t i = 0; i < count; ++i) {
        if (i % step == 0) input.read(bytes, std::min(step, count - i) * encoding.width);
        const std::uint64_t word = read_word(bytes + i % step * encoding.width, encoding.width, encoding.big_endian);
        out[i] = decode_value<T>(input, word, encoding);
      }
    });
  }
  // Reading to the end is also what makes zlib and libzip compare their checksums.
  if (char extra = 0; input.read_some(&extra, 1) > 0) {
    bad_file(input.name(), "the file is damaged: it goes on past the {} values that its header promises.", shape);
  }
  return values;
}

int64_t read_integer(Input& input, int width, bool big_endian) {
  char bytes[4];
  input.read(bytes, width);
  return static_cast<int64_t>(read_word(bytes, width, big_endian));
}

[[noreturn]] void refuse_header(const Input& input, std::string_view header) {
  bad_file(input.name(), "the header is damaged: {}.", escaped(header));
}

/// Reads the values that the Python dict at the head of an .npy file describes.
Tensor read_described(Input& input, std::string_view header) {
  const auto value_of = [&](std::string_view key, std::initializer_list<std::string_view> starts) {
    const std::size_t colon = header.find(':', header.find(key));
    const std::string_view value = colon == std::string_view::npos ? "" : trim(header.substr(colon + 1));
    if (std::ranges::none_of(starts, [&](auto start) { return value.starts_with(start); }))
      refuse_header(input, header);
    return value;
  };
  const std::string_view descr = value_of("descr", {"'", "\"", "["});
  const std::string_view type = descr.substr(1, descr.find(descr[0], 1) - 1);
  if (type.size() < 2) refuse_header(input, header);
  if (!is_one_of(type.substr(1), {"b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"})) {
    bad_file(input.name(), "the array holds {}, not plain numbers. Convert it, as with astype(\"float32\").",
             descr[0] == '['                    ? "records with named fields"
             : type[1] == 'O'                   ? "pickled Python objects"
             : type[1] == 'U' || type[1] == 'S' ? "text"
                                                : "values of type " + escaped(type));
  }
  std::vector<int64_t> sizes;
  for (std::string_view rest = trim(value_of("shape", {"("}).substr(1)); !rest.starts_with(')');) {
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), sizes.emplace_back());
    if (error != std::errc{} || sizes.back() < 0) refuse_header(input, header);
    rest.remove_prefix(end - rest.data());
    rest.remove_prefix(std::min(rest.find_first_not_of("L, "), rest.size()));  // Python 2 wrote 28L.
  }
  Tensor values = read_values(input, sizes, {type[1], type[2] - '0', type[0] == '>'});
  if (value_of("fortran_order", {"True", "False"})[0] == 'F') return values;
  Shape strides;
  for (int axis = 0; axis < values.rank(); ++axis) strides.push_back(values.shape().slice(0, axis).numel());
  return raw::view(values, values.shape(), strides).contiguous();
}

constexpr std::string_view npy_mark = "\x93NUMPY";
constexpr std::string_view idx_types = "\x08\x09\x0B\x0C\x0D\x0E";

}  // namespace

bool is_idx(std::string_view start) {
  return start.size() > 2 && start[0] == 0 && start[1] == 0 && idx_types.find(start[2]) != std::string_view::npos;
}

bool is_npy(std::string_view start) { return start.starts_with(npy_mark); }

Tensor parse_idx(Input input) {
  if (!is_idx(input.start())) refuse_format(input, "an IDX file, which starts with two zero bytes and a type");
  constexpr Stored encodings[] = {{'u', 1, true}, {'i', 1, true}, {'i', 2, true},
                                  {'i', 4, true}, {'f', 4, true}, {'f', 8, true}};
  const Stored encoding = encodings[idx_types.find(static_cast<char>(read_integer(input, 3, true)))];
  std::vector<int64_t> sizes(read_integer(input, 1, true));
  for (int64_t& size : sizes) size = read_integer(input, 4, true);
  return read_values(input, sizes, encoding);
}

Tensor parse_npy(Input input) {
  if (!is_npy(input.start())) refuse_format(input, "an .npy file, as numpy.save writes");
  unsigned char lead[npy_mark.size() + 2];
  input.read(lead, sizeof lead);
  const int version = lead[npy_mark.size()];
  if (version < 1 || version > 3) bad_file(input.name(), "reel reads .npy versions 1 to 3, and this is {}.", version);
  const int64_t length = read_integer(input, version == 1 ? 2 : 4, false);
  check_limit(input.name(), "bytes of header", length, limits::npy_header_bytes);
  std::string text(length, ' ');
  input.read(text.data(), text.size());
  return read_described(input, text);
}

Archive::Archive(const std::string& name, std::string_view bytes) : name_(name) {
  int64_t size = std::ssize(bytes);
  if (bytes.empty()) {
    Input input(name);
    size = input.size();
    if (!input.start().starts_with("PK")) refuse_format(input, "an .npz file, as numpy.savez writes");
  }
  zip_source_t* source = bytes.empty() ? zip_source_file_create(name.c_str(), 0, -1, nullptr)
                                       : zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  zip* opened = zip_open_from_source(source, ZIP_RDONLY, nullptr);
  if (opened == nullptr) zip_source_free(source);
  if (opened == nullptr) bad_file(name_, "the zip archive is truncated or damaged.");
  zip_.reset(opened, zip_discard);
  int64_t unpacked = 0;  // Over all members, since they may overlap in the file.
  for (zip_int64_t i = 0; i < zip_get_num_entries(opened, 0); ++i) {
    zip_stat_t entry;
    if (zip_stat_index(opened, i, 0, &entry) != 0) bad_file(name_, "{}.", zip_strerror(opened));
    const std::string_view member = entry.name;
    if (!member.ends_with(".npy")) continue;
    arrays_.emplace_back(member.substr(0, member.size() - 4));
    unpacked += static_cast<int64_t>(std::min(entry.size, zip_uint64_t{1} << 60));
    check_expansion(name_, size, unpacked);
  }
  if (arrays_.empty()) refuse_look_alike(name_, std::string("PK\3\4") + '\0');
  check_limit(name_, "arrays", std::ssize(arrays_), limits::archive_arrays);
}

Tensor Archive::read(const std::string& array) const {
  const std::string member = array + ".npy";
  const std::string name = fmt::format("{}, array {}", name_, escaped(array));
  zip_stat_t entry;
  const bool listed = zip_stat(zip_.get(), member.c_str(), 0, &entry) == 0;
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      listed ? zip_fopen_index(zip_.get(), entry.index, 0) : nullptr, zip_fclose);
  if (!file) bad_file(name, "cannot unpack it: {}.", zip_strerror(zip_.get()));
  return parse_npy(Input(name, static_cast<int64_t>(entry.size), [&](char* buffer, std::size_t count) {
    const zip_int64_t got = zip_fread(file.get(), buffer, count);
    if (got < 0) bad_file(name, "the archive is damaged: {}.", zip_file_strerror(file.get()));
    return got;
  }));
}

Tensor read_idx(const std::string& path) {
  return within_memory(path, [&] { return parse_idx(Input(path)); });
}

Tensor read_npy(const std::string& path) {
  return within_memory(path, [&] { return parse_npy(Input(path)); });
}

NamedArrays read_npz(const std::string& path) {
  return within_memory(path, [&] {
    const Archive archive(path);
    NamedArrays arrays;
    for (const std::string& name : archive.arrays()) arrays.emplace_back(name, archive.read(name));
    return arrays;
  });
}

}  // namespace reel::data
