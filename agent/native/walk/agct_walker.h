#pragma once

#include "hotspot/continuations.h"
#include "hotspot/layout.h"
#include "walk/agct.h"
#include "walk/java_walker.h"

namespace fleetflame {

// Walks with HotSpot's AsyncGetCallTrace. A fault in there cannot be contained, so it is called
// only from a settled frame, with the real registers: never with a guess.
class AgctWalker : public JavaWalker {
 public:
  AgctWalker(const Layout& layout, const Continuations& continuations, void* asyncGetCallTrace);

  bool walk(const WalkRequest& request, FrameBuffer& out) const override;

 private:
  bool startsFromSettledFrame(const WalkRequest& request) const;

  const Layout& layout_;
  const Continuations& continuations_;
  AsyncGetCallTrace asyncGetCallTrace_;
};

}  // namespace fleetflame
