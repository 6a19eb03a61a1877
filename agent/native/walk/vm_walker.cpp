#include "walk/vm_walker.h"

#include "walk/frame_chain.h"
#include "walk/frame_checks.h"

namespace fleetflame {
namespace {

using Kind = CodeBlob::Kind;

// Slow paths save registers below their frame, at most about this much.
constexpr uintptr_t kMaxSavedBytes = 2560;
constexpr uintptr_t kCallStubBytes = 384;
constexpr int kMaxUnsettledFrames = 3;

// One walk's search for its first whole frame. Each method returns true once the walk has ended.
class Search {
 public:
  Search(const Layout& layout, const Continuations& continuations, const WalkRequest& request,
         FrameChain& chain, FrameBuffer& out)
      : layout_(layout),
        continuations_(continuations),
        request_(request),
        stack_(request.stack),
        chain_(chain),
        out_(out) {}

  bool reachedRoot() const { return end_ == FrameChain::End::kRoot; }

  bool fromWhole(const MachineFrame& frame, int32_t leafBci = -1) {
    end_ = chain_.follow(frame, leafBci);
    return end_ != FrameChain::End::kWrongStart;
  }

  // `frame` may be half built. `registers` is null unless it is the interrupted frame.
  bool fromUnsettled(const MachineFrame& frame, const Registers* registers, int level = 1) {
    const int start = out_.depth();
    const bool ended = request_.scope.guarded([&] {
      const CodeBlob blob(layout_, frame.pc);
      if (blob.kind() == Kind::kNone) return false;
      if (blob.kind() == Kind::kInterpreter) {
        return registers != nullptr ? fromInterpreter(*registers) : fromWhole(frame);
      }
      return blob.hasMethod() ? fromCompiled(blob, frame, registers)
                              : fromStub(blob, frame, registers, level);
    });
    if (!ended) out_.rewind(start);
    return ended;
  }

 private:
  bool fromCompiled(const CodeBlob& blob, const MachineFrame& frame, const Registers* registers) {
    Callers callers;
    MachineFrame caller{};
    const FrameShape shape = blob.shape();
    if (registers != nullptr && arch::partialFrameCaller(*registers, shape, stack_, caller)) {
      if (!blob.method().isValid()) return false;
      out_.push(blob.method().frame(frame.pc < shape.complete ? 0 : -1));
      callers.add(caller);
    } else if (!blob.pushFrames(registers != nullptr ? frame.pc : frame.pc - 1, request_.cache,
                                out_)) {
      return false;
    }
    // The one place where a return address needs no call before it: deoptimization rewrites it.
    const MachineFrame wholeCaller = arch::callerAt(frame.sp + shape.bytes, stack_);
    if (fromAny(callers) || (shape.bytes != 0 && fromWhole(wholeCaller))) return true;
    if (registers != nullptr) {
      const MachineFrame frameless = arch::framelessCaller(*registers, stack_);
      if (fromCaller(frameless) || fromCaller(arch::callerAt(frame.sp + 2 * kWord, stack_)))
        return true;
      // A method handle's adapter pops the return address while it shuffles arguments.
      if (shape.bytes == 0 && fromCaller({registers->link, frame.sp, frame.fp})) return true;
    }
    return scan(frame, frame.sp + shape.bytes);
  }

  bool fromStub(const CodeBlob& blob, const MachineFrame& frame, const Registers* registers,
                int level) {
    out_.push(Frame::stub(registers != nullptr ? frame.pc : frame.pc - 1));
    Callers callers;
    if (frame.pc + kCallStubBytes - layout_.callStubReturn < 2 * kCallStubBytes &&
        fromWhole({layout_.callStubReturn, frame.sp, frame.fp})) {
      return true;
    }
    if (registers != nullptr) {
      // Adapters between compiled and interpreted code move sp as the interpreter's entry does.
      if (blob.frameBytes() == 0 && isEntering(*registers) && fromAny(enteringCallers(*registers)))
        return true;
      callers.add(arch::framelessCaller(*registers, stack_));
    }
    if (hasOwnFramePointer(frame)) callers.add(arch::callerAt(frame.fp + 2 * kWord, stack_));
    if (blob.frameBytes() != 0) callers.add(arch::callerAt(frame.sp + blob.frameBytes(), stack_));
    if (registers != nullptr) callers.add(arch::callerAt(frame.sp + 2 * kWord, stack_));
    if (fromAny(callers)) return true;
    // The caller may be a stub too, or a slow path that has saved registers.
    for (const MachineFrame& caller : callers) {
      if (level < kMaxUnsettledFrames && isReturn(caller.pc) &&
          fromUnsettled(caller, nullptr, level + 1)) {
        return true;
      }
    }
    return scan(frame, frame.sp + kWord);
  }

