#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fleetflame {

// At most `maxBytes` of UTF-8 text, never ending inside a character.
std::string_view cutText(std::string_view text, size_t maxBytes);

// The JVM encodes NUL and characters beyond U+FFFF in its own way.
std::string fromModifiedUtf8(std::string_view text);

// From a type's signature to its name in source code: "[Ljava/lang/String;" is
// "java.lang.String[]".
std::string javaTypeName(std::string_view signature);

std::string_view trim(std::string_view text);

// Of ASCII letters only, whatever the locale.
std::string lowerCase(std::string_view text);

// Sixteen lower-case digits.
std::string toHex(uint64_t value);

inline bool startsWith(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

std::string jsonString(std::string_view text);

class JsonObject {
 public:
  JsonObject& text(std::string_view key, std::string_view value);
  JsonObject& number(std::string_view key, int64_t value);
  JsonObject& flag(std::string_view key, bool value);
  JsonObject& object(std::string_view key, const JsonObject& value);
  // Each item is JSON already.
  JsonObject& array(std::string_view key, const std::vector<std::string>& items);
  std::string str() const { return "{" + members_ + "}"; }

 private:
  JsonObject& member(std::string_view key, const std::string& json);

  std::string members_;
};

}  // namespace fleetflame
