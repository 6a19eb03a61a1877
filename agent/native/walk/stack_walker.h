#pragma once

#include <vector>

#include "hotspot/java_threads.h"
#include "walk/java_walker.h"
#include "walk/native_walker.h"

namespace fleetflame {

// The whole stack of the thread that a signal interrupted: native frames, then Java frames from the
// first walker that can give them all.
class StackWalker {
 public:
  StackWalker(const Layout& layout, const JavaThreads& threads, NativeWalker& nativeWalker,
              std::vector<const JavaWalker*> javaWalkers)
      : layout_(layout),
        threads_(threads),
        nativeWalker_(nativeWalker),
        javaWalkers_(std::move(javaWalkers)) {}

  // Always pushes at least one frame. Returns false if one of them is a [walk failed] marker.
  bool walk(ucontext_t* context, WalkScope& scope, WalkMemory& memory, FrameBuffer& out) const;

  // The same for a thread that walks itself, outside a signal handler.
  bool walkCaller(const Registers& registers, WalkScope& scope, FrameBuffer& out) const {
    WalkMemory memory{};
    return walkFrom(registers, nullptr, scope, memory, out);
  }

  FrameCache& cache() const { return cache_; }

 private:
  // `signals` counts the other handlers that the walk has crossed.
  bool walkFrom(const Registers& registers, ucontext_t* context, WalkScope& scope,
                WalkMemory& memory, FrameBuffer& out, int signals = 0) const;
  bool walkPastStub(const WalkRequest& request, FrameBuffer& out) const;
  bool walkJava(const WalkRequest& request, FrameBuffer& out) const;

  const Layout& layout_;
  const JavaThreads& threads_;
  NativeWalker& nativeWalker_;
  std::vector<const JavaWalker*> javaWalkers_;
  mutable FrameCache cache_;
};

}  // namespace fleetflame
