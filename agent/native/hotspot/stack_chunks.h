#pragma once

#include <jvmti.h>

#include <vector>

#include "base/memory.h"
#include "hotspot/frame_cache.h"
#include "hotspot/layout.h"
#include "table/frame.h"

namespace fleetflame {

// Reads the frames that a virtual thread keeps on the Java heap, from a copy and with no pause. On
// JDK 21, JVMTI stops the world to give them. Used by the agent's thread only.
class StackChunks {
 public:
  StackChunks(jvmtiEnv* jvmti, JNIEnv* jni, const Layout& layout, FrameCache& cache);

  // Call once the program has a virtual thread. False if this JVM keeps the frames otherwise.
  bool areReadable();

  // Pushes the continuation's frames, and returns whether that is all of them. If its thread runs
  // meanwhile they may be of two stacks, so the caller must see that it has not. Makes local
  // references.
  bool pushFrames(jobject continuation, FrameBuffer& out);

 private:
  bool link();
  bool pushChunk(jobject chunk, FrameBuffer& out);
  bool pushCopied(const StackRange& copy, FrameBuffer& out) const;

  jvmtiEnv* jvmti_;
  JNIEnv* jni_;
  const Layout& layout_;
  FrameCache& cache_;
  const int ownTid_;
  bool isTried_ = false;
  bool isLinked_ = false;
  jobject unsafe_ = nullptr;
  jmethodID copyMemory_ = nullptr;
  jfieldID tail_ = nullptr, parent_ = nullptr, size_ = nullptr, sp_ = nullptr;
  jfieldID bottom_ = nullptr, argumentWords_ = nullptr;  // One of the two.
  jlong stackOffset_ = 0;
  std::vector<uintptr_t> words_;
};

}  // namespace fleetflame
