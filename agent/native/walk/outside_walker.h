#pragma once

#include "hotspot/stack_chunks.h"
#include "hotspot/virtual_threads.h"
#include "walk/vm_walker.h"

namespace fleetflame {

// Walks the Java frames of other threads, while those hold still. Used by the agent's thread only.
class OutsideWalker {
 public:
  OutsideWalker(jvmtiEnv* jvmti, JNIEnv* jni, const Layout& layout, const JavaThreads& threads,
                const VmWalker& walker, FrameCache& cache);

  jvmtiEnv* jvmti() const { return jvmti_; }
  const Layout& layout() const { return layout_; }
  const JavaThreads& threads() const { return threads_; }
  VirtualThreads& virtualThreads() { return virtualThreads_; }

  // True once the program has virtual threads, if their stacks can be read.
  bool seesVirtualThreads() { return virtualThreads_.areInUse() && chunks_.areReadable(); }
  // What is known to be missing of them, or "".
  std::string problem();

  // Both return whether the stack is whole, and leave the caller to see that the thread has not
  // moved meanwhile. The first is for a platform thread that is outside Java code.
  bool walk(uintptr_t address, const JavaThread& state, WalkScope& scope, FrameBuffer& out);
  bool walkUnmounted(jobject virtualThread, FrameBuffer& out);

 private:
  void addFramesOnHeap(uintptr_t carrierAddress, FrameBuffer& out);

  jvmtiEnv* jvmti_;
  JNIEnv* jni_;
  const Layout& layout_;
  const JavaThreads& threads_;
  const VmWalker& walker_;
  FrameCache& cache_;
  VirtualThreads virtualThreads_;
  StackChunks chunks_;
};

}  // namespace fleetflame
