#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fleetflame {

namespace constant {
enum Tag : uint8_t {
  kUtf8 = 1,
  kLong = 5,
  kDouble = 6,
  kClass = 7,
  kMethod = 10,
  kInterfaceMethod = 11,
  kNameAndType = 12,
  kLastTag = 20,
};
}  // namespace constant

// A constant pool as a class file holds it. Whatever is missing or damaged reads as 0 or "".
class ClassFilePool {
 public:
  // `bytes` starts at the first constant, and `count` is one more than the last index.
  ClassFilePool(std::string_view bytes, size_t count)
      : bytes_(bytes), starts_(count, bytes.size()) {
    // What follows each tag, but for the text of a kUtf8.
    constexpr uint8_t kBytes[] = {0, 2, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2};
    for (size_t index = 1; index < count; index++) {
      const size_t tag = byteAt(end_);
      if (tag > constant::kLastTag || kBytes[tag] == 0) {
        end_ = bytes.size();
        return;
      }
      starts_[index] = end_;
      end_ += 1 + kBytes[tag] + (tag == constant::kUtf8 ? numberAt(end_ + 1) : 0);
      if (tag == constant::kLong || tag == constant::kDouble) index++;
    }
  }

  size_t count() const { return starts_.size(); }
  size_t tag(size_t index) const { return byteAt(startOf(index)); }

  // The one or two indexes that a constant is made of.
  size_t first(size_t index) const { return numberAt(startOf(index) + 1); }
  size_t second(size_t index) const { return numberAt(startOf(index) + 3); }

  std::string_view text(size_t index) const {
    const size_t start = startOf(index) + 3;
    return tag(index) == constant::kUtf8 && start <= bytes_.size()
               ? bytes_.substr(start, first(index))
               : "";
  }
  std::string_view className(size_t index) const {
    return tag(index) == constant::kClass ? text(first(index)) : "";
  }

  // The name that a class file gives itself, such as com/shop/Cart.
  static std::string_view nameOfClass(std::string_view file) {
    constexpr size_t kPoolStart = 10;
    if (file.size() < kPoolStart) return "";
    const ClassFilePool pool(file.substr(kPoolStart),
                             ClassFilePool(file, 0).numberAt(kPoolStart - 2));
    return pool.className(pool.numberAt(pool.end_ + 2));
  }

 private:
  size_t startOf(size_t index) const { return index < count() ? starts_[index] : bytes_.size(); }
  size_t byteAt(size_t at) const {
    return at < bytes_.size() ? static_cast<uint8_t>(bytes_[at]) : 0;
  }
  size_t numberAt(size_t at) const { return byteAt(at) << 8U | byteAt(at + 1); }

  std::string_view bytes_;
  std::vector<size_t> starts_;
  size_t end_ = 0;
};

}  // namespace fleetflame
