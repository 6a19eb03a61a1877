#pragma once

#include <string>

#include "base/clock.h"
#include "base/system.h"
#include "base/text.h"
#include "probes/pattern.h"
#include "probes/probes.h"

namespace fleetflame {

// One wanted pattern, and what has become of it.
struct Probe {
  WantedProbe wanted;
  std::string ending;  // Its final state, or "" while it is in.
  std::string message;
  int64_t overspentNanos = 0;
  std::string saidProblems;

  bool isIn() const { return ending.empty(); }
  bool matches(const std::string& method) const {
    return isIn() && pattern::matches(wanted.pattern, method);
  }
  bool hasExpired() const {
    return wanted.expiresMs > 0 && clockNanos(CLOCK_REALTIME) / kMillisecond >= wanted.expiresMs;
  }
  void say(const std::string& what) const {
    warn("probe " + std::string(cutText(wanted.pattern, 256)) + what);
  }
  void end(const char* state, const std::string& why) {
    ending = state;
    message = why;
    if (!why.empty()) say(std::string(" was ") + state + ": " + why);
  }
};

}  // namespace fleetflame
