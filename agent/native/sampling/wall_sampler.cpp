#include "sampling/wall_sampler.h"

#include <utility>

#include "base/clock.h"
#include "requests/thread_contexts.h"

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
// A worker that is back at the frame where it idled is all but certain to idle again.
constexpr int64_t kIdleUncheckedNanos = 500 * kMillisecond;
constexpr int64_t kIdlePerCheck = 4;
constexpr int64_t kLongestDebtNanos = 5 * kSecond;
// Reading a thread's time in the run queue costs as much as the rest of a round.
constexpr int64_t kRunQueueFreshNanos = 500 * kMillisecond;
constexpr int64_t kBetweenRunQueueReadsNanos = 200 * kMillisecond;
constexpr ThreadState kStatesOfDebts[] = {ThreadState::kRunning, ThreadState::kRunnable};
constexpr size_t kLookAhead = 8;

}  // namespace

WallSampler::WallSampler(OutsideWalker& walker, ThreadTimers& timers)
    : threads_(walker.threads()),
      walker_(walker),
      timers_(timers),
      ownTid_(currentTid()),
      anchorOffset_(walker.layout().thread.anchor),
      classifier_(walker.layout()),
      paid_(kWallTableStacks, kWallTableFrames),
      frames_(FrameBuffer::kCapacity) {}

void WallSampler::start() {
  now_ = clockNanos(CLOCK_MONOTONIC);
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
  for (size_t i = 0; i < std::min(kLookAhead, watches_.size()); i++) prefetch(i);
  for (size_t i = 0; i < watches_.size(); i++) {
    if (i + kLookAhead < watches_.size()) prefetch(i + kLookAhead);
    look(timers_.at(i), watches_[i], scope, now_ - before, add);
  }
  if (now_ - drainedAt_ >= kDrainEveryNanos) {
    drainedAt_ = now_;
    paid_.drain(add);
  }
  usualCostNanos_ += (clockNanos(CLOCK_THREAD_CPUTIME_ID) - cpuBefore - usualCostNanos_) / 32;
  return std::max(intervalNanos, usualCostNanos_ * kPausePerCpu);
}

// Nothing is still in the processor's caches from the last round, and most of a round is waiting
// for it.
void WallSampler::prefetch(size_t place) const {
  const TimedThread& thread = timers_.at(place);
  __builtin_prefetch(&thread.nameVersion);
  __builtin_prefetch(&watches_[place]);
  __builtin_prefetch(&watches_[place].nextCheck);
  __builtin_prefetch(reinterpret_cast<const void*>(thread.javaThread + anchorOffset_));
}

void WallSampler::look(TimedThread& thread, Watch& watch, WalkScope& scope, int64_t nanos,
                       const Add& add) {
  const int tid = thread.tid;
  if (tid != watch.tid) {
    leaveStack(watch, add);
    for (WallDebt& debt : thread.debts) writeOff(debt, watch, add);
    watch = {};
    thread.debtorTid = watch.tid = tid;
  }
  const uintptr_t address = thread.javaThread;
  if (tid == 0 || tid == ownTid_ || address == 0) return;
  const uint32_t nameVersion = thread.nameVersion;
  const uint64_t context = contextOfThread(tid);
  if (watch.stack != nullptr && nameVersion == watch.nameVersion && context == watch.context &&
      isAt(address, watch.anchor, scope) && stays(watch, nanos)) {
    return;
  }
  leaveStack(watch, add);
  watch.context = context;
  for (WallDebt& debt : thread.debts) {
    if (debt.context != 0 && debt.context != context) writeOff(debt, watch, add);
  }
  JavaThread state;
  const bool hasJavaFrames = scope.guarded([&] {
    state = threads_.at(address);
    return state.anchor.sp != 0 || state.inJava;
  });
  if (!hasJavaFrames) return;
  const bool isOutsideJava = state.anchor.sp != 0;
  // The address of a thread that has ended may be another's by now.
  if (!scope.guarded([&] { return threads_.tidOf(address) == tid; })) return;
  if (!timers_.copyName(thread, tid, watch.name)) return;
  watch.nameVersion = nameVersion;

  FrameBuffer frames(frames_.data());
  if (!isOutsideJava || !walk(address, state, scope, watch, frames))
    return owe(thread.debts[isOutsideJava ? 1 : 0], watch, nanos);
  watch.state = scope.guarded([&] { return threads_.awaitsMonitor(address); })
                    ? ThreadState::kLock
                    : stateOutsideJava(state, frames, watch, scope);
  watch.stack = stacks_.keep(frames);
  if (watch.stack == nullptr) {
    return add(
        {watch.name, frames.data(), frames.depth(), 1, nanos, {}, labelOf(watch.state), context});
  }
  watch.anchor = state.anchor;
  watch.count = 1;
  watch.nanos = nanos;
  watch.uncheckedNanos = 0;
  watch.stillSince = now_;
  watch.nextCheck = now_ + (watch.state == ThreadState::kIdle ? kIdleUncheckedNanos : 0);
}

