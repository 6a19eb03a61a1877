#pragma once

#include <jvmti.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "output/spool.h"

namespace fleetflame {

struct WantedProbe {
  std::string pattern;
  int64_t expiresMs = 0;  // Unix time. 0 is never.
};

struct ProbeState {
  std::string pattern;
  // "waiting" (no loaded method matches yet), "active", "refused", "removed" (it cost too much, or
  // came to match too much) or "expired".
  std::string state;
  int methods = 0;
  std::string message;
};

// Counts and times the calls of chosen methods; see docs/probes.md. It has a JVMTI environment of
// its own, and loads nothing into the JVM until the first probe is wanted. Call it only from the
// agent's thread, and never destroy it. Its methods throw nothing but std::bad_alloc.
class Probes {
 public:
  // Call from Agent_OnLoad. Without it, the first probe makes the JVM drop all compiled code.
  static void prepareAtLaunch(JavaVM* vm);

  Probes(JavaVM* vm, RunFolder& folder);
  ~Probes();

  // Puts in and takes out whatever differs from the last call. An empty list removes all. A
  // pattern that is bad, or would do harm, gets the state "refused" and a line on stderr.
  void setWanted(JNIEnv* jni, const std::vector<WantedProbe>& wanted);

  // Takes out probes that have expired or cost too much. Call it at least once a second.
  void tick(JNIEnv* jni);

  // Writes the types calls, call_time and call_latency, if a probe is in or has counts left. Call
  // it for every window, the last one too. A probe that goes in or out also ends one.
  void endWindow(JNIEnv* jni);

  // One for each wanted pattern.
  std::vector<ProbeState> states() const;

 private:
  class Running;
  std::unique_ptr<Running> running_;
};

}  // namespace fleetflame
