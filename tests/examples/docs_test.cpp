// Checks the code and the output that the manual shows. A comment on the line before a fenced block gives its source:
//
//   <!-- code: examples/cnn.cpp -->             lines of that file
//   <!-- output: lesson_2 --solution -->        lines that the command prints; a fraction may be off in its last digits
//   <!-- output like: cnn --steps 10 -->        likewise with any numbers, for times and the results of long runs
//
// A block of C++ without such a comment must be in snippets_test.cpp.
// The block's lines must follow each other in the source, but for where it has a line "..." or "// ...". Blank lines
// and the amount of space do not count. Commands run in a scratch folder, with the built programs on the PATH.

#include <algorithm>
#include <cmath>
#include <sstream>
#include <vector>

#include "tests/examples/programs.hpp"
#include "tests/support/support.hpp"

namespace reel::test {
namespace {

enum class Numbers { exact, close, any };

std::vector<std::string> squeezed_lines(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) {
    std::istringstream words(line);
    std::string squeezed;
    for (std::string word; words >> word;) squeezed.append(squeezed.empty() ? "" : " ").append(word);
    if (!squeezed.empty()) lines.push_back(squeezed);
  }
  return lines;
}

bool same_line(const std::string& shown, const std::string& real, Numbers numbers) {
  const char* a = shown.c_str();
  const char* b = real.c_str();
  while (*a != 0 && *b != 0) {
    if (numbers != Numbers::exact && std::isdigit(*a & 0xFF) != 0 && std::isdigit(*b & 0xFF) != 0) {
      char* end_a = nullptr;
      char* end_b = nullptr;
      const double x = std::strtod(a, &end_a);
      const double y = std::strtod(b, &end_b);
      // exp, log and matrix products differ in their last bits from one processor to another.
      const double tolerance = x == std::floor(x) ? 0 : 2e-3 * x;
      if (numbers == Numbers::close && std::abs(x - y) > tolerance) return false;
      a = end_a;
      b = end_b;
    } else if (*a++ != *b++) {
      return false;
    }
  }
  return *a == *b;
}

::testing::AssertionResult is_excerpt(const std::string& block, const std::string& source, Numbers numbers) {
  const std::vector<std::string> shown = squeezed_lines(block);
  const std::vector<std::string> real = squeezed_lines(source);
  const auto is_gap = [](const std::string& line) { return line == "..." || line == "// ..."; };
  const auto same = [&](const std::string& got, const std::string& want) { return same_line(want, got, numbers); };
  auto from = real.begin();
  for (auto first = shown.begin(); (first = std::find_if_not(first, shown.end(), is_gap)) != shown.end();) {
    const auto last = std::find_if(first, shown.end(), is_gap);
    from = std::search(from, real.end(), first, last, same);
    if (from == real.end()) {
      return ::testing::AssertionFailure() << "the lines from \"" << *first << "\" are not in:\n"
                                           << source.substr(0, 3000);
    }
    from += last - first;
    first = last;
  }
  return ::testing::AssertionSuccess();
}

/// Returns the number of blocks that it checked.
int check_page(const std::filesystem::path& page) {
  int checked = 0;
  int number = 0;
  std::istringstream in(read_file(page));
  for (std::string marker, line; std::getline(in, line); marker = line) {
    ++number;
    if (!line.starts_with("```")) continue;
    if (line == "```cpp" && !marker.starts_with("<!-- ")) marker = "<!-- code: tests/examples/snippets_test.cpp -->";
    const ::testing::ScopedTrace place(page.c_str(), number, marker);
    std::string block;
    for (std::string inner; ++number, std::getline(in, inner) && !inner.starts_with("```");) block += inner + '\n';

    const std::size_t colon = marker.find(": ");
    if (!marker.starts_with("<!-- ") || !marker.ends_with(" -->") || colon == std::string::npos) continue;
    const std::string kind = marker.substr(5, colon - 5);
    const std::string source = marker.substr(colon + 2, marker.size() - colon - 6);
    if (kind == "code") {
      EXPECT_TRUE(is_excerpt(block, read_file(std::filesystem::path(REEL_SOURCE_DIR) / source), Numbers::exact));
    } else if (kind == "output" || kind == "output like") {
      EXPECT_TRUE(is_excerpt(block, output_of(source), kind == "output" ? Numbers::close : Numbers::any));
    } else {
      ADD_FAILURE() << "unknown marker";
    }
    ++checked;
  }
  return checked;
}

TEST(Manual, ShowsRealCodeAndRealOutput) {
  const std::filesystem::path root = REEL_SOURCE_DIR;
  int checked = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root / "docs")) {
    if (entry.path().extension() == ".md") checked += check_page(entry.path());
  }
  if (exists(root / "README.md")) checked += check_page(root / "README.md");
  EXPECT_GT(checked, 0);
}

TEST(Manual, ItsCheckRefusesWhatDiffers) {
  const std::string source = "  one\n\ntwo  1.00010\nthree 1000\n";
  EXPECT_TRUE(is_excerpt("one\n...\nthree 1000", source, Numbers::exact));
  EXPECT_FALSE(is_excerpt("one\nthree 1000", source, Numbers::exact));
  EXPECT_FALSE(is_excerpt("three 1000\n...\none", source, Numbers::exact));
  EXPECT_FALSE(is_excerpt("two", source, Numbers::any));
  EXPECT_FALSE(is_excerpt("two 1.00011", source, Numbers::exact));
  EXPECT_TRUE(is_excerpt("two 1.00011", source, Numbers::close));
  EXPECT_FALSE(is_excerpt("two 1.01", source, Numbers::close));
  EXPECT_FALSE(is_excerpt("three 1001", source, Numbers::close));
  EXPECT_TRUE(is_excerpt("three 7", source, Numbers::any));
}

}  // namespace
}  // namespace reel::test
