#pragma once
// Headless Chromium, driven through the DevTools protocol over a pair of pipes.

#include <string>
#include <vector>

#include <sys/types.h>

#include "tests/support/support.hpp"

namespace reel::test {

class Browser {
 public:
  Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  /// Writes the page to a file and returns once it has loaded.
  void open(const std::string& html);
  /// The value of a JavaScript expression, converted by String().
  std::string evaluate(const std::string& expression);
  /// The visible text of each element that matches, with "|" between them.
  std::string text(const std::string& selector);
  /// A key by its DOM name, such as "ArrowRight".
  void press(const std::string& key);
  /// With the mouse, at these fractions of the width and height of the first element that matches.
  void click(const std::string& selector, double across = 0.5, double down = 0.5);

  /// Each exception, console message, and request for anything but a page itself, since the last call.
  std::vector<std::string> take_complaints() { return std::exchange(complaints_, {}); }

 private:
  /// Both are JSON.
  std::string call(const std::string& method, const std::string& parameters = "{}");
  std::string receive();

  TempDir folder_;
  pid_t process_ = 0;
  int commands_ = -1;
  int replies_ = -1;
  int last_id_ = 0;
  int pages_opened_ = 0;
  bool loaded_ = false;
  std::string session_;
  std::string url_;
  std::string unread_;
  std::vector<std::string> complaints_;
};

}  // namespace reel::test
