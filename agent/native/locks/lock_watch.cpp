#include "locks/lock_watch.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/hash.h"
#include "jvmti_support.h"

namespace fleetflame {
namespace {

// A little under the second at which the agent's thread wakes anyway.
constexpr int64_t kQuietPauseNanos = 900 * kMillisecond;
constexpr int64_t kContendedPauseNanos = 50 * kMillisecond;
constexpr int64_t kLongestPauseNanos = 5 * kSecond;
// Looks stay frequent for this long after one has found a waiter.
constexpr int64_t kContendedForNanos = 30 * kSecond;
// Looks are spaced out so that they use at most 0.1% of a core.
constexpr int64_t kPausePerCpu = 1000;
// Past kLongestPauseNanos, 1%. Each contended monitor costs a search among all threads.
constexpr int64_t kLeastPausePerCpu = 100;

}  // namespace

LockWatch::LockWatch(JNIEnv* jni, const LockSampler& locks, OutsideWalker& walker,
                     FrameNamer& namer, Recorder holders, Recorder deadlocks)
    : jni_(jni),
      waits_(jni, locks, walker),
      deadlockWatch_(jni, waits_, namer),
      holders_(std::move(holders)),
      deadlocks_(std::move(deadlocks)),
      frames_(FrameBuffer::kCapacity) {
  holders_.setPeriod(kContendedPauseNanos);
  deadlocks_.setPeriod(1);
}

std::string LockWatch::problem() const {
  if (waits_.seesMonitors()) return "";
  return "lock_holder and deadlocks leave out monitors: this JVM keeps them in an unknown way";
}

int64_t LockWatch::collect(int64_t now) {
  if (now >= nextLook_) {
    // After a quiet time, or one with the type off, nothing says how long the waits have lasted.
    const bool wasWatching = now < contendedUntil_ && now - nextLook_ < kSecond;
    const int64_t weightNanos = wasWatching ? now - lastLook_ : kContendedPauseNanos;
    lastLook_ = now;
    nextLook_ = now + kQuietPauseNanos;  // In case memory runs out.
    const int64_t cpuBefore = clockNanos(CLOCK_THREAD_CPUTIME_ID);
    if (look(now, weightNanos)) contendedUntil_ = now + kContendedForNanos;
    const int64_t costNanos = clockNanos(CLOCK_THREAD_CPUTIME_ID) - cpuBefore;
    usualCostNanos_ += (costNanos - usualCostNanos_) / 16;
    const int64_t affordable =
        std::max(std::min(usualCostNanos_ * kPausePerCpu, kLongestPauseNanos),
                 costNanos * kLeastPausePerCpu);
    const int64_t pause = std::max(kContendedPauseNanos, affordable);
    // Uneven pauses keep the looks from falling into step with a periodic task.
    const auto jitter = static_cast<int64_t>(mixHash(now, pause) % (pause / 2));
    nextLook_ = now + (now < contendedUntil_ ? pause * 3 / 4 + jitter
                                             : std::max(kQuietPauseNanos, affordable));
  }
  return now < contendedUntil_ ? nextLook_ : INT64_MAX;
}

bool LockWatch::look(int64_t now, int64_t weightNanos) {
  const LocalFrame locals(jni_);
  const std::vector<LockWait> waits = waits_.findAll();
  std::unordered_map<uintptr_t, std::vector<const LockWait*>> byLock;
  for (const LockWait& wait : waits) byLock[wait.lock].push_back(&wait);
  for (const auto& [lock, ofOneLock] : byLock) sampleHolder(ofOneLock, weightNanos);
  deadlockWatch_.look(waits, now);
  if (now < nextSettling_) return !waits.empty();

  nextSettling_ = now + kQuietPauseNanos;
  running_.settle(false, holders_.adder());
  // Each deadlock is a window of its own, which does not wait for the others to end.
  if (deadlockWatch_.reportOne(now, deadlocks_.adder()))
    deadlocks_.write({clockNanos(CLOCK_REALTIME), kMillisecond}, {});
  return !waits.empty();
}

void LockWatch::sampleHolder(const std::vector<const LockWait*>& ofOneLock, int64_t nanosEach) {
  const LockWait& first = *ofOneLock[0];
  const Holding holding = waits_.holdingOf(first);
  const ThreadRef& holder = holding.thread;
  int64_t nanos = 0;
  for (const LockWait* wait : ofOneLock) {
    if (wait->waiter.id != holder.id) nanos += wait->share * nanosEach;
  }
  if (nanos == 0) return;

  FrameBuffer frames(frames_.data());
  const bool isStill =
      holder.object != nullptr && waits_.walk(holder, frames) && waits_.stillHolds(holding);
  const std::string lockClass = waits_.lockClassOf(first);
  if (isStill)
    return holders_.add(
        {waits_.nameOf(holder), frames.data(), frames.depth(), 1, nanos, lockClass});
  if (!holding.isHeld) {
    const Frame nobody = Frame::marker(marker::kNoSingleHolder);
    return holders_.add({{}, &nobody, 1, 1, nanos, lockClass});
  }
  running_.owe(first.lock, lockClass, nanos);
  RunningHolders::Proof isMounted;
  const int tid = holding.proofAt == 0 ? 0 : waits_.tidOf(holder);
  if (tid != 0 && (!holder.isVirtual || waits_.proveMounted(holder, isMounted.at, isMounted.value)))
    running_.watch(first.lock, tid, {holding.proofAt, holding.proof}, isMounted);
}

void LockWatch::writeWindow(const WindowSpan& span) {
  running_.settle(true, holders_.adder());
  if (!holders_.isEmpty()) holders_.write(span, {});
}

void LockWatch::abandonWindows() {
  holders_.abandon();
  deadlocks_.abandon();
}

}  // namespace fleetflame
