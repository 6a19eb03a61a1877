#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fleetflame {

// The name that a class file gives itself, such as com/shop/Cart, or "" if the file is damaged.
inline std::string_view classNameIn(std::string_view file) {
  enum Tag { kUtf8 = 1, kLong = 5, kDouble = 6, kClass = 7, kLastTag = 20 };
  // What follows each tag in the constant pool, but for the text of a kUtf8.
  constexpr uint8_t kBytes[] = {0, 2, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2};
  const auto byteAt = [&](size_t at) -> size_t {
    return at < file.size() ? static_cast<uint8_t>(file[at]) : 0;
  };
  const auto numberAt = [&](size_t at) { return byteAt(at) << 8U | byteAt(at + 1); };

  std::vector<size_t> constants(numberAt(8), file.size());
  size_t at = 10;
  for (size_t index = 1; index < constants.size(); index++) {
    const size_t tag = byteAt(at);
    if (tag > kLastTag || kBytes[tag] == 0) return "";
    constants[index] = at;
    at += 1 + kBytes[tag] + (tag == kUtf8 ? numberAt(at + 1) : 0);
    if (tag == kLong || tag == kDouble) index++;
  }
  const auto constant = [&](size_t index, size_t tag) {
    return index < constants.size() && byteAt(constants[index]) == tag ? constants[index]
                                                                       : file.size();
  };
  const size_t name = constant(numberAt(constant(numberAt(at + 2), kClass) + 1), kUtf8);
  return name + 3 <= file.size() ? file.substr(name + 3, numberAt(name + 1)) : "";
}

}  // namespace fleetflame
