#include "walk/native_walker.h"

#include <cstring>

#include "hotspot/code_blob.h"

namespace fleetflame {
namespace {

using Base = UnwindRule::Base;

constexpr uintptr_t kMaxFrameBytes = 1 << 20;
constexpr uintptr_t kMaxSearchedBytes = 512;
constexpr uintptr_t kPaddingBytes = 3 * kWord;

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

// A function, and the helpers from its source file that it jumps to.
bool isClose(uintptr_t a, uintptr_t b) {
  constexpr uintptr_t kBytes = 8192;
  return a - b + kBytes < 2 * kBytes;
}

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

// musl has neither unwind rules nor frame pointers. The nearest return address from outside it is
// believed if the call before that address leads close to the code that is running in it.
MachineFrame NativeWalker::callerOfLibrary(const MachineFrame& frame,
                                           const StackRange& stack) const {
  const int library = libraries_.find(frame.pc).index;
  uintptr_t outermostPc = frame.pc;
  // Reaching fp first means that the library keeps frame pointers, which skip nothing.
  for (uintptr_t slot = frame.sp; slot < frame.sp + kMaxSearchedBytes && slot != frame.fp;
       slot += kWord) {
    const uintptr_t pc = stack.read(slot);
    if (!isCode(pc) || !arch::followsCall(pc)) continue;
    if (libraries_.find(pc).index == library) {
      outermostPc = pc;
      continue;
    }
    const uintptr_t callee = arch::importedCallee(pc);
    if (isClose(callee, frame.pc) || isClose(callee, outermostPc))
      return {pc, slot + kWord, callerFp(frame, slot + kWord, stack)};
    // A small frame's padding holds leftovers. Further up, this is likely the caller, by a jump.
    if (slot >= frame.sp + kPaddingBytes) break;
  }
  return {};
}

// The caller's fp is still in its register, or was pushed: it is the nearest that ends a frame.
uintptr_t NativeWalker::callerFp(const MachineFrame& frame, uintptr_t callerSp,
                                 const StackRange& stack) const {
  uintptr_t nearest = 0;
  const auto consider = [&](uintptr_t fp) {
    if (fp - callerSp > kMaxFrameBytes || (nearest != 0 && fp >= nearest)) return;
    const uintptr_t pc = stack.read(fp + kWord);
    if (isCode(pc) && arch::followsCall(pc)) nearest = fp;
  };
  consider(frame.fp);
  for (uintptr_t slot = frame.sp; slot + kWord < callerSp; slot += kWord)
    consider(stack.read(slot));
  return nearest != 0 ? nearest : frame.fp;
}

// Code with no unwind rules is mostly hand-written leaves, or else keeps frame pointers.
MachineFrame NativeWalker::guessCaller(const MachineFrame& frame, const Registers* registers,
                                       const StackRange& stack) const {
  // A library loaded a moment ago may have rules that we have yet to see. A guess would skip
  // frames.
  const int library = libraries_.find(frame.pc).index;
  if (library < 0) return {};
  MachineFrame frameless{};
  if (registers != nullptr) frameless = arch::framelessCaller(*registers, stack);
  const bool hasSavedLink = !arch::kCallPushesReturnAddress &&
                            arch::callerAt(frame.fp + 2 * kWord, stack).pc == frameless.pc;
  if (!hasSavedLink && isCode(frameless.pc) && arch::signalContext(frameless) != 0)
    return frameless;
  const bool isFrameless = !hasSavedLink && isCode(frameless.pc) && arch::followsCall(frameless.pc);
  if (isFrameless && libraries_.find(frameless.pc).index == library) return frameless;
  if (const MachineFrame outside = callerOfLibrary(frame, stack); outside.pc != 0) return outside;
  if (isFrameless) return frameless;
  const MachineFrame caller = arch::callerAt(frame.fp + 2 * kWord, stack);
  return isCode(caller.pc) ? caller : MachineFrame{};
}

bool NativeWalker::walk(const Registers& registers, const StackRange& stack, FrameBuffer& out,
                        Below& below) {
  MachineFrame frame = registers.frame;
  const int start = out.depth();
  bool isGuessed = false;
  for (bool isLeaf = true; !out.truncated(); isLeaf = false) {
    if (CodeBlob::isInCodeCache(layout_, frame.pc)) {
      below.generated = frame;
      return true;
    }
    // A return address can be the first byte of the next function.
    const uintptr_t pc = isLeaf ? frame.pc : frame.pc - 1;
    out.push(Frame::native(pc));
    std::atomic_signal_fence(std::memory_order_seq_cst);  // Keeps the frame if a read faults.
    const UnwindRule rule = ruleAt(pc);
    const uintptr_t context = rule.base != Base::kFromSp ? arch::signalContext(frame) : 0;
    if (context != 0 && !out.truncated()) {
      // When two signals are due at once, ours interrupts the other's handler before its first
      // instruction. The CPU that the sample stands for was not used there.
      const uintptr_t callBytes = arch::kCallPushesReturnAddress ? kWord : 0;
      const bool hasBegun = frame.sp > registers.frame.sp + callBytes;
      out.rewind(hasBegun ? out.depth() - 1 : start);
      below.interrupted = reinterpret_cast<const ucontext_t*>(context);
      return true;
    }
    if (rule.base == Base::kOutermost) return true;

    MachineFrame caller{};
    if (rule.base == Base::kUnknown) {
      caller = guessCaller(frame, isLeaf ? &registers : nullptr, stack);
      // How the ABI marks the first frame.
      if (caller.pc == 0 && frame.fp == 0 && !isLeaf) return true;
    } else {
      caller.sp = (rule.base == Base::kFromSp ? frame.sp : frame.fp) + rule.baseOffset;
      // On arm64, fp points at the bottom of a frame, so a guess from it gives too low an sp.
      if (isGuessed && !arch::kCallPushesReturnAddress && rule.fpOffset != 0)
        caller.sp = frame.fp - rule.fpOffset;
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
    isGuessed = rule.base == Base::kUnknown;
  }
  return true;
}

}  // namespace fleetflame
