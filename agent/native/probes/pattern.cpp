#include "probes/pattern.h"

#include <algorithm>

#include "base/text.h"

namespace fleetflame::pattern {
namespace {

constexpr size_t kMaxBytes = 256;
constexpr size_t kNone = std::string_view::npos;

bool isAllowed(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
         static_cast<unsigned char>(c) >= 0x80 || std::string_view("_$.*<>-").find(c) != kNone;
}

// Curly quotes, odd spaces and their like: U+0080 to U+00BF, U+2000 to U+207F and U+3000 to U+303F.
bool hasPunctuation(std::string_view pattern) {
  for (size_t i = 0; i < pattern.size(); i++) {
    const std::string_view pair = pattern.substr(i, 2);
    const bool isLetter = pair == "ª" || pair == "µ" || pair == "º";
    if ((pair[0] == '\xc2' && !isLetter) || pair == "\xe2\x80" || pair == "\xe2\x81" ||
        pair == "\xe3\x80") {
      return true;
    }
  }
  return false;
}

// As in com.shop.Cart, where a package's name stands in the place of the class's.
bool namesClass(std::string_view pattern) {
  const size_t last = pattern.rfind('.');
  const size_t before = pattern.rfind('.', last - 1);
  if (before == kNone || pattern.find('*') != kNone) return false;
  const std::string_view owner = pattern.substr(before + 1, last - before - 1);
  return owner[0] >= 'a' && owner[0] <= 'z' && pattern[last + 1] >= 'A' &&
         pattern[last + 1] <= 'Z' &&
         owner.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == kNone;
}

}  // namespace

std::string fault(std::string_view pattern) {
  if (pattern.size() > kMaxBytes) return "it is longer than 256 bytes";
  if (!std::all_of(pattern.begin(), pattern.end(), isAllowed) || hasPunctuation(pattern)) {
    return "it holds a sign that no name has; join names with dots, and leave out parameters";
  }
  if (pattern.find('.') == kNone || pattern.front() == '.' || pattern.back() == '.' ||
      pattern.find("..") != kNone) {
    return "it needs a class and a method, with a dot between names, as in com.shop.Cart.*";
  }
  if (pattern.front() == '*') {
    return "it starts with *, so it would match classes that the probe itself runs on";
  }
  const std::string_view literal = pattern.substr(0, pattern.find('*'));
  for (const char* prefix : {"java.", "jdk.", "sun.", "com.sun.crypto.", "fleetflame.probes."}) {
    if (startsWith(literal, prefix) || (literal != pattern && startsWith(prefix, literal))) {
      return std::string("it reaches into ") + prefix +
             "*, which the probe itself or the JIT depends on; probe the caller";
    }
  }
  return namesClass(pattern) ? "it names a class; add .* for all its methods" : "";
}

bool matches(std::string_view pattern, std::string_view method) {
  size_t star = pattern.find('*');
  if (star == kNone) return pattern == method;
  if (!startsWith(method, pattern.substr(0, star))) return false;
  method.remove_prefix(star);
  for (;;) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == kNone) break;
    const size_t found = method.find(pattern.substr(0, star));
    if (found == kNone) return false;
    method.remove_prefix(found + star);
  }
  return method.size() >= pattern.size() &&
         method.substr(method.size() - pattern.size()) == pattern;
}

bool mayMatchIn(std::string_view pattern, std::string_view className) {
  const std::string_view literal = pattern.substr(0, pattern.find('*'));
  if (literal.size() <= className.size()) {
    return literal != pattern && startsWith(className, literal);
  }
  return startsWith(literal, className) && literal.rfind('.') == className.size();
}

}  // namespace fleetflame::pattern
