#include "base/text.h"

#include <algorithm>

namespace fleetflame {

std::string jsonString(std::string_view text) {
  std::string json = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || static_cast<uint8_t>(letter) < 0x20) {
      json += "\\u" + toHex(static_cast<uint8_t>(letter)).substr(12);
    } else {
      json += letter;
    }
  }
  return json + '"';
}

std::string_view cutText(std::string_view text, size_t maxBytes) {
  if (text.size() <= maxBytes) return text;
  while (maxBytes > 0 && (text[maxBytes] & 0xc0) == 0x80) maxBytes--;
  return text.substr(0, maxBytes);
}

std::string fromModifiedUtf8(std::string_view text) {
  if (text.find('\xed') == std::string_view::npos && text.find('\xc0') == std::string_view::npos) {
    return std::string(text);
  }
  std::string utf8;
  for (size_t i = 0; i < text.size(); i++) {
    const auto* at = reinterpret_cast<const uint8_t*>(text.data() + i);
    if (at[0] == 0xed && i + 5 < text.size() && (at[1] & 0xf0) == 0xa0 && at[3] == 0xed) {
      const int point = 0x10000 + ((at[1] & 0x0f) << 16) + ((at[2] & 0x3f) << 10) +
                        ((at[4] & 0x0f) << 6) + (at[5] & 0x3f);
      utf8 += static_cast<char>(0xf0 | (point >> 18));
      for (const int shift : {12, 6, 0})
        utf8 += static_cast<char>(0x80 | ((point >> shift) & 0x3f));
      i += 5;
    } else if (at[0] == 0xc0) {
      utf8 += "\xef\xbf\xbd";  // A NUL would end the name early in C and is refused by Postgres.
      i++;
    } else {
      utf8 += text[i];
    }
  }
  return utf8;
}

std::string javaTypeName(std::string_view signature) {
  constexpr std::string_view kLetters = "ZBCSIJFD";
  constexpr const char* kPrimitives[] = {"boolean", "byte", "char",  "short",
                                         "int",     "long", "float", "double"};
  const size_t dimensions = signature.find_first_not_of('[');
  if (dimensions == std::string_view::npos) return "";
  const std::string_view element = signature.substr(dimensions);
  const size_t primitive = kLetters.find(element[0]);
  std::string name = primitive != std::string_view::npos
                         ? kPrimitives[primitive]
                         : fromModifiedUtf8(element.substr(1, element.size() - 2));
  std::replace(name.begin(), name.end(), '/', '.');
  for (size_t i = 0; i < dimensions; i++) name += "[]";
  return name;
}

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string toHex(uint64_t value) {
  std::string digits(16, '0');
  for (int i = 15; i >= 0; i--, value >>= 4U) digits[i] = "0123456789abcdef"[value & 15U];
  return digits;
}

JsonObject& JsonObject::text(std::string_view key, std::string_view value) {
  return member(key, jsonString(value));
}

JsonObject& JsonObject::number(std::string_view key, int64_t value) {
  return member(key, std::to_string(value));
}

JsonObject& JsonObject::flag(std::string_view key, bool value) {
  return member(key, value ? "true" : "false");
}

JsonObject& JsonObject::object(std::string_view key, const JsonObject& value) {
  return member(key, value.str());
}

JsonObject& JsonObject::array(std::string_view key, const std::vector<std::string>& items) {
  std::string json;
  for (const std::string& item : items) json.append(json.empty() ? "" : ",").append(item);
  return member(key, '[' + json + ']');
}

JsonObject& JsonObject::member(std::string_view key, const std::string& json) {
  if (!members_.empty()) members_ += ',';
  members_ += jsonString(key) + ':' + json;
  return *this;
}

}  // namespace fleetflame
