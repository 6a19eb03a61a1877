#include "sampling/virtual_waits.h"

#include <algorithm>

#include "base/clock.h"
#include "hotspot/this_jvm.h"
#include "requests/thread_contexts.h"
#include "walk/jvmti_stack.h"

namespace fleetflame {
namespace {

using State = VirtualThreads::State;

// Rounds use at most 0.5% of a core. What they leave is saved, so that a burst is seen in full.
constexpr int64_t kElapsedPerCpu = 200;
constexpr int64_t kMaxCreditNanos = 100 * kMillisecond;
constexpr int64_t kRoundsToSpendCredit = 64;
constexpr int kLeastSlots = 8;
constexpr int kFirstSlots = 1024;
constexpr int kMostSlots = 16384;

}  // namespace

VirtualWaits::VirtualWaits(jvmtiEnv* jvmti, JNIEnv* jni, OutsideWalker* walker)
    : jvmti_(jvmti),
      jni_(jni),
      walker_(walker),
      ownThreads_(walker != nullptr
                      ? nullptr
                      : std::make_unique<VirtualThreads>(jvmti, jni, javaVersionOf(jvmti))),
      threads_(walker != nullptr ? walker->virtualThreads() : *ownThreads_),
      classifier_(walker != nullptr ? std::make_unique<WaitClassifier>(walker->layout()) : nullptr),
      ownTid_(currentTid()),
      slice_{0, kFirstSlots},
      creditNanos_(kMaxCreditNanos) {}

void VirtualWaits::start() {
  now_ = clockNanos(CLOCK_MONOTONIC);
}

bool VirtualWaits::round(int64_t intervalNanos, const Outputs& outputs) {
  if (!(walker_ != nullptr ? walker_->seesVirtualThreads() : threads_.areInUse())) return false;
  const int64_t now = clockNanos(CLOCK_MONOTONIC);
  if (frames_.empty()) {
    frames_.resize(FrameBuffer::kCapacity);
    now_ = std::max(now_, now - intervalNanos);
  }
  const int64_t nanos = now - now_;
  const int64_t allowanceNanos = nanos / kElapsedPerCpu;
  if (creditNanos_ + allowanceNanos < 0) return true;  // A later round stands for this one too.
  now_ = now;
  slice_.round++;
  const int64_t cpuBefore = clockNanos(CLOCK_THREAD_CPUTIME_ID);
  const bool wasCut = threads_.forEach(slice_, [&](jobject thread, int64_t share) {
    if (!look(thread, nanos * share, outputs)) look(thread, nanos * share, outputs);
  });
  fitBudget(clockNanos(CLOCK_THREAD_CPUTIME_ID) - cpuBefore, allowanceNanos, wasCut);
  return true;
}

void VirtualWaits::fitBudget(int64_t costNanos, int64_t allowanceNanos, bool wasCut) {
  creditNanos_ = std::min(creditNanos_ + allowanceNanos - costNanos, kMaxCreditNanos);
  const int64_t affordable = allowanceNanos + creditNanos_ / kRoundsToSpendCredit;
  if (costNanos > affordable) {
    slice_.maxSlots = std::max(slice_.maxSlots / 2, kLeastSlots);
  } else if (2 * costNanos < affordable && (wasCut || slice_.maxSlots < kFirstSlots)) {
    slice_.maxSlots = std::min(slice_.maxSlots * 2, kMostSlots);
  }
}

bool VirtualWaits::look(jobject thread, int64_t nanos, const Outputs& outputs) {
  const State state = threads_.stateOf(thread);
  if (state == State::kOther) return true;
  LockSampler* locks = outputs.locks;
  const int64_t id = threads_.idOf(thread);
  const bool hasOpenWait = locks != nullptr && locks->openWaits().isLong(id, now_);
  if (state == State::kMounted) {  // Its wall is counted with its carrier.
    if (hasOpenWait)
      walker_ != nullptr ? lookAtPinned(thread, outputs) : askPinned(thread, outputs);
    return true;
  }
  const char* lock =
      locks != nullptr && state == State::kParked ? locks->lockAwaitedBy(jni_, thread) : nullptr;
  if (!outputs.addWall && lock == nullptr && !hasOpenWait) return true;

  const uint64_t context = contextOfUnmounted(id);
  FrameBuffer frames(frames_.data());
  const bool isWhole =
      walker_ != nullptr ? walker_->walkUnmounted(thread, frames) : walkWithJvmti(thread, frames);
  if (threads_.stateOf(thread) != state || contextOfUnmounted(id) != context) return false;
  if (!isWhole) {
    frames.push(
        Frame::marker(frames.depth() > 0 ? marker::kFailedCutShort : marker::kFailedInJava));
  } else if (frames.depth() == 0) {
    frames.push(Frame::marker(marker::kNotStarted));
  }
  const std::string pool = poolOf(thread);
  Sample sample{pool, frames.data(), frames.depth(), 1, nanos};
  sample.context = context;
  if (hasOpenWait) addOpenWait(thread, sample, outputs);
  if (lock != nullptr) {
    Sample locked = sample;
    locked.className = lock;
    outputs.addLock(locked);
  }
  if (!outputs.addWall) return true;

  ThreadState waitsFor = state == State::kRunnable ? ThreadState::kRunnable : ThreadState::kLock;
  if (WalkScope scope(ownTid_); state == State::kParked && scope.entered())
    waitsFor = classifier_->stateOf(frames, scope, context != 0);
  if (!frames.truncated()) frames.push(Frame::marker(marker::kVirtualThread));
  sample.depth = frames.depth();
  sample.label = labelOf(waitsFor);
  if (!isWhole) failedWallSamples_++;
  outputs.addWall(sample);
  return true;
}

void VirtualWaits::lookAtPinned(jobject thread, const Outputs& outputs) {
  jobject carrier = threads_.carrierOf(thread);
  const uintptr_t address = carrier == nullptr ? 0 : walker_->threads().addressOf(jni_, carrier);
  FrameBuffer frames(frames_.data());
  JavaThread state;
  int tid = 0;
  WalkScope scope(ownTid_);
  const bool isOutsideJava = address != 0 && scope.entered() && scope.guarded([&] {
    state = walker_->threads().at(address);
    tid = walker_->threads().tidOf(address);
    return state.anchor.sp != 0 && !state.deoptimizing;
  });
  // If it moves meanwhile its wait has ended, and nothing is left to count here.
  if (!isOutsideJava || !walker_->walk(address, state, scope, frames)) return;
  const std::string pool = poolOf(thread);
  Sample sample{pool, frames.data(), frames.depth()};
  if (frames.root().is(marker::kVirtualThread)) sample.depth--;
  sample.context = contextOfThread(tid);
  addOpenWait(thread, sample, outputs);
}

void VirtualWaits::askPinned(jobject thread, const Outputs& outputs) {
  FrameBuffer frames(frames_.data());
  if (walkWithJvmti(thread, frames))
    addOpenWait(thread, {poolOf(thread), frames.data(), frames.depth()}, outputs);
}

bool VirtualWaits::walkWithJvmti(jobject thread, FrameBuffer& out) const {
  JvmtiStack stack;
  if (stack.take(jvmti_, thread) != JVMTI_ERROR_NONE) return false;
  for (int i = 0; i < stack.frames().depth(); i++) out.push(stack.frames().data()[i]);
  return true;
}

std::string VirtualWaits::problem() const {
  if (walker_ != nullptr) return walker_->problem();
  const std::string& why = threads_.problem();
  return why.empty() ? "" : "lock misses waits of virtual threads: " + why;
}

// The time is exact, so it stands for no other thread's.
void VirtualWaits::addOpenWait(jobject thread, Sample sample, const Outputs& outputs) {
  std::string lockName;
  sample.weight = outputs.locks->openWaits().take(threads_.idOf(thread), now_, lockName);
  sample.count = 1;
  sample.className = lockName;
  if (sample.weight > 0) outputs.addLock(sample);
}

// Threads that are numbered one for each request would otherwise fill the window.
std::string VirtualWaits::poolOf(jobject thread) const {
  std::string name = threads_.nameOf(thread);
  const size_t number = name.find_last_not_of("0123456789") + 1;
  const bool isCounter = number > 0 && number < name.size() && name[number - 1] == '-';
  return isCounter ? name.replace(number, std::string::npos, "N") : name;
}

}  // namespace fleetflame
