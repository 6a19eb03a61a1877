#include "walk/outside_walker.h"

#include "jvmti_support.h"

namespace fleetflame {

OutsideWalker::OutsideWalker(jvmtiEnv* jvmti, JNIEnv* jni, const Layout& layout,
                             const JavaThreads& threads, const VmWalker& walker, FrameCache& cache)
    : jvmti_(jvmti),
      jni_(jni),
      layout_(layout),
      threads_(threads),
      walker_(walker),
      cache_(cache),
      virtualThreads_(jvmti, jni, layout.javaVersion),
      chunks_(jvmti, jni, layout, cache) {}

std::string OutsideWalker::problem() {
  const std::string why = virtualThreads_.areInUse() && !chunks_.areReadable()
                              ? "this JVM keeps their frames in an unknown way"
                              : virtualThreads_.problem();
  return why.empty() ? "" : "wall and lock miss waits of virtual threads: " + why;
}

bool OutsideWalker::walk(uintptr_t address, const JavaThread& state, WalkScope& scope,
                         FrameBuffer& out) {
  WalkMemory memory{};
  const StackRange stack{state.anchor.sp - 2 * kWord, state.stackBase};
  if (!walker_.walk({nullptr, {}, state, stack, {}, scope, memory, cache_}, out)) return false;
  if (out.depth() > 2 && out.data()[out.depth() - 2].is(marker::kFramesOnHeap) &&
      seesVirtualThreads()) {
    addFramesOnHeap(address, out);
  }
  return out.depth() > 0;
}

void OutsideWalker::addFramesOnHeap(uintptr_t carrierAddress, FrameBuffer& out) {
  const LocalFrame locals(jni_);
  const int onStack = out.depth() - 2;
  out.rewind(onStack);
  if (!chunks_.pushFrames(virtualThreads_.continuationOn(carrierAddress), out)) {
    out.rewind(onStack);
    out.push(Frame::marker(marker::kFramesOnHeap));
  }
  out.push(Frame::marker(marker::kVirtualThread));
}

bool OutsideWalker::walkUnmounted(jobject virtualThread, FrameBuffer& out) {
  return chunks_.pushFrames(virtualThreads_.continuationOf(virtualThread), out);
}

}  // namespace fleetflame
