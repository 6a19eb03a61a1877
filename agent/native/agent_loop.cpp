#include "agent_loop.h"

#include <algorithm>
#include <utility>

namespace fleetflame {

AgentLoop::AgentLoop(JavaVM* vm, JNIEnv* jni, const Options& options, const RunInfo& run,
                     Sampler& sampler, RunFolder& folder)
    : jni_(jni),
      options_(options),
      attachedLate_(run.attachedLate),
      folder_(folder),
      control_(folder, options, serviceKey(run, options)),
      recording_(vm, jni, sampler, folder, run.mode),
      probes_(vm, folder) {}

void AgentLoop::start() {
  desired_ = control_.read();
  recording_.apply(desired_.settings, !attachedLate_);
  probes_.setWanted(jni_, desired_.probes);
  windowStart_ = clockNanos(CLOCK_MONOTONIC);
}

void AgentLoop::runUntil(Latch& stopRequested) {
  report(false);
  recording_.noteEvictedWindows(evictEndedRuns(folder_.spool(), options_.spoolLimitBytes));
  const int64_t lookEveryNanos = std::min(kSecond, options_.windowNanos);
  int64_t nextLook = windowStart_ + lookEveryNanos;
  int64_t nextCollection = windowStart_;
  // A change of settings cuts a window but leaves this, or one rule would put a whole fleet in
  // step.
  int64_t windowEnd = windowStart_ + options_.windowNanos;
  for (bool stopping = false; !stopping;) {
    stopping = stopRequested.waitUntil(std::min({windowEnd, nextCollection, nextLook}));
    const int64_t now = clockNanos(CLOCK_MONOTONIC);
    try {
      if (stopping) {
        endWindowKeeping({});
        continue;
      }
      nextCollection = now + lookEveryNanos;
      if (now >= windowEnd) {
        windowEnd = now + options_.windowNanos;
        endWindow();
        if (!recording_.inForce()[kCpu]) report(true);
      }
      if (now >= nextLook) {
        nextLook = now + lookEveryNanos;
        followControl();
      }
      nextCollection = recording_.collect(now);
    } catch (const std::bad_alloc&) {
      recording_.abandonWindows();
    }
  }
  folder_.writeEnd(recording_.cpuWindows());
}

void AgentLoop::stop() {
  recording_.stopAllBut({});
  probes_.setWanted(jni_, {});
}

void AgentLoop::followControl() {
  DesiredState desired = control_.read();
  probes_.setWanted(jni_, desired.probes);
  probes_.tick(jni_);
  if (desired.settings != desired_.settings) {
    endWindowKeeping(desired.settings.types);
    recording_.apply(desired.settings);
  }
  desired_ = std::move(desired);
  report(false);
}

void AgentLoop::endWindowKeeping(Types kept) {
  recording_.roundOffWall();
  recording_.stopAllBut(kept);
  endWindow();
}

void AgentLoop::endWindow() {
  const int64_t now = clockNanos(CLOCK_MONOTONIC);
  const int64_t duration = now - std::exchange(windowStart_, now);
  const WindowSpan span{clockNanos(CLOCK_REALTIME) - duration, duration};
  recording_.writeWindows(span);
  probes_.endWindow(jni_);
}

void AgentLoop::report(bool asSignOfLife) {
  control_.report(desired_, recording_.inForce(), recording_.problems(), probes_.states(),
                  asSignOfLife);
}

}  // namespace fleetflame
