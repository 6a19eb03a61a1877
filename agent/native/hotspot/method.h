#pragma once

#include <algorithm>
#include <cstdint>

#include "base/hash.h"
#include "base/memory.h"
#include "hotspot/layout.h"
#include "table/frame.h"

namespace fleetflame {

// A view of one of HotSpot's strings, or of none. Here and below, every call can fault.
class Symbol {
 public:
  // Older JDKs keep a flag in the lowest bit.
  Symbol(const Layout& layout, uintptr_t address)
      : layout_(layout), address_(address & ~uintptr_t{1}) {}

  size_t length() const {
    return address_ == 0 ? 0 : peek<uint16_t>(address_ + layout_.symbol.length);
  }
  uintptr_t bytes() const { return address_ + layout_.symbol.body; }

  uint64_t mixedInto(uint64_t hash) const {
    const size_t end = std::min<size_t>(length(), 256);
    const uintptr_t text = bytes();
    if (end < kWord) {
      uint64_t word = 0;
      for (size_t at = 0; at < end; at++) word = word << 8U | peek<uint8_t>(text + at);
      return mixHash(hash, word);
    }
    for (size_t at = 0; at + kWord < end; at += kWord) hash = mixHash(hash, peek(text + at));
    return mixHash(hash + end, peek(text + end - kWord));
  }

 private:
  const Layout& layout_;
  uintptr_t address_;
};

// A view of a loaded class's constants, which keep the indexes that they had in its file.
class ConstantPool {
 public:
  ConstantPool(const Layout& layout, uintptr_t address) : layout_(layout), address_(address) {}

  size_t count() const { return peek<uint16_t>(address_ + layout_.pool.length); }
  uint8_t tag(size_t index) const {
    return peek<uint8_t>(peek(address_ + layout_.pool.tags) + sizeof(int) + index);
  }

  // The two indexes that a constant is made of.
  size_t first(size_t index) const { return peek<uint16_t>(slot(index)); }
  size_t second(size_t index) const { return peek<uint16_t>(slot(index) + 2); }

  Symbol text(size_t index) const { return {layout_, index == 0 ? 0 : peek(slot(index))}; }

  Symbol className(size_t index) const {
    if (layout_.javaVersion >= 10) return text(second(index));
    const uintptr_t nameOrClass = peek(slot(index));
    const bool isName = (nameOrClass & 1U) != 0;
    return {layout_, isName ? nameOrClass : peek(nameOrClass + layout_.klass.name)};
  }

 private:
  uintptr_t slot(size_t index) const { return address_ + layout_.pool.headerBytes + index * kWord; }

  const Layout& layout_;
  uintptr_t address_;
};

// A view of what may be a HotSpot Method.
class Method {
 public:
  Method(const Layout& layout, uintptr_t address) : layout_(layout), address_(address) {}

  static Method ofId(const Layout& layout, uintptr_t methodId) { return {layout, peek(methodId)}; }

  static bool isKey(uintptr_t frameId) { return (frameId & 1U) != 0; }
  static Method ofFrame(const Layout& layout, uintptr_t frameId) {
    return isKey(frameId) ? Method(layout, frameId & kAddressBits) : ofId(layout, frameId);
  }

  // Methods from the class data archive have a copy of the vtable, so compare what is in it.
  bool isValid() const {
    return isPointer(address_) && isPointer(peek(address_)) &&
           signature() == layout_.methodSignature && isPointer(constMethod());
  }

  // The same for every Method, and for no other kind of object.
  uintptr_t signature() const {
    const uintptr_t vtable = peek(address_);
    uintptr_t sum = 0;
    for (uintptr_t slot = 0; slot < 6; slot++) sum += peek(vtable + slot * kWord);
    return sum;
  }

  // The jmethodID, or 0 if none was made.
  uintptr_t id() const {
    const uintptr_t ids = peek(holder() + layout_.klass.methodIds);
    const uintptr_t number = peek<uint16_t>(constMethod() + layout_.method.idNumber);
    return ids != 0 && number < peek(ids) ? peek(ids + (number + 1) * kWord) : 0;
  }

  // What a sample remembers a method by. A jmethodID will not do: a signal handler cannot make
  // one, and it moves on to the new code when a class is changed. The key is the address, and a
  // checksum of the names that shows if the method has been freed and another put there.
  uintptr_t key() const {
    const uint64_t checksum = name().mixedInto(className().mixedInto(kHashSeed));
    return checksum << 48U | address_ | 1U;
  }

  Frame frame(int32_t bci) const {
    return (address_ & ~kAddressBits) == 0 ? Frame::java(key(), bci)
                                           : Frame::marker(marker::kUnknownMethod);
  }

  Symbol className() const { return {layout_, peek(holder() + layout_.klass.name)}; }
  Symbol name() const {
    return ConstantPool(layout_, pool())
        .text(peek<uint16_t>(constMethod() + layout_.method.nameIndex));
  }
  Symbol sourceFile() const {
    // The class's index is into its newest pool, which an old version of a method does not have.
    const uintptr_t newest = peek(holder() + layout_.klass.constants);
    return ConstantPool(layout_, newest)
        .text(peek<uint16_t>(layout_.pool.sourceFileIndex >= 0
                                 ? newest + layout_.pool.sourceFileIndex
                                 : holder() + layout_.klass.sourceFileIndex));
  }

  // The index of the bytecode at `bcp`, or -1 if that is not in this method.
  int32_t bciOf(uintptr_t bcp) const {
    const uintptr_t bci = bcp - bytecodes();
    return bci < codeSize() ? static_cast<int32_t>(bci) : -1;
  }

  uintptr_t constMethod() const { return peek(address_ + layout_.method.constMethod); }
  uintptr_t pool() const { return peek(constMethod() + layout_.method.constants); }
  uintptr_t holder() const { return peek(pool() + layout_.pool.holder); }
  uintptr_t bytecodes() const { return constMethod() + layout_.method.headerBytes; }
  uintptr_t codeSize() const { return peek<uint16_t>(constMethod() + layout_.method.codeSize); }

 private:
  static constexpr uintptr_t kAddressBits = (uintptr_t{1} << 48U) - kWord;

  static bool isPointer(uintptr_t address) {
    return address >= 65536 && address % kWord == 0 && address >> 56U == 0;
  }

  const Layout& layout_;
  uintptr_t address_;
};

}  // namespace fleetflame
