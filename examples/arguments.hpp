#pragma once
// The command line of an example: --steps N, and a path if it takes one.

#include <charconv>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

struct Arguments {
  int steps;
  std::string path;  ///< Empty if none was given.
};

/// `path_name` is what the help calls the path, or empty if the example takes none. A wrong call ends the program.
inline Arguments read_arguments(int argc, char** argv, int default_steps, std::string_view path_name = "") {
  Arguments arguments{default_steps, ""};
  for (int i = 1; i < argc; ++i) {
    std::string_view word = argv[i];
    if (word == "--steps" && i + 1 < argc) {
      word = argv[++i];
      const char* end = argv[i] + word.size();
      arguments.steps = 0;
      if (std::from_chars(argv[i], end, arguments.steps).ptr == end && arguments.steps > 0) continue;
    } else if (!word.starts_with('-') && !path_name.empty() && arguments.path.empty()) {
      arguments.path = word;
      continue;
    }
    const bool wants_help = word == "--help" || word == "-h";
    if (!wants_help) std::cerr << "Cannot use '" << word << "'.\n";
    std::ostream& out = wants_help ? std::cout : std::cerr;
    out << "Usage: " << argv[0] << " [--steps N]";
    if (!path_name.empty()) out << " [" << path_name << ']';
    out << "\nN is the number of training steps: at least 1, and " << default_steps << " unless given.\n";
    std::exit(wants_help ? 0 : 2);
  }
  return arguments;
}
