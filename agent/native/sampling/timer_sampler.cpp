#include "sampling/timer_sampler.h"

#include <cerrno>
#include <utility>

#include "base/refusal.h"
#include "hotspot/collections.h"
#include "jvmti_support.h"
#include "requests/thread_contexts.h"
#include "sampling/sampling_signal.h"

namespace fleetflame {
namespace {

constexpr size_t kTableStacks = 8192;
constexpr size_t kTableFrames = size_t{512} << 10U;
// Reading the thread's clock costs two system calls, so only some samples are timed.
constexpr uint32_t kTimeOneSampleIn = 8;
// A longer gap means that the thread had blocked our signal. That CPU is [unsampled].
constexpr int64_t kMaxMergedNanos = 100 * kMillisecond;
// For types that need the threads' names and the JVM's stubs, which come with timers, but no
// signal.
constexpr int64_t kSilentIntervalNanos = 100000000 * kSecond;

std::atomic<TimerSampler*> active{nullptr};

}  // namespace

TimerSampler::TimerSampler(jvmtiEnv* jvmti, const VmStructs& vm, CrashGuard& crashGuard)
    : Sampler(jvmti),
      frameBuffers_(size_t{WalkScope::kMaxWalkers} * FrameBuffer::kCapacity),
      crashGuard_(crashGuard),
      table_(kTableStacks, kTableFrames) {
  if (vm.symbol("AsyncGetCallTrace") == nullptr)
    throw Refusal(Status::kUnsupported, "this JVM has no AsyncGetCallTrace");
  if (isFlagOn(vm, "CheckJNICalls")) {
    throw Refusal(Status::kUnsupported,
                  "with -Xcheck:jni the JVM would print warnings about our signal handlers");
  }
}

void TimerSampler::askForFullDebugInfo(const VmStructs& vm) {
  // Enabling the CompiledMethodLoad event does the same, but posting that event has crashed JVMs.
  const uintptr_t flag = vm.flag("DebugNonSafepoints", true);
  if (flag != 0) *reinterpret_cast<bool*>(flag) = true;
}

void TimerSampler::guardWalks() {
  if (!std::exchange(hasFaultHandlers_, true)) WalkScope::installFaultHandlers(crashGuard_);
}

void TimerSampler::setTimers(bool areWanted, bool areSilent, int64_t intervalNanos) {
  const int64_t interval = areSilent ? kSilentIntervalNanos : intervalNanos;
  const bool isNewInterval = intervalNanos_.exchange(interval) != interval;
  if (std::exchange(isTiming_, areWanted) != areWanted)
    return isTiming_ ? startTimers() : stopTimers();
  if (isTiming_ && isNewInterval && signal_ > 0) timers_.use(signal_, intervalNanos_);
}

void TimerSampler::setThreadAndClassEvents(jvmtiEventMode mode) {
  // AsyncGetCallTrace refuses to work unless ClassLoad is enabled.
  for (const jvmtiEvent event : {JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE,
                                 JVMTI_EVENT_THREAD_END, JVMTI_EVENT_THREAD_START}) {
    jvmti_->SetEventNotificationMode(mode, event, nullptr);
  }
}

void TimerSampler::startTimers() {
  setThreadAndClassEvents(JVMTI_ENABLE);
  prepare();
  WalkScope::keepFaultHandlers();
  active = this;
  if (signal_ > 0 && isHandledBy(signal_, onSignal)) timers_.use(signal_, intervalNanos_);
  keepSignal();
  timers_.scan(true);
  keepUp();
}

void TimerSampler::stopTimers() {
  // The handler stays: a late signal with no handler would kill the process.
  timers_.use(0, intervalNanos_);
  setThreadAndClassEvents(JVMTI_DISABLE);
}

void TimerSampler::keepSignal() {
  if (signal_ < 0 || (signal_ > 0 && isHandledBy(signal_, onSignal))) return;
  // Whoever has taken our signal may keep it.
  signal_ = claimFreeSignal(onSignal);
  timers_.use(signal_, intervalNanos_);
  if (signal_ == 0) signal_ = -1;
}

void TimerSampler::onSignal(int /*signal*/, siginfo_t* info, void* context) {
  TimerSampler& self = *active;
  const int savedErrno = errno;
  TimedThread* thread = info->si_code == SI_TIMER
                            ? self.timers_.fromCookie(info->si_value.sival_ptr, currentTid())
                            : nullptr;
  if (thread != nullptr) {
    const bool isTimed = ++self.signals_ % kTimeOneSampleIn == 0;
    const int64_t start = isTimed ? clockNanos(CLOCK_THREAD_CPUTIME_ID) : 0;
    // The kernel looks at timers once a tick, and says how many expiries it has merged.
    const int64_t merged =
        std::min<int64_t>(info->si_overrun, kMaxMergedNanos / self.intervalNanos_);
    self.takeSample(*thread, 1 + merged, static_cast<ucontext_t*>(context));
    if (isTimed)
      self.handlerNanos_ += (clockNanos(CLOCK_THREAD_CPUTIME_ID) - start) * kTimeOneSampleIn;
  }
  errno = savedErrno;
}

void TimerSampler::takeSample(TimedThread& thread, int64_t count, ucontext_t* context) {
  char kernelName[24] = {};
  const Frame unsafe = Frame::marker(marker::kFailedUnsafe);
  Sample sample{thread.name(), &unsafe, 1, count, count * intervalNanos_};
  sample.context = contextOfThread(thread.tid);
  if (sample.thread.empty()) sample.thread = kernelThreadName(kernelName);
  thread.sampled.store(true, std::memory_order_relaxed);

  WalkScope scope(thread.tid);
  bool isWhole = false;
  if (scope.entered() && sigismember(&context->uc_sigmask, SIGSEGV) == 0 &&
      sigismember(&context->uc_sigmask, SIGBUS) == 0) {
    FrameBuffer frames(&frameBuffers_[static_cast<size_t>(scope.index()) * FrameBuffer::kCapacity]);
    isWhole = walk(thread, context, scope, frames, sample);
  }
  if (!recordsCpu_) return;
  if (!isWhole) failedSamples_ += count;
  table_.add(sample);
}

int64_t TimerSampler::collect(const StackTable::Visitor& add) {
  WalkScope::keepFaultHandlers();
  collections_++;
  if (isTiming_) {
    keepSignal();
    timers_.scan(collections_ % 30 == 0);
    keepUp();
  }
  const double fill = table_.drain(add);
  // A JVM starts threads and loads libraries mostly in its first second.
  if (collections_ <= 10) return 100 * kMillisecond;
  if (fill > 0.1) pauseNanos_ = std::max(pauseNanos_ / 2, 50 * kMillisecond);
  if (fill < 0.025) pauseNanos_ = std::min(pauseNanos_ * 2, kLongestPauseNanos);
  return pauseNanos_;
}

SamplerCounts TimerSampler::endWindow() {
  return {failedSamples_.exchange(0), timers_.untimedThreads(), handlerNanos_.exchange(0)};
}

std::string TimerSampler::problem() const {
  const std::string why = isTiming_ ? timers_.whyUntimed() : "";
  return why.empty() ? "" : "some threads have no timer, so their CPU is [unsampled]: " + why;
}

void TimerSampler::prepareLoadedClasses() {
  const LocalFrame locals(jni_);
  jint count = 0;
  JvmtiBuffer<jclass> classes(jvmti_);
  if (jvmti_->GetLoadedClasses(&count, classes.out()) != JVMTI_ERROR_NONE) return;
  for (jint i = 0; i < count; i++) onClassPrepare(classes.get()[i]);
}

void TimerSampler::onThreadEnd() {
  timers_.remove(currentTid());
}

}  // namespace fleetflame
