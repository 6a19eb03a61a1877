#include "locks/running_holders.h"

#include <utility>
#include <vector>

#include "base/hash.h"
#include "base/memory.h"

namespace fleetflame {
namespace {

constexpr size_t kTableStacks = 512;
constexpr size_t kTableFrames = size_t{64} << 10U;

// Null while no thread is watched.
std::atomic<RunningHolders*> watching{nullptr};

struct KeptSample {
  std::string thread;
  std::vector<Frame> frames;
  int64_t count;
};

}  // namespace

RunningHolders::RunningHolders() : samples_(kTableStacks, kTableFrames) {}

void RunningHolders::owe(uintptr_t lock, const std::string& lockClass, int64_t nanos) {
  UnassignedWait& wait = unassigned_[lock];
  if (!lockClass.empty()) wait.lockClass = lockClass;
  wait.looks++;
  wait.nanos += nanos;
}

void RunningHolders::watch(uintptr_t lock, int tid, Proof holds, Proof isMounted) {
  // A handler that reads this halfway gets an address with another's value, which does not match.
  Watch& watch = watches_[mixHash(lock, tid) % watches_.size()];
  watch.tid = 0;
  watch.lock = lock;
  watch.at[0] = holds.at;
  watch.value[0] = holds.value;
  watch.at[1] = isMounted.at;
  watch.value[1] = isMounted.value;
  watch.tid = tid;
  watching = this;
}

void RunningHolders::offer(int tid, WalkScope& scope, Sample sample) {
  RunningHolders* self = watching.load(std::memory_order_acquire);
  if (self == nullptr) return;
  // The stacks of holders that hold still have no native frames either.
  for (; sample.depth > 0 && sample.frames->type != Frame::Type::kJava; sample.depth--)
    sample.frames++;
  for (const Watch& watch : self->watches_) {
    if (watch.tid != tid || sample.depth == 0) continue;
    const auto holds = [&](int i) {
      const uintptr_t at = watch.at[i];
      return at == 0 || peek<uint32_t>(at) == watch.value[i];
    };
    sample.context = watch.lock;
    if (scope.guarded([&] { return holds(0) && holds(1); })) self->samples_.add(sample);
  }
}

void RunningHolders::settle(bool isLast, const StackTable::Visitor& add) {
  if (watching == nullptr && unassigned_.empty()) return;
  std::map<uintptr_t, std::vector<KeptSample>> byLock;
  samples_.drain([&](const Sample& sample) {
    if (sample.depth == 0 || unassigned_.count(sample.context) == 0) return;
    byLock[sample.context].push_back(
        {std::string(sample.thread), {sample.frames, sample.frames + sample.depth}, sample.count});
  });
  for (const auto& [lock, samples] : byLock) {
    UnassignedWait wait = std::move(unassigned_.extract(lock).mapped());
    int64_t count = 0;
    for (const KeptSample& sample : samples) count += sample.count;
    for (const KeptSample& sample : samples) {
      if (sample.count <= 0) continue;
      const int64_t nanos = sample.count == count ? wait.nanos : wait.nanos / count * sample.count;
      add({sample.thread, sample.frames.data(), static_cast<int>(sample.frames.size()),
           sample.count, nanos, wait.lockClass});
      count -= sample.count;
      wait.nanos -= nanos;
    }
  }
  if (!isLast) return;
  watching = nullptr;
  for (Watch& watch : watches_) watch.tid = 0;
  const Frame unsampled = Frame::marker(marker::kHolderNotSampled);
  for (const auto& [lock, wait] : std::exchange(unassigned_, {}))
    add({{}, &unsampled, 1, wait.looks, wait.nanos, wait.lockClass});
}

}  // namespace fleetflame
