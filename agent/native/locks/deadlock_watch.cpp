#include "locks/deadlock_watch.h"

#include <algorithm>

#include "base/clock.h"
#include "jvmti_support.h"

namespace fleetflame {
namespace {

constexpr int64_t kLeastAgeNanos = 10 * kSecond;
// A collector can hide an owner for a moment, which must not make a second report.
constexpr int64_t kForgetAfterNanos = 30 * kSecond;
constexpr size_t kMaxSuspects = 100;
constexpr size_t kMaxChainLength = 256;
// A virtual thread has several frames of its own above the park.
constexpr int kMaxParkDepth = 16;

}  // namespace

DeadlockWatch::DeadlockWatch(JNIEnv* jni, LockWaits& waits, FrameNamer& namer)
    : jni_(jni), waits_(waits), namer_(namer) {}

DeadlockWatch::ThreadIds DeadlockWatch::idsOf(const Cycle& cycle) {
  ThreadIds ids;
  for (const LockWait& wait : cycle) ids.push_back(wait.waiter.id);
  std::sort(ids.begin(), ids.end());
  return ids;
}

// The cycle that this wait leads into. It is empty if there is none, or the way was taken before.
DeadlockWatch::Cycle DeadlockWatch::cycleFrom(LockWait wait,
                                              std::unordered_set<uintptr_t>& followedLocks) {
  Cycle chain;
  while (wait.lock != 0 && chain.size() < kMaxChainLength &&
         followedLocks.insert(wait.lock).second) {
    chain.push_back(wait);
    wait = waits_.waitOf(waits_.holdingOf(wait).thread);
  }
  const auto isSameLock = [&](const LockWait& earlier) { return earlier.lock == wait.lock; };
  Cycle cycle(std::find_if(chain.begin(), chain.end(), isSameLock), chain.end());
  // A thread that has just got its lock seems to wait for itself.
  if (cycle.size() < 2) return {};
  // The first to wait for that lock may only be queueing behind the cycle.
  cycle[0] = wait;
  return cycle;
}

DeadlockWatch::Cycle DeadlockWatch::cycleOf(const Suspect& suspect) {
  std::unordered_set<uintptr_t> followedLocks;
  return cycleFrom(waits_.waitOf(waits_.refer(jni_->NewLocalRef(suspect.member))), followedLocks);
}

void DeadlockWatch::look(const std::vector<LockWait>& waits, int64_t now) {
  for (auto entry = suspects_.begin(); entry != suspects_.end();) {
    Suspect& suspect = entry->second;
    if (idsOf(cycleOf(suspect)) == entry->first) suspect.lastSeen = now;
    if (now - suspect.lastSeen <= (suspect.isReported ? kForgetAfterNanos : 0)) {
      ++entry;
      continue;
    }
    jni_->DeleteWeakGlobalRef(suspect.member);
    entry = suspects_.erase(entry);
  }
  std::unordered_set<uintptr_t> followedLocks;
  for (const LockWait& wait : waits) {
    if (suspects_.size() == kMaxSuspects) return;
    const Cycle cycle = cycleFrom(wait, followedLocks);
    if (cycle.empty()) continue;
    const auto [entry, isNew] =
        suspects_.try_emplace(idsOf(cycle), Suspect{nullptr, now, now, false});
    if (isNew) entry->second.member = jni_->NewWeakGlobalRef(cycle[0].waiter.object);
    clearException(jni_);
  }
}

bool DeadlockWatch::reportOne(int64_t now, const StackTable::Visitor& add) {
  for (auto& [ids, suspect] : suspects_) {
    if (suspect.isReported || now - suspect.firstSeen < kLeastAgeNanos) continue;
    const Cycle cycle = cycleOf(suspect);
    suspect.isReported = idsOf(cycle) == ids && report(cycle, suspect, add);
    if (suspect.isReported) return true;
    // One of its waits has a timeout. It is looked at again when it is as old once more.
    suspect.firstSeen = now;
  }
  return false;
}

// Only the stack tells lock() from tryLock with a timeout: JDK 21 gives a virtual thread the same
// state for both.
bool DeadlockWatch::waitsForever(const LockWait& wait, const FrameBuffer& stack) const {
  const auto isUntimedPark = [&](const Frame& frame) {
    return frame.type == Frame::Type::kJava &&
           namer_.describe(frame).name == "java.util.concurrent.locks.LockSupport.park";
  };
  return wait.parkedOn == nullptr ||
         std::any_of(stack.data(), stack.data() + std::min(stack.depth(), kMaxParkDepth),
                     isUntimedPark);
}

bool DeadlockWatch::report(const Cycle& cycle, const Suspect& suspect,
                           const StackTable::Visitor& add) {
  std::vector<Frame> room(FrameBuffer::kCapacity);
  std::vector<std::vector<Frame>> stacks;
  for (const LockWait& wait : cycle) {
    FrameBuffer stack(room.data());
    if (!waits_.walk(wait.waiter, stack) || !waitsForever(wait, stack)) return false;
    stacks.emplace_back(stack.data(), stack.data() + stack.depth());
  }
  if (idsOf(cycleOf(suspect)) != idsOf(cycle)) return false;
  for (size_t i = 0; i < cycle.size(); i++) {
    add({waits_.nameOf(cycle[i].waiter), stacks[i].data(), static_cast<int>(stacks[i].size()), 1, 1,
         waits_.lockClassOf(cycle[i])});
  }
  return true;
}

}  // namespace fleetflame