  bool fromInterpreter(const Registers& registers) {
    const MachineFrame& frame = registers.frame;
    int32_t bci = -1;
    request_.scope.guarded([&] { return (bci = runningBci(layout_, registers, stack_)) >= 0; });
    if (bci >= 0 && fromWhole(frame, bci)) return true;

    if (isEntering(registers)) {
      const int start = out_.depth();
      const Method callee(layout_, registers.method);
      out_.push(callee.frame(0));
      if (fromAny(enteringCallers(registers))) return true;
      out_.rewind(start);
    }
    if (stack_.holds(registers.exitSp) && registers.exitSp >= frame.sp) {
      Callers leaving;
      leaving.add({arch::framelessCaller(registers, stack_).pc, registers.exitSp, frame.fp});
      leaving.add({registers.bcp, registers.exitSp, frame.fp});
      if (fromAny(leaving)) return true;
    }
    if (fromWhole(frame)) return true;
    // An intrinsic with no frame, or a frame with no method in it yet.
    out_.push(Frame::stub(frame.pc));
    Callers callers;
    callers.add(arch::framelessCaller(registers, stack_));
    callers.add(arch::callerAt(frame.fp + 2 * kWord, stack_));
    return fromAny(callers) || scan(frame, frame.sp + kWord);
  }

  bool isEntering(const Registers& registers) {
    return stack_.holds(registers.senderSp) && registers.senderSp >= registers.frame.sp &&
           request_.scope.guarded([&] { return Method(layout_, registers.method).isValid(); });
  }

  Callers enteringCallers(const Registers& registers) const {
    const MachineFrame& frame = registers.frame;
    Callers callers;
    if (frame.fp >= frame.sp && frame.fp < registers.senderSp) {
      const MachineFrame saved = arch::callerAt(frame.fp + 2 * kWord, stack_);
      callers.add({saved.pc, registers.senderSp, saved.fp});
    }
    for (const uintptr_t pc : {arch::framelessCaller(registers, stack_).pc, registers.link,
                               stack_.read(frame.sp + kWord)}) {
      callers.add({pc, registers.senderSp, frame.fp});
    }
    return callers;
  }

  // Compiled code may leave fp pointing at an older interpreted frame; following that skips frames.
  bool hasOwnFramePointer(const MachineFrame& frame) {
    if (!stack_.holds(frame.fp) || frame.fp < frame.sp) return false;
    return frame.fp - frame.sp < 8 * kWord || !request_.scope.guarded([&] {
      return interpretedMethod(layout_, frame.fp, stack_).isValid();
    });
  }

  // The last resort: the nearest return address on the stack that leads to the root.
  bool scan(const MachineFrame& frame, uintptr_t lowestCallerSp) {
    for (uintptr_t sp = lowestCallerSp; sp < lowestCallerSp + kMaxSavedBytes && stack_.holds(sp);
         sp += kWord) {
      const MachineFrame caller = arch::callerAt(sp, stack_);
      if (fromCaller(caller) || fromCaller({caller.pc, sp, frame.fp})) return true;
    }
    return false;
  }

  bool isReturn(uintptr_t pc) {
    return CodeBlob::isInCodeCache(layout_, pc) &&
           (continuations_.isReturnBarrier(pc) ||
            request_.scope.guarded([&] { return isReturnAddress(layout_, pc); }));
  }

  bool fromCaller(const MachineFrame& caller) { return isReturn(caller.pc) && fromWhole(caller); }

  bool fromAny(const Callers& callers) {
    for (const MachineFrame& caller : callers) {
      if (fromCaller(caller)) return true;
    }
    return false;
  }

  const Layout& layout_;
  const Continuations& continuations_;
  const WalkRequest& request_;
  const StackRange& stack_;
  FrameChain& chain_;
  FrameBuffer& out_;
  FrameChain::End end_ = FrameChain::End::kWrongStart;
};

}  // namespace

bool VmWalker::walk(const WalkRequest& request, FrameBuffer& out) const {
  FrameChain chain(layout_, threads_, continuations_, request, out);
  Search search(layout_, continuations_, request, chain, out);
  MachineFrame anchor = request.thread.anchor;
  if (anchor.sp != 0) {
    if (anchor.pc == 0) anchor.pc = arch::callerAt(anchor.sp, request.stack).pc;
    if (search.fromWhole(anchor)) return search.reachedRoot();
  }
  // While the VM swaps a compiled frame for interpreted ones, the stack is full of false leads.
  if (request.thread.deoptimizing) return false;
  if (request.top.pc != 0 &&
      search.fromUnsettled(request.top,
                           request.topIsInterrupted() ? &request.registers : nullptr)) {
    return search.reachedRoot();
  }
  return anchor.sp != 0 && search.fromUnsettled(anchor, nullptr) && search.reachedRoot();
}

}  // namespace fleetflame
