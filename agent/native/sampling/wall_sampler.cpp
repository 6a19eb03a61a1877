#include "sampling/wall_sampler.h"

#include <utility>

#include "base/clock.h"
#include "base/hash.h"

namespace fleetflame {
namespace {

constexpr size_t kWallTableStacks = 4096;
constexpr size_t kWallTableFrames = size_t{128} << 10U;
constexpr int64_t kDrainEveryNanos = 250 * kMillisecond;
// Rounds are spaced out so that they use at most 0.5% of a core.
constexpr int64_t kPausePerCpu = 200;
// Reading another thread's clock is a system call. Among more threads than this, one that has long
// stood still is asked less often, though its last Java frame is still compared in every round.
constexpr size_t kFewThreads = 128;
constexpr int64_t kStillPerCheck = 16;
constexpr int64_t kLongestUncheckedNanos = 4 * kSecond;
constexpr int64_t kLongestDebtNanos = 5 * kSecond;

bool isSame(const MachineFrame& a, const MachineFrame& b) {
  return a.sp == b.sp && a.pc == b.pc && a.fp == b.fp;
}

}  // namespace

WallSampler::WallSampler(const JavaThreads& threads, const VmWalker& walker, FrameCache& cache,
                         ThreadTimers& timers)
    : threads_(threads),
      walker_(walker),
      cache_(cache),
      timers_(timers),
      ownTid_(currentTid()),
      paid_(kWallTableStacks, kWallTableFrames),
      frames_(FrameBuffer::kCapacity) {}

void WallSampler::start() {
  random_ = now_ = clockNanos(CLOCK_MONOTONIC);
}

int64_t WallSampler::round(int64_t intervalNanos, const Add& add) {
  const int64_t cpuBefore = clockNanos(CLOCK_THREAD_CPUTIME_ID);
  const int64_t before = std::exchange(now_, clockNanos(CLOCK_MONOTONIC));
  watches_.resize(timers_.places());
  WalkScope scope(ownTid_);
  if (!scope.entered()) {
    now_ = before;  // The next round stands for this one too.
    return intervalNanos;
  }
  for (size_t i = 0; i < watches_.size(); i++)
    look(timers_.at(i), watches_[i], scope, now_ - before, add);
  if (now_ - drainedAt_ >= kDrainEveryNanos) {
    drainedAt_ = now_;
    paid_.drain(add);
  }
  usualCostNanos_ += (clockNanos(CLOCK_THREAD_CPUTIME_ID) - cpuBefore - usualCostNanos_) / 32;
  // Uneven pauses keep the rounds from falling into step with a periodic task.
  const int64_t pause = std::max(intervalNanos, usualCostNanos_ * kPausePerCpu);
  random_ = mixHash(random_, now_);
  return pause * 3 / 4 + static_cast<int64_t>(random_ % (pause / 2));
}

void WallSampler::look(TimedThread& thread, Watch& watch, WalkScope& scope, int64_t nanos,
                       const Add& add) {
  const int tid = thread.tid;
  if (tid != watch.tid) {
    leaveStack(watch, add);
    writeOffDebts(thread, watch, add);
    thread.debtorTid = watch.tid = tid;
  }
  const uintptr_t address = thread.javaThread;
  JavaThread state;
  if (tid == 0 || tid == ownTid_ || address == 0 || !scope.guarded([&] {
        state = threads_.at(address);
        return true;
      })) {
    return;
  }
  const uint32_t nameVersion = thread.nameVersion;
  if (watch.stack != nullptr && isSame(state.anchor, watch.anchor) &&
      nameVersion == watch.nameVersion) {
    const bool isDue = now_ >= watch.nextCheck;
    if (!isDue || hasNotRun(watch)) {
      watch.uncheckedNanos = isDue ? 0 : watch.uncheckedNanos + nanos;
      watch.count++;
      watch.nanos += nanos;
      return;
    }
    // It moved at some time since the last check: on average, halfway.
    const int64_t afterMoving = std::min(watch.uncheckedNanos / 2, watch.nanos);
    watch.nanos -= afterMoving;
    nanos += afterMoving;
  }
  leaveStack(watch, add);
  const bool isOutsideJava = state.anchor.sp != 0;
  if (!isOutsideJava && !state.inJava) return;  // It has no Java frames.
  // The address of a thread that has ended may be another's by now.
  if (!scope.guarded([&] { return threads_.tidOf(address) == tid; })) return;
  if (!timers_.copyName(thread, tid, watch.name)) return;
  watch.nameVersion = nameVersion;

  FrameBuffer frames(frames_.data());
  if (!isOutsideJava || !walk(address, state, scope, watch, frames)) {
    WallDebt& debt = thread.debts[isOutsideJava ? 1 : 0];
    debt.count++;
    if (debt.nanos.fetch_add(nanos) == 0) watch.owedSince = now_;
    return;
  }
  watch.stack = stacks_.keep(frames);
  if (watch.stack == nullptr) return add({watch.name, frames.data(), frames.depth(), 1, nanos});
  watch.anchor = state.anchor;
  watch.count = 1;
  watch.nanos = nanos;
  watch.uncheckedNanos = 0;
  watch.nextCheck = watch.stillSince = now_;
}

bool WallSampler::hasNotRun(Watch& watch) const {
  if (clockNanos(threadCpuClock(watch.tid)) != watch.cpuNanos) return false;
  if (watches_.size() > kFewThreads) {
    watch.nextCheck =
        now_ + std::min((now_ - watch.stillSince) / kStillPerCheck, kLongestUncheckedNanos);
  }
  return true;
}

// Returns false if the thread went back into Java code meanwhile.
bool WallSampler::walk(uintptr_t address, const JavaThread& state, WalkScope& scope, Watch& watch,
                       FrameBuffer& out) const {
  watch.cpuNanos = clockNanos(threadCpuClock(watch.tid));
  if (watch.cpuNanos < 0 || state.deoptimizing) return false;
  WalkMemory memory{};
  const StackRange stack{state.anchor.sp - 2 * kWord, state.stackBase};
  watch.isWhole =
      walker_.walk({nullptr, {}, state, stack, {}, scope, memory, cache_}, out) && out.depth() > 0;
  if (!watch.isWhole) {
    if (clockNanos(threadCpuClock(watch.tid)) != watch.cpuNanos) return false;
    out.push(Frame::marker(out.depth() > 0 ? marker::kFailedCutShort : marker::kFailedInJava));
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  return scope.guarded([&] { return isSame(threads_.at(address).anchor, state.anchor); });
}

void WallSampler::addHeld(Watch& watch, const Add& add) {
  const int64_t count = std::exchange(watch.count, 0);
  const int64_t nanos = std::exchange(watch.nanos, 0);
  if (count == 0) return;
  if (!watch.isWhole) failedSamples_ += count;
  const std::vector<Frame>& frames = watch.stack->frames;
  add({watch.name, frames.data(), static_cast<int>(frames.size()), count, nanos});
}

void WallSampler::leaveStack(Watch& watch, const Add& add) {
  addHeld(watch, add);
  stacks_.release(std::exchange(watch.stack, nullptr));
}

void WallSampler::payDebt(TimedThread& thread, uintptr_t pc, WalkScope& scope, Sample sample,
                          bool isWhole) {
  if (thread.debtorTid != thread.tid || (thread.debts[0].nanos == 0 && thread.debts[1].nanos == 0))
    return;
  // Time seen in Java code is paid only there, or native calls would be counted twice.
  const bool isOutsideJava = scope.guarded([&] { return threads_.current(pc).anchor.sp != 0; });
  // The other samples have no native frames either.
  for (; sample.depth > 0 && sample.frames->type != Frame::Type::kJava; sample.depth--)
    sample.frames++;
  WallDebt& debt = thread.debts[isOutsideJava ? 1 : 0];
  if (sample.depth == 0 || debt.nanos == 0) return;
  sample.weight = debt.nanos.exchange(0);
  sample.count = debt.count.exchange(0);
  if (!isWhole) failedSamples_ += sample.count;
  paid_.add(sample);
}

void WallSampler::writeOffDebts(TimedThread& thread, const Watch& watch, const Add& add) {
  const Frame unsampled = Frame::marker(marker::kUnsampled);
  for (WallDebt& debt : thread.debts) {
    const int64_t nanos = debt.nanos.exchange(0);
    if (nanos != 0) add({watch.name, &unsampled, 1, debt.count.exchange(0), nanos});
  }
}

int64_t WallSampler::endWindow(bool isLast, const Add& add) {
  for (size_t i = 0; i < watches_.size(); i++) {
    Watch& watch = watches_[i];
    isLast ? leaveStack(watch, add) : addHeld(watch, add);
    if (isLast || now_ - watch.owedSince > kLongestDebtNanos)
      writeOffDebts(timers_.at(i), watch, add);
  }
  paid_.drain(add);
  return failedSamples_.exchange(0);
}

}  // namespace fleetflame
