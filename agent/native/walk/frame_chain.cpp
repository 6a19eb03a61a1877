#include "walk/frame_chain.h"

#include "walk/frame_checks.h"

namespace fleetflame {
namespace {

// Leftovers on the stack can pass for a frame or two, but hardly for this many in a row.
constexpr int kFramesToBeSure = 5;
constexpr uintptr_t kMaxCallWrapperDistance = 1024;

}  // namespace

FrameChain::End FrameChain::follow(const MachineFrame& frame, int32_t leafBci) {
  const int start = out_.depth();
  volatile int followed = 0;
  volatile int trustedDepth = start;

  const bool reachedRoot = request_.scope.guarded([&] {
    for (MachineFrame at = frame; !out_.truncated(); followed = followed + 1) {
      const uintptr_t spBefore = at.sp;
      if (!request_.stack.holds(at.sp)) return false;
      const Step result = step(at, followed == 0 ? leafBci : -1);
      if (result == Step::kRoot) return true;
      if (result == Step::kLost || at.sp <= spBefore) return false;
      trustedDepth = out_.depth();
    }
    return true;
  });
  if (reachedRoot) return End::kRoot;
  out_.rewind(followed >= kFramesToBeSure ? trustedDepth : start);
  return followed >= kFramesToBeSure ? End::kCutShort : End::kWrongStart;
}

FrameChain::Step FrameChain::step(MachineFrame& frame, int32_t leafBci) {
  if (frame.pc == layout_.callStubReturn) return leaveEntryFrame(frame);
  if (continuations_.isReturnBarrier(frame.pc)) {
    out_.push(Frame::marker(marker::kFramesOnHeap));
    return endVirtualThread();
  }
  const CodeBlob blob(layout_, frame.pc);
  if (blob.kind() == CodeBlob::Kind::kInterpreter) return leaveInterpreted(frame, leafBci);
  if (blob.kind() == CodeBlob::Kind::kNone || blob.frameBytes() == 0) return Step::kLost;

  if (blob.kind() == CodeBlob::Kind::kNativeWrapper && continuations_.isEntry(blob.method().id())) {
    return endVirtualThread();
  }
  if (blob.hasMethod() &&
      !blob.pushFrames(blob.originalPc(frame, request_.stack) - 1, request_.cache, out_)) {
    return Step::kLost;
  }
  frame = arch::callerAt(frame.sp + blob.frameBytes(), request_.stack);
  return Step::kNext;
}

// Where the VM called Java. It saved the last Java frame below, and none means the stack's root.
FrameChain::Step FrameChain::leaveEntryFrame(MachineFrame& frame) {
  const StackRange& stack = request_.stack;
  const uintptr_t wrapper = stack.read(slotOf(frame.fp, arch::kCallWrapperSlot));
  if (frame.fp < frame.sp || !stack.holds(wrapper) ||
      wrapper - frame.fp > kMaxCallWrapperDistance) {
    return Step::kLost;
  }
  frame = threads_.readAnchor(wrapper + layout_.anchor.inCallWrapper);
  if (frame.sp == 0) {
    const bool hasRoot = out_.depth() > 0 && out_.root().type == Frame::Type::kJava;
    request_.memory.rootMethod = hasRoot ? out_.root().id : 0;
    request_.memory.inVirtualThread = false;
    return Step::kRoot;
  }
  if (frame.pc == 0) frame.pc = arch::callerAt(frame.sp, stack).pc;
  return Step::kNext;
}

FrameChain::Step FrameChain::leaveInterpreted(MachineFrame& frame, int32_t leafBci) {
  const StackRange& stack = request_.stack;
  const Method method = interpretedMethod(layout_, frame.fp, stack);
  if (slotOf(frame.fp, arch::kMethodSlot) < frame.sp || !method.isValid()) return Step::kLost;
  const int bcpSlot = layout_.javaVersion == 8 ? arch::kBcpSlotOnJdk8 : arch::kBcpSlot;
  out_.push(
      method.frame(leafBci >= 0 ? leafBci : method.bciOf(stack.read(slotOf(frame.fp, bcpSlot)))));
  const uintptr_t senderSp = stack.read(slotOf(frame.fp, arch::kSenderSpSlot));
  frame = arch::callerAt(frame.fp + 2 * kWord, stack);
  frame.sp = senderSp;
  return Step::kNext;
}

// The frames below are the carrier's, and the same for every virtual thread.
FrameChain::Step FrameChain::endVirtualThread() {
  out_.push(Frame::marker(marker::kVirtualThread));
  request_.memory.inVirtualThread = true;
  return Step::kRoot;
}

}  // namespace fleetflame
