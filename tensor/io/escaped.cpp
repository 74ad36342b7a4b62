#include "reel/tensor/io/json.hpp"

namespace reel {

std::string escaped(std::string_view text) {
  std::size_t cut = 100;
  while (cut < text.size() && cut < 103 && (text[cut] & 0xC0) == 0x80) ++cut;  // Not within a character.
  const std::string shown = std::string(text.substr(0, cut)) + (cut < text.size() ? "..." : "");
  return nlohmann::json(shown).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace reel
