#pragma once

#include <cstdint>

#include "arch/arch.h"
#include "hotspot/frame_cache.h"
#include "hotspot/layout.h"
#include "hotspot/method.h"
#include "table/frame.h"

namespace fleetflame {

// A view of one piece of code that HotSpot generated. Every call can fault.
class CodeBlob {
 public:
  enum class Kind { kNone, kInterpreter, kCompiled, kNativeWrapper, kStub };

  static bool isInCodeCache(const Layout& layout, uintptr_t pc);

  // Finds the blob that holds `pc`.
  CodeBlob(const Layout& layout, uintptr_t pc);

  Kind kind() const { return kind_; }
  bool hasMethod() const { return kind_ == Kind::kCompiled || kind_ == Kind::kNativeWrapper; }

  // 0 for code that has no frame or does not say.
  uintptr_t frameBytes() const;

  // The rest is for blobs that have a method.
  FrameShape shape() const;
  Method method() const { return {layout_, peek(address_ + layout_.nmethod.method)}; }

  // Deoptimization points a frame's return address at a handler, and saves the real one.
  uintptr_t originalPc(const MachineFrame& frame, const StackRange& stack) const;

  // Pushes the methods inlined at the instruction that holds `pc`, then the blob's own.
  bool pushFrames(uintptr_t pc, FrameCache& cache, FrameBuffer& out) const;

 private:
  uintptr_t plusIntAt(uintptr_t base, int field) const {
    return base + peek<int>(address_ + field);
  }
  uintptr_t codeStart() const;
  uintptr_t debugData() const;
  uintptr_t metadata() const;
  int scopeAt(uintptr_t pc) const;
  bool decodeFrames(uintptr_t pc, FrameBuffer& out) const;

  const Layout& layout_;
  uintptr_t address_ = 0;
  Kind kind_ = Kind::kNone;
};

}  // namespace fleetflame
