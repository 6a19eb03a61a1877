#pragma once

// Tests of whether registers and stack words are what they should be. Each can fault.

#include "arch/arch.h"
#include "hotspot/code_blob.h"
#include "hotspot/method.h"

namespace fleetflame {

inline uintptr_t slotOf(uintptr_t fp, int words) {
  return fp + static_cast<intptr_t>(words) * kWord;
}

inline Method interpretedMethod(const Layout& layout, uintptr_t fp, const StackRange& stack) {
  return {layout, stack.read(slotOf(fp, arch::kMethodSlot))};
}

// The bytecode that the interpreter is running, or -1 if it is between frames.
inline int32_t runningBci(const Layout& layout, const Registers& registers,
                          const StackRange& stack) {
  if (stack.holds(registers.bcp)) return -1;
  const Method method = interpretedMethod(layout, registers.frame.fp, stack);
  return method.isValid() ? method.bciOf(registers.bcp) : -1;
}

// The interpreter pushes its return addresses by hand, so no call comes before those.
inline bool isReturnAddress(const Layout& layout, uintptr_t pc) {
  const CodeBlob::Kind kind = CodeBlob(layout, pc).kind();
  return kind == CodeBlob::Kind::kInterpreter ||
         (kind != CodeBlob::Kind::kNone && arch::followsCall(pc));
}

}  // namespace fleetflame
