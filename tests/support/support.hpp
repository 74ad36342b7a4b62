#pragma once
// Helpers that tests in every folder use.

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "reel/tensor/tensor.hpp"

namespace reel::test {

/// Equal shapes, dtypes and bits.
::testing::AssertionResult same_bits(const Tensor& got, const Tensor& want);

/// Equal shapes, and |got - want| <= atol + rtol * |want|. NaN matches NaN, and an infinity only itself.
::testing::AssertionResult close(const Tensor& got, const Tensor& want, double rtol = 1e-5, double atol = 1e-6);

/// `action` throws a reel::Error with this code, and with each of `mentions` in its message.
::testing::AssertionResult throws(ErrorCode code, const std::function<void()>& action,
                                  std::initializer_list<std::string_view> mentions = {});

/// Runs `action` on each instruction set that the processor has, and restores the setting.
void on_each_instruction_set(const std::function<void()>& action);

/// Runs `action` at 1, 2 and 7 threads, and restores the setting.
void at_each_thread_count(const std::function<void()>& action);

/// A new folder that is removed with its contents at the end of the scope.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);
/// Creates the folders above it too.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace reel::test
