#include "walk/native_walker.h"

#include <cstring>

#include "hotspot/code_blob.h"

namespace fleetflame {
namespace {

using Base = UnwindRule::Base;

constexpr uintptr_t kMaxFrameBytes = 1 << 20;

// Offsets are in words. The low bits of the pc are the entry's place in the cache.
struct PackedRule {
  uint64_t highPc : 35;
  uint64_t base : 2;
  uint64_t baseWords : 13;
  uint64_t fpWords : 7;
  uint64_t returnWords : 7;

  UnwindRule unpack() const {
    return {static_cast<Base>(base), static_cast<int32_t>(baseWords * kWord),
            -static_cast<int32_t>(fpWords * kWord), -static_cast<int32_t>(returnWords * kWord)};
  }
};

bool sameRule(const UnwindRule& a, const UnwindRule& b) {
  return a.baseOffset == b.baseOffset && a.fpOffset == b.fpOffset &&
         a.returnOffset == b.returnOffset;
}

}  // namespace

UnwindRule NativeWalker::ruleAt(uintptr_t pc) {
  std::atomic<uint64_t>& entry = cache_[pc & ((1U << kCacheBits) - 1)];
  uint64_t bits = entry.load(std::memory_order_relaxed);
  PackedRule packed{};
  memcpy(&packed, &bits, sizeof(bits));
  if (packed.highPc == pc >> kCacheBits) return packed.unpack();

  const UnwindRule rule = findUnwindRule(libraries_.find(pc).ehFrameHeader, pc);
  packed.highPc = pc >> kCacheBits;
  packed.base = static_cast<uint64_t>(rule.base);
  packed.baseWords = rule.baseOffset / kWord;
  packed.fpWords = -rule.fpOffset / kWord;
  packed.returnWords = -rule.returnOffset / kWord;
  if (sameRule(packed.unpack(), rule)) {
    memcpy(&bits, &packed, sizeof(bits));
    entry.store(bits, std::memory_order_relaxed);
  }
  return rule;
}

void NativeWalker::forgetRules() {
  for (std::atomic<uint64_t>& entry : cache_) entry.store(0, std::memory_order_relaxed);
}

bool NativeWalker::isCode(uintptr_t pc) const {
  return CodeBlob::isInCodeCache(layout_, pc) || libraries_.find(pc).index >= 0;
}

// Code with no unwind rules is mostly hand-written leaves, or else keeps frame pointers.
MachineFrame NativeWalker::guessCaller(const MachineFrame& frame, const Registers* registers,
                                       const StackRange& stack) const {
  // A library loaded a moment ago may have rules that we have yet to see. A guess would skip
  // frames.
  if (libraries_.find(frame.pc).index < 0) return {};
  if (registers != nullptr) {
    const MachineFrame frameless = arch::framelessCaller(*registers, stack);
    if (isCode(frameless.pc) && arch::followsCall(frameless.pc)) return frameless;
  }
  const MachineFrame caller = arch::callerAt(frame.fp + 2 * kWord, stack);
  return isCode(caller.pc) ? caller : MachineFrame{};
}

bool NativeWalker::walk(const Registers& registers, const StackRange& stack, FrameBuffer& out,
                        MachineFrame& generated) {
  MachineFrame frame = registers.frame;
  for (bool isLeaf = true; !out.truncated(); isLeaf = false) {
    if (CodeBlob::isInCodeCache(layout_, frame.pc)) {
      generated = frame;
      return true;
    }
    // A return address can be the first byte of the next function.
    const uintptr_t pc = isLeaf ? frame.pc : frame.pc - 1;
    out.push(Frame::native(pc));
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Keeps the frame if a read faults.
    const UnwindRule rule = ruleAt(pc);
    if (rule.base == Base::kOutermost) return true;

    MachineFrame caller{};
    if (rule.base == Base::kUnknown) {
      if (frame.fp == 0 && !isLeaf) return true;  // How the ABI marks the first frame.
      caller = guessCaller(frame, isLeaf ? &registers : nullptr, stack);
    } else {
      caller.sp = (rule.base == Base::kFromSp ? frame.sp : frame.fp) + rule.baseOffset;
      caller.fp = rule.fpOffset != 0 ? stack.read(caller.sp + rule.fpOffset) : frame.fp;
      if (rule.returnOffset != 0) {
        caller.pc = arch::plainAddress(stack.read(caller.sp + rule.returnOffset));
      } else if (isLeaf) {
        caller.pc = registers.link;
      }
    }
    const bool mayShareSp = isLeaf && !arch::kCallPushesReturnAddress;
    if (caller.pc == 0 || caller.sp - frame.sp > kMaxFrameBytes ||
        (caller.sp == frame.sp && !mayShareSp)) {
      return false;
    }
    frame = caller;
  }
  return true;
}

}  // namespace fleetflame
