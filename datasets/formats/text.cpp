#include "reel/datasets/formats/text.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <unordered_map>

#include <fast_float/fast_float.h>
#include <iconv.h>
#include <utf8proc.h>

#include "reel/tensor/fail.hpp"

namespace reel::data {
namespace {

/// With its accents composed, or nothing if it is not UTF-8. `folded` also drops letter case and width.
std::optional<std::string> composed(std::string_view bytes, bool folded = false) {
  if (std::ranges::all_of(bytes, [](unsigned char c) { return c < 0x80; }))
    return folded ? lower_case(bytes) : std::string(bytes);
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | (folded ? UTF8PROC_COMPAT | UTF8PROC_CASEFOLD : 0));
  std::uint8_t* text = nullptr;
  const auto size =
      utf8proc_map(reinterpret_cast<const std::uint8_t*>(bytes.data()), std::ssize(bytes), &text, options);
  const std::unique_ptr<std::uint8_t, void (*)(void*)> owner(text, std::free);
  return size < 0 ? std::nullopt : std::optional(std::string(text, text + size));
}

/// Takes one of the marks off either end.
bool strip(std::string_view& text, std::initializer_list<std::string_view> marks, bool from_end_too) {
  if (text.empty() || (is_digit(text.front()) && (!from_end_too || is_digit(text.back())))) return false;
  for (const std::string_view mark : marks) {
    const bool leads = text.front() == mark.front() && text.starts_with(mark);
    if (!leads && !(from_end_too && text.ends_with(mark))) continue;
    text = trim(text.substr(leads ? mark.size() : 0, text.size() - mark.size()));
    return true;
  }
  return false;
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && (is_space(text.front()) || text.starts_with(no_break_space))) {
    text.remove_prefix(is_space(text.front()) ? 1 : 2);
  }
  while (!text.empty() && (is_space(text.back()) || text.ends_with(no_break_space))) {
    text.remove_suffix(is_space(text.back()) ? 1 : 2);
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  std::string text(3 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return {};
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return unread == 0 ? std::optional(std::move(text)) : std::nullopt;
}

bool is_utf8(std::string_view bytes) {
  const unsigned bits = std::reduce(bytes.begin(), bytes.end(), 0U, [](unsigned a, unsigned b) { return a | b; });
  return bits < 0x80 || to_utf8(std::string(bytes), "UTF-8");
}

std::string clean_name(std::string_view bytes) {
  std::optional<std::string> name = composed(bytes);
  if (!name) name = to_utf8(std::string(bytes), "CP1252");
  return name ? *name : to_utf8(std::string(bytes), "ISO-8859-1").value();  // For the five bytes that 1252 lacks.
}

std::string name_key(std::string_view name) {
  std::string key = composed(name, true).value_or(std::string(name));
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-' || c == '.' || c == '(' || c == ')'; });
  return key;
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

std::string value_key(std::string_view value) {
  if (value.size() > 1 && value.ends_with('.')) value.remove_suffix(1);
  if (value.size() <= 2) return std::string(value);
  std::string key = composed(value, true).value_or(std::string(value));
  std::erase_if(key, [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); });
  return key;
}

std::vector<int> match_names(const std::vector<std::string>& names, const std::vector<std::string>& known,
                             char decimal) {
  const auto key = [](const std::string& name, char mark) {
    const std::optional<double> number = parse_number(name, mark);
    return number ? fmt::format("{}", *number + 0.0) : value_key(name);
  };
  std::unordered_map<std::string, int> exact;
  std::unordered_map<std::string, int> loose;
  for (std::size_t i = 0; i < known.size(); ++i) {
    exact.try_emplace(clean_name(known[i]), i);
    loose.try_emplace(key(known[i], '.'), i);
  }
  std::vector<int> indices(names.size());
  std::ranges::transform(names, indices.begin(), [&](const std::string& name) {
    return exact.contains(name) ? exact[name] : loose.try_emplace(key(name, decimal), -1).first->second;
  });
  return indices;
}

bool is_missing(std::string_view cell) {
  return cell.size() <= 4 && is_one_of(lower_case(cell), {"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"});
}

double parse_plain(std::string_view cell, char decimal) {
  double value = 0;
  const fast_float::parse_options format{fast_float::chars_format::general, decimal};
  const auto [end, error] = fast_float::from_chars_advanced(cell.data(), cell.data() + cell.size(), value, format);
  const bool whole = error == std::errc{} && end == cell.data() + cell.size();
  return whole && (is_digit(cell.back()) || cell.back() == decimal) ? value : NAN;  // Not "inf".
}

std::optional<double> parse_number(std::string_view cell, char decimal) {
  if (decimal == 0) decimal = '.';
  if (const double plain = parse_plain(cell, decimal); !std::isnan(plain)) return plain;
  if (std::ranges::none_of(cell, is_digit)) return {};
  bool negative = cell.starts_with('(') && cell.ends_with(')');  // As accountants write it.
  if (negative) cell = trim(cell.substr(1, cell.size() - 2));
  const auto take_sign = [&] { negative = negative || (!strip(cell, {"+"}, false) && strip(cell, {"-", "−"}, false)); };
  take_sign();
  const double unit = cell.ends_with('%') && strip(cell, {"%"}, true) ? 100 : 1;
  // The last two are € and £ in Windows-1252.
  if (strip(cell, {"R$", "US$", "$", "€", "£", "¥", "₹", "₽", "₩", "CHF", "kr", "zł", "\x80", "\xA3"}, true))
    take_sign();

  // Thousands come in threes, or in India in twos before the last three.
  const std::string_view other = decimal == '.' ? "," : ".";
  std::string digits;
  for (bool grouped = true; grouped;) {
    const std::size_t run = std::ranges::find_if_not(cell, is_digit) - cell.begin();
    const bool first = digits.empty();
    digits += cell.substr(0, run);
    cell.remove_prefix(run);
    grouped = strip(cell, {other, " ", "\u00A0", "\u202F", "\u2009", "\xA0", "'", "’"}, false);
    if (grouped ? run < (first ? 1U : 2U) || run > 3 || digits[0] == '0' : !first && run != 3) return {};
  }
  if (cell.starts_with('-') || cell.find(other) != std::string_view::npos) return {};
  const double value = parse_plain(digits.append(cell), decimal);
  return std::isnan(value) ? std::nullopt : std::optional((negative ? -value : value) / unit);
}

std::string list_of(const std::vector<std::string>& names) {
  constexpr std::size_t most = 12;
  std::string list;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i == most) return fmt::format("{} and {} more", list, names.size() - most);
    list += (i > 0 ? ", " : "") + escaped(names[i]);
  }
  return list;
}

}  // namespace reel::data
