#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fleetflame {

// At most `maxBytes` of UTF-8 text, never ending inside a character.
std::string_view cutText(std::string_view text, size_t maxBytes);

// The JVM encodes NUL and characters beyond U+FFFF in its own way.
std::string fromModifiedUtf8(std::string_view text);

// Sixteen lower-case digits.
std::string toHex(uint64_t value);

inline bool startsWith(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

class JsonObject {
 public:
  JsonObject& text(std::string_view key, std::string_view value);
  JsonObject& number(std::string_view key, int64_t value);
  JsonObject& flag(std::string_view key, bool value);
  JsonObject& object(std::string_view key, const JsonObject& value);
  std::string str() const { return "{" + members_ + "}"; }

 private:
  JsonObject& member(std::string_view key, const std::string& json);

  std::string members_;
};

}  // namespace fleetflame
