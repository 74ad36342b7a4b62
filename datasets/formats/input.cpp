#include "reel/datasets/formats/input.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

#include <sys/stat.h>
#include <zlib.h>

#include "reel/datasets/limits.hpp"
#include "reel/tensor/io/failed_download.hpp"

namespace reel::data {
namespace {

constexpr std::string_view cut_advice = "If it is a download, fetch it again.";

std::size_t pull_gzip(const std::string& path, gzFile file, char* buffer, std::size_t count) {
  const int got = gzread(file, buffer, std::min<std::size_t>(count, 4 << 20));
  int status = Z_OK;
  gzerror(file, &status);  // gzread alone does not tell a cut stream from a whole one.
  if (status == Z_ERRNO) fail(ErrorCode::Io, "{}: cannot read it: {}.", path, std::strerror(errno));
  if (status == Z_BUF_ERROR) bad_file(path, "the compressed data is truncated. {}", cut_advice);
  if (status != Z_OK) bad_file(path, "the compressed data is damaged. {}", cut_advice);
  check_expansion(path, gzoffset(file), gztell(file));
  return got;
}

}  // namespace

void refuse_look_alike(std::string_view file, std::string_view start) {
  using namespace std::string_view_literals;
  struct Kind {
    std::size_t offset;
    std::string_view mark;
    std::string_view cause;
  };
  static constexpr Kind kinds[] = {
      {0, "PK\3\4", "this is a zip archive, as .npz and .xlsx files are too. Unpack it, or save the sheet as CSV."},
      {0, "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1", "this is an Excel or Office file. Save the sheet as CSV."},
      {0, "PAR1\x15", "this is a Parquet file. Export it as CSV."},
      {0, "\x89HDF\r\n\x1A\n", "this is an HDF5 file. Export its arrays with numpy.savez."},
      {257, "ustar", "this is a tar archive. Unpack it first."},
      {8, "WEBPVP8", "this is a WebP picture. Convert it to PNG or JPEG."},
      {0, "II*\0"sv, "this is a TIFF picture. Convert it to PNG or JPEG."},
      {0, "MM\0*"sv, "this is a TIFF picture. Convert it to PNG or JPEG."},
      {4, "ftyp", "this is a HEIC or AVIF picture, or a video. Convert it to PNG or JPEG."},
  };
  if (const std::string_view cause = failed_download(start); !cause.empty()) bad_file(file, "{}.", cause);
  for (const auto& [offset, mark, cause] : kinds) {
    const bool binary = start.find('\0') != std::string_view::npos;  // Text may spell a mark by chance.
    if (binary && start.size() > offset && start.substr(offset).starts_with(mark)) bad_file(file, "{}", cause);
  }
}

void check_expansion(std::string_view file, int64_t packed, int64_t unpacked) {
  if (unpacked <= limits::free_expansion || unpacked / limits::expansion <= packed) return;
  fail(ErrorCode::LimitExceeded,
       "{}: {} compressed bytes would grow to {}, past the limit of {} times. If the file is sound, unpack it first.",
       file, packed, unpacked, limits::expansion);
}

Input::Input(const std::string& path) : name_(path) {
  struct stat status{};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) fail(ErrorCode::Io, "{}: this is not a regular file.", path);
  gzFile opened = exists ? gzopen(path.c_str(), "rbe") : nullptr;
  if (opened == nullptr) fail(ErrorCode::Io, "{}: cannot open it: {}.", path, std::strerror(errno));
  const std::shared_ptr<gzFile_s> file(opened, gzclose);
  gzbuffer(opened, 1 << 16);
  size_ = status.st_size;
  gzipped_ = gzdirect(opened) == 0;
  pull_ = [path, file](char* buffer, std::size_t count) { return pull_gzip(path, file.get(), buffer, count); };
}

std::string_view Input::start() {
  char bytes[512];
  return ahead_.assign(bytes, read_some(bytes, sizeof bytes));
}

std::size_t Input::read_some(void* buffer, std::size_t count) {
  char* bytes = static_cast<char*>(buffer);
  std::size_t done = ahead_.copy(bytes, count);
  ahead_.erase(0, done);
  for (std::size_t got = 1; got > 0 && done < count; done += got) got = pull_(bytes + done, count - done);
  return done;
}

void Input::read(void* buffer, std::size_t count) {
  if (read_some(buffer, count) < count) bad_file(name_, "the file is truncated. {}", cut_advice);
}

std::string Input::read_rest(int64_t limit) {
  std::string bytes;
  for (int64_t done = 0, wanted = size_; wanted <= limit; wanted = std::max(done, std::min(2 * done, limit))) {
    bytes.resize(wanted + 1);
    done += read_some(bytes.data() + done, bytes.size() - done);
    if (done > wanted) continue;
    bytes.resize(done);
    return bytes;
  }
  fail(ErrorCode::LimitExceeded, "{}: it is larger than the limit of {} MiB for its kind.", name_, limit >> 20);
}

void Input::expect(int64_t count) const {
  constexpr int64_t best_deflate_ratio = 1032;
  if (count / (gzipped_ ? best_deflate_ratio : 1) > size_) {
    bad_file(name_, "the file is truncated: its header promises {} bytes, and it has {}. {}", count, size_, cut_advice);
  }
  if (gzipped_) check_expansion(name_, size_, count);
}

}  // namespace reel::data
