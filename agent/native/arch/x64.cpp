#include "arch/arch.h"

#if defined(__x86_64__)

#include <initializer_list>

namespace fleetflame::arch {
namespace {

constexpr uint8_t kPushRbp = 0x55;
constexpr uint8_t kPopRbp = 0x5d;
constexpr uint8_t kRet = 0xc3;

bool isAt(uintptr_t pc, std::initializer_list<uint8_t> bytes) {
  for (const uint8_t byte : bytes) {
    if (peek<uint8_t>(pc++) != byte) return false;
  }
  return true;
}

// Replays the prologue up to `pc`, and returns how far it has moved sp.
uintptr_t prologueBytes(uintptr_t entry, uintptr_t pc) {
  uintptr_t pushed = 0;
  for (uintptr_t at = entry; at < pc;) {
    if (isAt(at, {0x89, 0x84, 0x24})) {  // mov [rsp - n], eax: the stack overflow check
      at += 7;
    } else if (isAt(at, {kPushRbp})) {
      pushed += kWord;
      at += 1;
    } else if (isAt(at, {0x48, 0x8b, 0xec}) || isAt(at, {0x48, 0x89, 0xe5})) {  // mov rbp, rsp
      at += 3;
    } else if (isAt(at, {0x48, 0x83, 0xec})) {  // sub rsp, imm8
      return pushed + peek<uint8_t>(at + 3);
    } else if (isAt(at, {0x48, 0x81, 0xec})) {  // sub rsp, imm32
      return pushed + peek<uint32_t>(at + 3);
    } else {
      break;
    }
  }
  return pushed;
}

// True between the epilogue's pop and its ret, where only a safepoint poll stands.
bool isAfterPop(uintptr_t pc) {
  if (isAt(pc, {0x49, 0x3b, 0x67})) pc += 4;  // 17+: cmp rsp, [r15 + imm8]
  if (isAt(pc, {0x49, 0x3b, 0xa7})) pc += 7;  // 17+: cmp rsp, [r15 + imm32]
  if (isAt(pc, {0x0f, 0x87})) pc += 6;        // 17+: ja
  if (isAt(pc, {0x4d, 0x8b, 0x97})) pc += 7;  // 11: mov r10, [r15 + imm32]
  if (isAt(pc, {0x49, 0xba})) pc += 10;       // 8: mov r10, imm64
  if (isAt(pc, {0x41, 0x85, 0x02})) pc += 3;  // 8, 11: test [r10], eax
  if (isAt(pc, {0x85, 0x05})) pc += 6;        // 8: test [rip + imm32], eax
  return isAt(pc, {kRet});
}

}  // namespace

Registers readRegisters(const ucontext_t& context, int /*javaVersion*/) {
  const auto read = [&](int index) {
    return static_cast<uintptr_t>(context.uc_mcontext.gregs[index]);
  };
  return {{read(REG_RIP), read(REG_RSP), read(REG_RBP)},
          read(REG_RAX),
          read(REG_RBX),
          read(REG_R13),
          read(REG_RBX),
          read(REG_R13)};
}

uintptr_t plainAddress(uintptr_t returnAddress) {
  return returnAddress;
}

bool followsCall(uintptr_t pc) {
  if (isAt(pc - 5, {0xe8})) return true;
  for (const uintptr_t length : {2, 3, 4, 6, 7}) {  // The forms of an indirect call.
    if (isAt(pc - length, {0xff}) && (peek<uint8_t>(pc - length + 1) & 0x38U) == 0x10) return true;
  }
  return false;
}

uintptr_t importedCallee(uintptr_t pc) {
  const auto relativeTo = [](uintptr_t next) { return next + peek<int32_t>(next - 4); };
  if (isAt(pc - 6, {0xff, 0x15})) return peek(relativeTo(pc));  // call [rip + imm32]
  if (!isAt(pc - 5, {0xe8})) return 0;
  uintptr_t stub = relativeTo(pc);
  if (isAt(stub, {0xf3, 0x0f, 0x1e, 0xfa})) stub += 4;               // endbr64
  if (isAt(stub, {0xf2})) stub += 1;                                 // bnd
  return isAt(stub, {0xff, 0x25}) ? peek(relativeTo(stub + 6)) : 0;  // jmp [rip + imm32]
}

MachineFrame framelessCaller(const Registers& registers, const StackRange& stack) {
  const MachineFrame& frame = registers.frame;
  return {stack.read(frame.sp), frame.sp + kWord, frame.fp};
}

bool partialFrameCaller(const Registers& registers, const FrameShape& shape,
                        const StackRange& stack, MachineFrame& caller) {
  const MachineFrame& frame = registers.frame;
  if (frame.pc < shape.complete || shape.bytes == 0) {
    // Prologues leave rbp alone, except those that point it at the saved copy.
    const uintptr_t returnSlot = frame.sp + prologueBytes(shape.entry, frame.pc);
    caller = {stack.read(returnSlot), returnSlot + kWord,
              frame.fp == returnSlot - kWord ? stack.read(frame.fp) : frame.fp};
  } else if (isAt(frame.pc, {kPopRbp})) {
    caller = callerAt(frame.sp + 2 * kWord, stack);
  } else if (isAfterPop(frame.pc)) {
    caller = framelessCaller(registers, stack);
  } else {
    return false;
  }
  return true;
}

uintptr_t signalContext(const MachineFrame& frame) {
  // mov rax, SYS_rt_sigreturn; syscall
  const uintptr_t start = isAt(frame.pc, {0x0f, 0x05}) ? frame.pc - 7 : frame.pc;
  return isAt(start, {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05}) ? frame.sp : 0;
}

uintptr_t linkageFrameBytes(uintptr_t pc) {
  return (pc & 15U) >= 11 ? 2 * kWord : kWord;
}

}  // namespace fleetflame::arch

#endif
