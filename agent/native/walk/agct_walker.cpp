#include "walk/agct_walker.h"

#include <cstring>

#include "hotspot/code_blob.h"
#include "walk/frame_checks.h"

namespace fleetflame {
namespace {

// It costs over a microsecond a frame. Past this depth that breaks the agent's CPU budget, and the
// walker that caches frames takes over.
constexpr int kMaxUsualDepth = 32;

}  // namespace

AgctWalker::AgctWalker(const Layout& layout, const Continuations& continuations,
                       void* asyncGetCallTrace)
    : layout_(layout),
      continuations_(continuations),
      asyncGetCallTrace_(reinterpret_cast<AsyncGetCallTrace>(asyncGetCallTrace)) {}

bool AgctWalker::startsFromSettledFrame(const WalkRequest& request) const {
  const MachineFrame& anchor = request.thread.anchor;
  if (anchor.sp != 0) {
    const CodeBlob::Kind kind = CodeBlob(layout_, anchor.pc).kind();
    return !request.thread.inJava &&
           (kind == CodeBlob::Kind::kInterpreter || kind == CodeBlob::Kind::kNativeWrapper);
  }
  if (!request.topIsInterrupted()) return false;
  const CodeBlob blob(layout_, request.top.pc);
  if (blob.kind() == CodeBlob::Kind::kInterpreter) {
    return runningBci(layout_, request.registers, request.stack) >= 0;
  }
  MachineFrame caller{};
  return blob.kind() == CodeBlob::Kind::kCompiled &&
         !arch::partialFrameCaller(request.registers, blob.shape(), request.stack, caller) &&
         isReturnAddress(layout_,
                         arch::callerAt(request.top.sp + blob.frameBytes(), request.stack).pc);
}

bool AgctWalker::walk(const WalkRequest& request, FrameBuffer& out) const {
  // It ends silently at a frame that it does not like, so its answer counts only if it reaches the
  // thread's known root. A virtual thread has none.
  if (request.memory.rootMethod == 0 || request.memory.inVirtualThread ||
      request.memory.lastDepth > kMaxUsualDepth || request.thread.deoptimizing ||
      request.context == nullptr || mayBeInAnotherProfiler(*request.context) ||
      !request.scope.guarded([&] { return startsFromSettledFrame(request); })) {
    return false;
  }
  const int start = out.depth();
  AgctTrace trace{request.thread.jni, 0, out.data() + start};
  asyncGetCallTrace_(&trace, FrameBuffer::kCapacity - start, request.context);

  const bool isNamed = request.scope.guarded([&] {
    for (int i = 0; i < trace.depth; i++) {
      const AgctFrame frame = trace.at(i);
      // It joins a virtual thread to its carrier, and does not say if frames are missing between.
      if (frame.methodId == 0 || continuations_.isEntry(frame.methodId)) return false;
      out.push(Method::ofId(layout_, frame.methodId).frame(frame.bci < 0 ? -1 : frame.bci));
    }
    return trace.depth > 0;
  });
  return isNamed && (out.truncated() || out.root().id == request.memory.rootMethod);
}

}  // namespace fleetflame