bool WallSampler::stays(Watch& watch, int64_t& nanos) const {
  // If it has not run since, that was not running; if it has, it may be elsewhere.
  if (watch.state == ThreadState::kRunning) return false;
  if (now_ < watch.nextCheck) {
    watch.uncheckedNanos += nanos;
  } else if (clockNanos(threadCpuClock(watch.tid)) == watch.cpuNanos) {
    watch.uncheckedNanos = 0;
    const int64_t still = now_ - watch.stillSince;
    if (watch.state == ThreadState::kIdle) {
      watch.nextCheck =
          now_ + std::clamp(still / kIdlePerCheck, kIdleUncheckedNanos, kLongestUncheckedNanos);
    } else if (watches_.size() > kFewThreads) {
      watch.nextCheck = now_ + std::min(still / kStillPerCheck, kLongestUncheckedNanos);
    }
  } else {
    // It moved at some time since the last check: on average, halfway.
    const int64_t afterMoving = std::min(watch.uncheckedNanos / 2, watch.nanos);
    watch.nanos -= afterMoving;
    nanos += afterMoving;
    return false;
  }
  watch.count++;
  watch.nanos += nanos;
  return true;
}

// Returns false if the thread went back into Java code meanwhile.
bool WallSampler::walk(uintptr_t address, const JavaThread& state, WalkScope& scope, Watch& watch,
                       FrameBuffer& out) const {
  watch.cpuNanos = clockNanos(threadCpuClock(watch.tid));
  if (watch.cpuNanos < 0 || state.deoptimizing) return false;
  watch.isWhole = walker_.walk(address, state, scope, out);
  if (!watch.isWhole) {
    if (clockNanos(threadCpuClock(watch.tid)) != watch.cpuNanos) return false;
    out.push(Frame::marker(out.depth() > 0 ? marker::kFailedCutShort : marker::kFailedInJava));
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  return contextOfThread(watch.tid) == watch.context && isAt(address, state.anchor, scope);
}

bool WallSampler::isAt(uintptr_t address, const MachineFrame& anchor, WalkScope& scope) const {
  return scope.guarded([&] {
    const MachineFrame now = threads_.readAnchor(address + anchorOffset_);
    return now.sp == anchor.sp && now.pc == anchor.pc && now.fp == anchor.fp;
  });
}

ThreadState WallSampler::stateOutsideJava(const JavaThread& state, const FrameBuffer& frames,
                                          Watch& watch, WalkScope& scope) {
  const Frame& top = frames.data()[0];
  // Only a native method, which has no bytecode, can be a call that waits.
  const MethodRole leaf = top.bci < 0 ? classifier_.roleOfFrame(top, scope) : MethodRole::kOwn;
  const auto isOnProcessor = [&] {
    return clockNanos(threadCpuClock(watch.tid)) != watch.cpuNanos;
  };
  bool waits = false;
  if (leaf == MethodRole::kIoCall) {
    waits = state.inNative && !isOnProcessor();
  } else if (isWaitingCall(leaf)) {
    waits = true;
  } else if (state.isBlocked) {
    return ThreadState::kRunnable;  // The JVM holds it, as for a collection.
  } else if (state.inNative && !isOnProcessor() && !wantsProcessor(watch.tid)) {
    const ThreadState byStack = classifier_.stateOf(frames, scope, watch.context != 0);
    return byStack == ThreadState::kIdle ? byStack : ThreadState::kIo;
  }
  return waits ? classifier_.stateOf(frames, scope, watch.context != 0) : runningOrRunnable(watch);
}

ThreadState WallSampler::runningOrRunnable(Watch& watch) {
  if (watch.runQueue.isOlderThan(kRunQueueFreshNanos, now_) &&
      now_ - runQueueReadAt_ >= kBetweenRunQueueReadsNanos) {
    runQueueReadAt_ = now_;
    lastRunQueueShare_ = watch.runQueue.read(watch.tid, now_);
  }
  // Among many busy threads, most go by what another was last found to wait.
  watch.runnableRounds += watch.runQueue.isOlderThan(2 * kRunQueueFreshNanos, now_)
                              ? lastRunQueueShare_
                              : watch.runQueue.share();
  if (watch.runnableRounds < 0.5) return ThreadState::kRunning;
  watch.runnableRounds--;
  return ThreadState::kRunnable;
}

// A short request may well end before the thread's next CPU sample. One round's time then goes to
// that sample's stack and request alike, which is as fair a draw as the round was. Time that is
// seen to pile up in one request stays with it.
void WallSampler::owe(WallDebt& debt, Watch& watch, int64_t nanos) {
  const bool isOwed = !debt.isEmpty();
  debt.context = isOwed && watch.owedIn == watch.context ? watch.context : 0;
  watch.owedIn = watch.context;
  if (!isOwed) watch.owedSince = now_;
  WallDebt::Part& part = debt.parts[runningOrRunnable(watch) == kStatesOfDebts[0] ? 0 : 1];
  part.count++;
  part.nanos += nanos;
}

void WallSampler::addHeld(Watch& watch, const Add& add) {
  const int64_t count = std::exchange(watch.count, 0);
  const int64_t nanos = std::exchange(watch.nanos, 0);
  if (count == 0) return;
  if (!watch.isWhole) failedSamples_ += count;
  const std::vector<Frame>& frames = watch.stack->frames;
  Sample sample{watch.name, frames.data(), static_cast<int>(frames.size()), count, nanos};
  sample.label = labelOf(watch.state);
  sample.context = watch.context;
  add(sample);
}

void WallSampler::leaveStack(Watch& watch, const Add& add) {
  addHeld(watch, add);
  stacks_.release(std::exchange(watch.stack, nullptr));
}

void WallSampler::payDebt(TimedThread& thread, uintptr_t pc, WalkScope& scope, Sample sample,
                          bool isWhole) {
  if (thread.debtorTid != thread.tid || (thread.debts[0].isEmpty() && thread.debts[1].isEmpty()))
    return;
  // Time seen in Java code is paid only there, or native calls would be counted twice.
  const bool isOutsideJava = scope.guarded([&] { return threads_.current(pc).anchor.sp != 0; });
  // The other samples have no native frames either.
  for (; sample.depth > 0 && sample.frames->type != Frame::Type::kJava; sample.depth--)
    sample.frames++;
  WallDebt& debt = thread.debts[isOutsideJava ? 1 : 0];
  const uint64_t owedIn = debt.context;
  if (sample.depth == 0 || (owedIn != 0 && owedIn != sample.context)) return;
  for (size_t i = 0; i < std::size(debt.parts); i++) {
    sample.weight = debt.parts[i].nanos.exchange(0);
    if (sample.weight == 0) continue;
    sample.count = debt.parts[i].count.exchange(0);
    sample.label = labelOf(kStatesOfDebts[i]);
    if (!isWhole) failedSamples_ += sample.count;
    paid_.add(sample);
  }
}

void WallSampler::writeOff(WallDebt& debt, const Watch& watch, const Add& add) {
  const Frame unsampled = Frame::marker(marker::kUnsampled);
  Sample sample{watch.name, &unsampled, 1};
  sample.context = debt.context;
  for (size_t i = 0; i < std::size(debt.parts); i++) {
    sample.weight = debt.parts[i].nanos.exchange(0);
    if (sample.weight == 0) continue;
    sample.count = debt.parts[i].count.exchange(0);
    sample.label = labelOf(kStatesOfDebts[i]);
    add(sample);
  }
  debt.context = 0;
}

int64_t WallSampler::endWindow(bool isLast, const Add& add) {
  for (size_t i = 0; i < watches_.size(); i++) {
    Watch& watch = watches_[i];
    isLast ? leaveStack(watch, add) : addHeld(watch, add);
    if (!isLast && now_ - watch.owedSince <= kLongestDebtNanos) continue;
    for (WallDebt& debt : timers_.at(i).debts) writeOff(debt, watch, add);
  }
  paid_.drain(add);
  return failedSamples_.exchange(0);
}

}  // namespace fleetflame
