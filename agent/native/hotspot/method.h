#pragma once

#include <cstdint>

#include "base/memory.h"
#include "hotspot/layout.h"
#include "table/frame.h"

namespace fleetflame {

// A view of what may be a HotSpot Method. Every call can fault.
class Method {
 public:
  Method(const Layout& layout, uintptr_t address) : layout_(layout), address_(address) {}

  static Method ofId(const Layout& layout, uintptr_t methodId) { return {layout, peek(methodId)}; }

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

  Frame frame(int32_t bci) const {
    const uintptr_t methodId = id();
    return methodId != 0 ? Frame::java(methodId, bci) : Frame::marker(marker::kUnknownMethod);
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
  static bool isPointer(uintptr_t address) {
    return address >= 65536 && address % kWord == 0 && address >> 56U == 0;
  }

  const Layout& layout_;
  uintptr_t address_;
};

}  // namespace fleetflame
