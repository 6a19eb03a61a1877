#pragma once

#include "hotspot/code_blob.h"
#include "hotspot/continuations.h"
#include "walk/java_walker.h"

namespace fleetflame {

// Follows whole Java frames from caller to caller. It only reads, and contains its faults.
class FrameChain {
 public:
  enum class End {
    kRoot,      // Reached the thread's first frame or the depth limit.
    kCutShort,  // Followed enough frames to be sure of them, then lost its way.
    kWrongStart,
  };

  FrameChain(const Layout& layout, const JavaThreads& threads, const Continuations& continuations,
             const WalkRequest& request, FrameBuffer& out)
      : layout_(layout),
        threads_(threads),
        continuations_(continuations),
        request_(request),
        out_(out) {}

  // `frame.pc` is a return address. `leafBci`, if not negative, overrides the one saved in an
  // interpreted frame. After a wrong start, `out` is as it was.
  End follow(const MachineFrame& frame, int32_t leafBci = -1);

 private:
  enum class Step { kNext, kRoot, kLost };

  Step step(MachineFrame& frame, int32_t leafBci);
  Step leaveEntryFrame(MachineFrame& frame);
  Step leaveInterpreted(MachineFrame& frame, int32_t leafBci);
  Step endVirtualThread();

  const Layout& layout_;
  const JavaThreads& threads_;
  const Continuations& continuations_;
  const WalkRequest& request_;
  FrameBuffer& out_;
};

}  // namespace fleetflame
