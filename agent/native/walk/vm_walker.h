#pragma once

#include "hotspot/continuations.h"
#include "hotspot/java_threads.h"
#include "hotspot/layout.h"
#include "walk/java_walker.h"

namespace fleetflame {

// Walks by reading HotSpot's own structures, and takes over where AsyncGetCallTrace would fail: in
// stubs, prologues, epilogues and native calls. There it tries each place where the caller can be,
// and believes the one that leads to the thread's root. It calls nothing in the JVM and writes
// nothing to it, so a wrong guess costs only time.
class VmWalker : public JavaWalker {
 public:
  VmWalker(const Layout& layout, const JavaThreads& threads, const Continuations& continuations)
      : layout_(layout), threads_(threads), continuations_(continuations) {}

  bool walk(const WalkRequest& request, FrameBuffer& out) const override;

 private:
  const Layout& layout_;
  const JavaThreads& threads_;
  const Continuations& continuations_;
};

}  // namespace fleetflame
