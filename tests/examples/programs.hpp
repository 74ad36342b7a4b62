#pragma once

#include <filesystem>
#include <string>

#include "tests/support/shell.hpp"

namespace reel::test {

/// The working directory of every program that these tests run.
const std::filesystem::path& program_folder();

/// Runs a shell command with the built programs on the PATH. Each distinct command runs once.
const ShellResult& run_program(const std::string& command);

/// The output of a command that must succeed.
std::string output_of(const std::string& command);

}  // namespace reel::test
