#pragma once

#include <atomic>

#include "arch/arch.h"
#include "hotspot/layout.h"
#include "symbols/libraries.h"
#include "table/frame.h"
#include "walk/eh_frame.h"

namespace fleetflame {

// Unwinds C and C++ frames by .eh_frame, or by frame pointers where there is none.
class NativeWalker {
 public:
  NativeWalker(const Layout& layout, const Libraries& libraries)
      : layout_(layout), libraries_(libraries) {}

  // What is below the native frames. Both are empty at the thread's start.
  struct Below {
    MachineFrame generated{};
    const ucontext_t* interrupted = nullptr;  // The frames were a signal handler's.
  };

  // Pushes native frames until it meets generated code, a signal's frame or the thread's start.
  // Returns false if it gets lost first. Can fault.
  bool walk(const Registers& registers, const StackRange& stack, FrameBuffer& out, Below& below);

  // Call when libraries have come or gone.
  void forgetRules();

 private:
  static constexpr unsigned kCacheBits = 13;

  UnwindRule ruleAt(uintptr_t pc);
  bool isCode(uintptr_t pc) const;
  MachineFrame callerOfLibrary(const MachineFrame& frame, const StackRange& stack) const;
  uintptr_t callerFp(const MachineFrame& frame, uintptr_t callerSp, const StackRange& stack) const;
  MachineFrame guessCaller(const MachineFrame& frame, const Registers* registers,
                           const StackRange& stack) const;

  const Layout& layout_;
  const Libraries& libraries_;
  // Each entry packs a rule with its pc, so that handlers share them without locks.
  std::atomic<uint64_t> cache_[1U << kCacheBits]{};
};

}  // namespace fleetflame
