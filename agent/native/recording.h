#pragma once

#include <jvmti.h>

#include <array>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "events/event_sampler.h"
#include "output/recorder.h"
#include "requests/requests.h"
#include "sampling/sampler.h"
#include "sampling/virtual_waits.h"
#include "settings.h"
#include "signals/signals.h"

namespace fleetflame {

class LockWatch;

// Runs the types that the settings ask for, and writes their windows. Used by the agent's thread.
class Recording {
 public:
  Recording(JavaVM* vm, JNIEnv* jni, Sampler& sampler, RunFolder& folder, const std::string& mode);

  // A change takes three steps, so that no window mixes two settings: stop what is no longer
  // wanted, write the windows, apply.
  void stopAllBut(Types kept);
  void writeWindows(const WindowSpan& span);
  // With `countsFromLaunch`, the CPU that the process has used so far goes into the first window.
  void apply(const Settings& wanted, bool countsFromLaunch = false);

  // Does what is due, and returns when to call it again, by the monotonic clock.
  int64_t collect(int64_t now);

  // Counts the time since the last round, before wall or lock stops or changes.
  void roundOffWall();

  // For when memory ran out halfway: counts the windows as lost.
  void abandonWindows();

  void noteEvictedWindows(int64_t windows) { evictedWindows_ = windows; }
  Types inForce() const { return settings_.types; }
  std::vector<std::string> problems() const;
  int64_t cpuWindows() const { return recorders_[kCpu].sequencesUsed(); }

 private:
  // These three throw a Refusal.
  void checkStacks(Stacks stacks) const;
  void startType(Type type, int64_t interval);
  EventSampler& eventSamplerOf(Type type);
  bool takesEvents(Type type) const { return settings_.types[type] && events_[type] != nullptr; }
  void warnOnce(const std::string& problem);
  void startLockWatch();
  bool watchesLocks() const { return settings_.types[kLock] && lockWatch_ != nullptr; }
  int64_t collectCpu();
  // Looks at the threads, for wall and lock. Returns the nanoseconds until the next round, or 0 if
  // none is worth waking for.
  int64_t takeRound();
  bool watchesVirtualThreads() const;
  void settleRequests(int64_t now);
  void writeCpuWindow(const WindowSpan& span);

  JavaVM* vm_;
  JNIEnv* jni_;
  Sampler& sampler_;
  RunFolder& folder_;
  const std::string mode_;
  Requests requests_;
  Signals signals_;
  Settings settings_;
  Types inThisWindow_;
  std::vector<Recorder> recorders_;
  std::array<EventSampler*, kAllTypes.size()> events_{};
  std::array<std::string, kAllTypes.size()> whyUnmade_;
  std::unique_ptr<VirtualWaits> virtualWaits_;
  LockWatch* lockWatch_ = nullptr;  // Never destroyed.
  std::vector<std::string> refusals_;
  std::set<std::string> warned_;
  Types onSinceLaunch_;
  int64_t nextCollection_ = 0;
  int64_t nextRound_ = 0;
  uint64_t random_ = 0;
  int64_t nextEvents_ = 0;
  int64_t accountedCpuNanos_ = 0;
  int64_t ownCpuNanos_ = 0;
  int64_t evictedWindows_ = 0;
};

}  // namespace fleetflame
