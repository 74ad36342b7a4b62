#pragma once
// Other programs, for the tests that need one.

#include <cstdio>
#include <cstdlib>
#include <string>

#include <gtest/gtest.h>

namespace reel::test {

struct ShellResult {
  bool succeeded;
  std::string output;  ///< Standard output and standard error, as they came.
};

inline ShellResult run_shell(const std::string& command) {
  std::FILE* pipe = popen(("exec 2>&1; " + command).c_str(), "r");
  if (pipe == nullptr) return {false, "cannot start a shell"};
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  return {pclose(pipe) == 0, output};
}

}  // namespace reel::test

/// Skips the test if `program` is not on the PATH, or fails it if REEL_REQUIRE_TOOLS is set.
#define REEL_NEED_PROGRAM(program)                                                         \
  if (!reel::test::run_shell("command -v " program).succeeded) {                           \
    ASSERT_EQ(std::getenv("REEL_REQUIRE_TOOLS"), nullptr) << program " is not installed."; \
    GTEST_SKIP() << "Skipped, because " program " is not installed.";                      \
  }                                                                                        \
  static_assert(true)
