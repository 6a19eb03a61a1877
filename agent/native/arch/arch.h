#pragma once

// Everything that depends on the processor is declared here, and defined in x64.cpp or arm64.cpp.

#include <elf.h>
#include <ucontext.h>

#include <cstdint>

#include "base/memory.h"

namespace fleetflame {

struct MachineFrame {
  uintptr_t pc;
  uintptr_t sp;
  uintptr_t fp;
};

// The interrupted thread's registers, named for their use in HotSpot's interpreter.
struct Registers {
  MachineFrame frame;
  uintptr_t link;      // The return address, while it is not on the stack.
  uintptr_t method;    // The callee, on entry.
  uintptr_t senderSp;  // The caller's sp, on entry.
  uintptr_t exitSp;    // The caller's sp, on exit.
  uintptr_t bcp;       // The current bytecode, once the frame is built.
};

// Where a frame's caller may be, likeliest first.
class Callers {
 public:
  void add(const MachineFrame& frame) {
    if (count_ < kMax) frames_[count_++] = frame;
  }
  const MachineFrame* begin() const { return frames_; }
  const MachineFrame* end() const { return frames_ + count_; }

 private:
  static constexpr int kMax = 6;
  MachineFrame frames_[kMax]{};
  int count_ = 0;
};

// What a compiled method's frame looks like.
struct FrameShape {
  uintptr_t entry;     // The verified entry point.
  uintptr_t complete;  // The first pc at which the frame is whole.
  uintptr_t bytes;
};

namespace arch {

#if defined(__x86_64__)
constexpr unsigned kDwarfFp = 6;
constexpr unsigned kDwarfSp = 7;
constexpr bool kCallPushesReturnAddress = true;
constexpr int kCallWrapperSlot = -6;
constexpr int kBcpSlot = -8;
constexpr uint32_t kCallRelocation = R_X86_64_JUMP_SLOT;
constexpr uint32_t kTableRelocation = R_X86_64_GLOB_DAT;
constexpr uint32_t kDataRelocation = R_X86_64_64;
#elif defined(__aarch64__)
constexpr unsigned kDwarfFp = 29;
constexpr unsigned kDwarfSp = 31;
constexpr bool kCallPushesReturnAddress = false;
constexpr int kCallWrapperSlot = -8;
constexpr int kBcpSlot = -9;
constexpr uint32_t kCallRelocation = R_AARCH64_JUMP_SLOT;
constexpr uint32_t kTableRelocation = R_AARCH64_GLOB_DAT;
constexpr uint32_t kDataRelocation = R_AARCH64_ABS64;
#else
#error "The agent supports x86-64 and arm64."
#endif

// Words from an interpreted frame's fp.
constexpr int kSenderSpSlot = -1;
constexpr int kMethodSlot = -3;
constexpr int kBcpSlotOnJdk8 = -7;

Registers readRegisters(const ucontext_t& context, int javaVersion);

// Those of the calling function, which must not return before they have been used.
[[gnu::always_inline]] inline Registers currentRegisters() {
  Registers here{};
#if defined(__x86_64__)
  asm volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
               : "=a"(here.frame.pc), "=c"(here.frame.sp), "=d"(here.frame.fp));
#else
  asm volatile("adr %0, .; mov %1, sp; mov %2, x29"
               : "=&r"(here.frame.pc), "=&r"(here.frame.sp), "=&r"(here.frame.fp)
               :
               : "x30");
#endif
  return here;
}

// Removes a pointer-authentication signature.
uintptr_t plainAddress(uintptr_t returnAddress);

bool followsCall(uintptr_t pc);

// The function of another library that the call before `pc` goes to, or 0. Can fault.
uintptr_t importedCallee(uintptr_t pc);

// The caller of interrupted code that has put nothing on the stack.
MachineFrame framelessCaller(const Registers& registers, const StackRange& stack);

// Where the caller is if a compiled method was interrupted while building or removing its frame.
// Returns false, and leaves `caller` alone, if the frame is whole.
bool partialFrameCaller(const Registers& registers, const FrameShape& shape,
                        const StackRange& stack, MachineFrame& caller);

// If `frame` is the code that a signal handler returns to, the context that the signal interrupted,
// and otherwise 0. Can fault.
uintptr_t signalContext(const MachineFrame& frame);

// The size of the frame at `pc` in a procedure linkage table, whose unwind rule is an expression.
uintptr_t linkageFrameBytes(uintptr_t pc);

// Both processors end a frame with the caller's fp and then the return address.
inline MachineFrame callerAt(uintptr_t callerSp, const StackRange& stack) {
  return {plainAddress(stack.read(callerSp - kWord)), callerSp, stack.read(callerSp - 2 * kWord)};
}

}  // namespace arch
}  // namespace fleetflame
