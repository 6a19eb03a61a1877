#include "walk/stack_walker.h"

namespace fleetflame {
namespace {

// Leaf functions keep data below sp, and a signal leaves that much alone.
constexpr uintptr_t kRedZoneBytes = 128;
constexpr uintptr_t kMaxStackBytes = uintptr_t{1} << 30U;
constexpr int kMaxNestedSignals = 3;

}  // namespace

bool StackWalker::walk(ucontext_t* context, WalkScope& scope, WalkMemory& memory,
                       FrameBuffer& out) const {
  return walkFrom(arch::readRegisters(*context, layout_.javaVersion), context, scope, memory, out);
}

bool StackWalker::walkFrom(const Registers& registers, ucontext_t* context, WalkScope& scope,
                           WalkMemory& memory, FrameBuffer& out, int signals) const {
  const uintptr_t sp = registers.frame.sp;
  WalkRequest request{context, registers, {},     {sp - kRedZoneBytes, sp + kMaxStackBytes},
                      {},      scope,     memory, cache_};
  JavaThread& thread = request.thread;
  const bool isJavaThread = scope.guarded([&] {
    thread = threads_.current(registers.frame.pc);
    return thread.jni != nullptr && request.stack.holds(thread.stackBase);
  });
  if (isJavaThread) request.stack.high = thread.stackBase;

  NativeWalker::Below below;
  Registers interrupted{};
  const bool nativeIsWhole = scope.guarded([&] {
    if (!nativeWalker_.walk(registers, request.stack, out, below)) return false;
    if (below.interrupted == nullptr) return true;
    interrupted = arch::readRegisters(*below.interrupted, layout_.javaVersion);
    return signals < kMaxNestedSignals;
  });
  if (nativeIsWhole && below.interrupted != nullptr)
    return walkFrom(interrupted, nullptr, scope, memory, out, signals + 1);
  request.top = below.generated;
  if (!nativeIsWhole) out.push(Frame::marker(marker::kFailedInNative));
  if (out.truncated()) return true;

  if (!request.stack.holds(thread.anchor.sp)) thread.anchor = {};
  if (isJavaThread && (thread.anchor.sp != 0 || (thread.inJava && request.top.pc != 0))) {
    return walkJava(request, out) && nativeIsWhole;
  }
  return request.top.pc == 0 ? nativeIsWhole : walkPastStub(request, out);
}

// The JVM's own threads call small stubs too, such as the one that flushes the instruction cache.
bool StackWalker::walkPastStub(const WalkRequest& request, FrameBuffer& out) const {
  out.push(Frame::stub(request.top.pc));
  Registers caller{};
  caller.frame = arch::framelessCaller(request.registers, request.stack);
  NativeWalker::Below below;
  const int start = out.depth();
  if (request.topIsInterrupted() && request.scope.guarded([&] {
        return arch::followsCall(caller.frame.pc) &&
               nativeWalker_.walk(caller, request.stack, out, below) && below.generated.pc == 0 &&
               below.interrupted == nullptr;
      })) {
    return true;
  }
  out.rewind(start);
  out.push(Frame::marker(marker::kFailedInNative));
  return false;
}

bool StackWalker::walkJava(const WalkRequest& request, FrameBuffer& out) const {
  const int start = out.depth();
  for (const JavaWalker* walker : javaWalkers_) {
    out.rewind(start);
    if (!walker->walk(request, out) || out.depth() == 0) continue;
    request.memory.lastDepth = out.depth() - start;
    return true;
  }
  if (out.depth() > start) {
    out.push(Frame::marker(marker::kFailedCutShort));
    return false;
  }
  if (request.top.pc != 0) out.push(Frame::stub(request.top.pc));
  out.push(
      Frame::marker(request.thread.deoptimizing ? marker::kFailedInDeopt : marker::kFailedInJava));
  return false;
}

}  // namespace fleetflame
