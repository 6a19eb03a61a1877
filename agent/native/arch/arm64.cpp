#include "arch/arch.h"

#if defined(__aarch64__)

#include <csignal>

namespace fleetflame::arch {
namespace {

constexpr uint32_t kRet = 0xd65f03c0;
constexpr uintptr_t kInstruction = 4;

// Replays the prologue up to `pc`, and returns how far it has moved sp.
uintptr_t prologueBytes(uintptr_t entry, uintptr_t pc) {
  uintptr_t pushed = 0;
  for (uintptr_t at = entry; at < pc; at += kInstruction) {
    const auto code = peek<uint32_t>(at);
    if (code == 0xa9bf7bfd) {  // stp x29, x30, [sp, #-16]!
      pushed += 2 * kWord;
    } else if ((code & 0xff8003ffU) == 0xd10003ff) {  // sub sp, sp, #imm, maybe shifted by 12
      pushed += uintptr_t{(code >> 10U) & 0xfffU} << ((code & (1U << 22U)) != 0 ? 12U : 0U);
    }
  }
  return pushed;
}

// True between the epilogue's last change to sp and its ret, where only a safepoint poll stands.
bool isAfterPop(uintptr_t pc) {
  for (int ahead = 0; ahead < 6; ahead++, pc += kInstruction) {
    const auto code = peek<uint32_t>(pc);
    if (code == kRet) return true;
    const bool movesSp = (code & 0xff8003ffU) == 0x910003ff ||  // add sp, sp, #imm
                         code == 0xa8c17bfd;                    // ldp x29, x30, [sp], #16
    const bool jumps = (code & 0x7c000000U) == 0x14000000 || (code & 0xfe000000U) == 0xd6000000;
    if (movesSp || jumps) return false;
  }
  return false;
}

}  // namespace

Registers readRegisters(const ucontext_t& context, int javaVersion) {
  const mcontext_t& machine = context.uc_mcontext;
  return {{machine.pc, machine.sp, machine.regs[29]},
          plainAddress(machine.regs[30]),
          machine.regs[12],
          machine.regs[javaVersion >= 20 ? 19 : 13],
          machine.regs[20],
          machine.regs[22]};
}

uintptr_t plainAddress(uintptr_t returnAddress) {
  return returnAddress & ((uintptr_t{1} << 48U) - 1);
}

bool followsCall(uintptr_t pc) {
  if (pc % kInstruction != 0) return false;
  const auto code = peek<uint32_t>(pc - kInstruction);
  return (code & 0xfc000000U) == 0x94000000 || (code & 0xfffffc1fU) == 0xd63f0000;  // bl, blr
}

// Here a return address is saved at the bottom of its frame, so finding it does not give the
// caller's sp.
uintptr_t importedCallee(uintptr_t /*pc*/) {
  return 0;
}

MachineFrame framelessCaller(const Registers& registers, const StackRange& /*stack*/) {
  return {registers.link, registers.frame.sp, registers.frame.fp};
}

bool partialFrameCaller(const Registers& registers, const FrameShape& shape,
                        const StackRange& stack, MachineFrame& caller) {
  const MachineFrame& frame = registers.frame;
  if (frame.pc < shape.complete || shape.bytes == 0) {
    const uintptr_t callerSp = frame.sp + prologueBytes(shape.entry, frame.pc);
    const bool fpMoved = callerSp > frame.sp && frame.fp == callerSp - 2 * kWord;
    caller = {registers.link, callerSp, fpMoved ? stack.read(frame.fp) : frame.fp};
  } else if (peek<uint32_t>(frame.pc) == 0xa8c17bfd) {
    caller = callerAt(frame.sp + 2 * kWord, stack);
  } else if (isAfterPop(frame.pc)) {
    caller = framelessCaller(registers, stack);
  } else {
    return false;
  }
  return true;
}

uintptr_t signalContext(const MachineFrame& frame) {
  constexpr uint32_t kMoveSigreturn = 0xd2801168;  // mov x8, #SYS_rt_sigreturn
  constexpr uint32_t kSystemCall = 0xd4000001;
  const uintptr_t start = frame.pc - (peek<uint32_t>(frame.pc) == kSystemCall ? kInstruction : 0);
  const bool returnsFromSignal = peek<uint32_t>(start) == kMoveSigreturn &&
                                 peek<uint32_t>(start + kInstruction) == kSystemCall;
  return returnsFromSignal ? frame.sp + sizeof(siginfo_t) : 0;
}

uintptr_t linkageFrameBytes(uintptr_t /*pc*/) {
  return 0;
}

}  // namespace fleetflame::arch

#endif
