#include "sampling/async_sampler.h"

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/refusal.h"
#include "hotspot/method.h"
#include "jvmti_support.h"
#include "locks/running_holders.h"
#include "requests/thread_contexts.h"
#include "sampling/sampling_signal.h"

namespace fleetflame {
namespace {

constexpr size_t kTableStacks = 8192;
constexpr size_t kTableFrames = size_t{512} << 10U;
// The JVM never frees a method id. Stacks with methods that have none go to our own walker.
constexpr int64_t kMaxMethodIds = 200000;
// Reading the thread's clock costs two system calls, so only some samples are timed.
constexpr uint32_t kTimeOneSampleIn = 8;
// A longer gap means that the thread had blocked our signal. That CPU is [unsampled].
constexpr int64_t kMaxMergedNanos = 100 * kMillisecond;
// For types that need the threads' names and the JVM's stubs, which come with timers, but no
// signal.
constexpr int64_t kSilentIntervalNanos = 100000000 * kSecond;
// Among thousands of threads, their names are read less often, to use at most 0.25% of a core.
constexpr int64_t kNamingPausePerCpu = 400;
constexpr int kNewestKnownJava = 25;

std::atomic<AsyncSampler*> active{nullptr};

int javaVersion(jvmtiEnv* jvmti) {
  const std::string version = vmProperty(jvmti, "java.vm.specification.version");
  return static_cast<int>(
      strtol(version.c_str() + (startsWith(version, "1.") ? 2 : 0), nullptr, 10));
}

[[noreturn]] void unsupported(const std::string& why) {
  throw Refusal(Status::kUnsupported, why);
}

Layout checkedLayout(jvmtiEnv* jvmti, JNIEnv* jni, const VmStructs& vm) {
  if (vm.symbol("AsyncGetCallTrace") == nullptr) unsupported("this JVM has no AsyncGetCallTrace");
  const int version = javaVersion(jvmti);
  if (version < 8 || version > kNewestKnownJava) {
    unsupported("this agent knows the insides of Java 8 to 25, not " + std::to_string(version));
  }
  const uintptr_t checksJni = vm.flag("CheckJNICalls");
  if (checksJni != 0 && peek<bool>(checksJni)) {
    unsupported("with -Xcheck:jni the JVM would print warnings about our signal handlers");
  }
  Layout layout(vm, version);
  const auto id = reinterpret_cast<uintptr_t>(
      jni->GetMethodID(jni->FindClass("java/lang/Thread"), "run", "()V"));
  if (clearException(jni) || Method::ofId(layout, id).id() != id) {
    unsupported("this JVM keeps its methods in an unknown way");
  }
  layout.methodSignature = Method::ofId(layout, id).signature();
  return layout;
}

jthread callingThread(jvmtiEnv* jvmti) {
  jthread thread = nullptr;
  if (jvmti->GetCurrentThread(&thread) != JVMTI_ERROR_NONE) unsupported("the JVM is not running");
  return thread;
}

}  // namespace

AsyncSampler::AsyncSampler(jvmtiEnv* jvmti, JNIEnv* jni, const VmStructs& vm,
                           const Options& options, CrashGuard& crashGuard)
    : jvmti_(jvmti),
      crashGuard_(crashGuard),
      layout_(checkedLayout(jvmti, jni, vm)),
      threads_(layout_, jni, callingThread(jvmti)),
      methods_(layout_),
      // JDK 8 searches all of a loader's method ids to make one, which makes loading quadratic.
      usesAgct_(options.useAgct && layout_.javaVersion > 8),
      nativeWalker_(layout_, libraries_),
      agctWalker_(layout_, continuations_, vm.symbol("AsyncGetCallTrace")),
      vmWalker_(layout_, threads_, continuations_),
      walker_(layout_, threads_, nativeWalker_,
              usesAgct_ ? std::vector<const JavaWalker*>{&agctWalker_, &vmWalker_}
                        : std::vector<const JavaWalker*>{&vmWalker_}),
      frameBuffers_(size_t{WalkScope::kMaxWalkers} * FrameBuffer::kCapacity),
      table_(kTableStacks, kTableFrames) {}

void AsyncSampler::askForFullDebugInfo(const VmStructs& vm) {
  // Enabling the CompiledMethodLoad event does the same, but posting that event has crashed JVMs.
  const uintptr_t flag = vm.flag("DebugNonSafepoints", true);
  if (flag != 0) *reinterpret_cast<bool*>(flag) = true;
}

void AsyncSampler::configure(JNIEnv* jni, const Settings& settings) {
  jni_ = jni;
  // Every type's frames are named under their protection.
  if (settings.types.any() && !std::exchange(hasFaultHandlers_, true))
    WalkScope::installFaultHandlers(crashGuard_);
  if ((settings.types[kWall] || settings.types[kLock]) && outsideWalker_ == nullptr)
    outsideWalker_ = new OutsideWalker(jvmti_, jni, layout_, threads_, vmWalker_, walker_.cache());
  if (settings.types[kWall] && wall_ == nullptr) wall_ = new WallSampler(*outsideWalker_, timers_);
  recordsCpu_ = settings.types[kCpu];
  recordsWall_ = settings.types[kWall];
  const bool needsSignals = settings.types[kCpu] || settings.types[kWall];
  const int64_t interval = needsSignals ? settings.intervals[kCpu] : kSilentIntervalNanos;
  const bool isNewInterval = intervalNanos_.exchange(interval) != interval;
  const bool wasTiming = std::exchange(
      isTiming_, needsSignals || settings.types[kLiveNative] || settings.types[kExceptions]);
  if (isTiming_ != wasTiming) return isTiming_ ? startTimers() : stopTimers();
  if (isTiming_ && isNewInterval && signal_ > 0) timers_.use(signal_, intervalNanos_);
}

void AsyncSampler::setThreadAndClassEvents(jvmtiEventMode mode) {
  // AsyncGetCallTrace refuses to work unless ClassLoad is enabled.
  for (const jvmtiEvent event : {JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE,
                                 JVMTI_EVENT_THREAD_END, JVMTI_EVENT_THREAD_START}) {
    jvmti_->SetEventNotificationMode(mode, event, nullptr);
  }
}

void AsyncSampler::startTimers() {
  setThreadAndClassEvents(JVMTI_ENABLE);
  if (!std::exchange(hasStubs_, true)) {
    jvmti_->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_DYNAMIC_CODE_GENERATED, nullptr);
    jvmti_->GenerateEvents(JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
  }
  // After a pause, most of the classes have their ids already and must not count twice.
  const int64_t idsBefore = methodIds_ > kMaxMethodIds ? methodIds_.load() : methodIds_.exchange(0);
  prepareLoadedClasses();
  methodIds_ = std::max(methodIds_.load(), idsBefore);
  refreshLibraries();
  WalkScope::keepFaultHandlers();
  active = this;
  if (signal_ > 0 && isHandledBy(signal_, onSignal)) timers_.use(signal_, intervalNanos_);
  keepSignal();
  timers_.scan(true);
  nameThreads();
}

void AsyncSampler::refreshLibraries() {
  if (libraries_.refresh()) nativeWalker_.forgetRules();
}

void AsyncSampler::stopTimers() {
  // The handler stays: a late signal with no handler would kill the process.
  timers_.use(0, intervalNanos_);
  setThreadAndClassEvents(JVMTI_DISABLE);
}

void AsyncSampler::keepSignal() {
  if (signal_ < 0 || (signal_ > 0 && isHandledBy(signal_, onSignal))) return;
  // Whoever has taken our signal may keep it.
  signal_ = claimFreeSignal(onSignal);
  timers_.use(signal_, intervalNanos_);
  if (signal_ == 0) signal_ = -1;
}

void AsyncSampler::onSignal(int /*signal*/, siginfo_t* info, void* context) {
  AsyncSampler& self = *active;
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

void AsyncSampler::takeSample(TimedThread& thread, int64_t count, ucontext_t* context) {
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
    isWhole = walker_.walk(context, scope, thread.memory, frames);
    sample.frames = frames.data();
    sample.depth = frames.depth();
    RunningHolders::offer(thread.tid, scope, sample);
    if (WallSampler* wall = wall_) {
      wall->payDebt(thread, arch::readRegisters(*context, layout_.javaVersion).frame.pc, scope,
                    sample, isWhole);
    }
  }
  if (!recordsCpu_) return;
  if (!isWhole) failedSamples_ += count;
  table_.add(sample);
}

int64_t AsyncSampler::collect(const StackTable::Visitor& add) {
  WalkScope::keepFaultHandlers();
  collections_++;
  if (isTiming_) {
    keepSignal();
    refreshLibraries();
    timers_.scan(collections_ % 30 == 0);
    if (clockNanos(CLOCK_MONOTONIC) >= nextNaming_) nameThreads();
  }
  const double fill = table_.drain(add);
  // A JVM starts threads and loads libraries mostly in its first second.
  if (collections_ <= 10) return 100 * kMillisecond;
  if (fill > 0.1) pauseNanos_ = std::max(pauseNanos_ / 2, 50 * kMillisecond);
  if (fill < 0.025) pauseNanos_ = std::min(pauseNanos_ * 2, kLongestPauseNanos);
  return pauseNanos_;
}

SamplerCounts AsyncSampler::endWindow() {
  return {failedSamples_.exchange(0), timers_.untimedThreads(), handlerNanos_.exchange(0)};
}

std::string AsyncSampler::problem() const {
  const std::string why = isTiming_ ? timers_.whyUntimed() : "";
  return why.empty() ? "" : "some threads have no timer, so their CPU is [unsampled]: " + why;
}

Function AsyncSampler::describe(const Frame& frame) {
  if (frame.type == Frame::Type::kJava) return methods_.describe(frame.id);
  return frame.type == Frame::Type::kStub ? stubs_.describe(frame.id)
                                          : libraries_.describe(frame.id);
}

// Covers threads older than the agent, and those that have been renamed.
void AsyncSampler::nameThreads() {
  const int self = currentTid();
  const int64_t cpuBefore = clockNanos(CLOCK_THREAD_CPUTIME_ID);
  forEachThread(jvmti_, jni_, [&](jthread thread) {
    const uintptr_t address = threads_.addressOf(jni_, thread);
    int tid = 0;
    {
      WalkScope scope(self);
      if (address == 0 || !scope.entered() ||
          !scope.guarded([&] { return (tid = threads_.tidOf(address)) > 0; }))
        return;
    }
    // wall counts the threads that never run, too.
    if (timers_.needsName(tid) || recordsWall_)
      timers_.identify(tid, address, threadName(jvmti_, jni_, thread));
  });
  const int64_t costNanos = clockNanos(CLOCK_THREAD_CPUTIME_ID) - cpuBefore;
  nextNaming_ = clockNanos(CLOCK_MONOTONIC) +
                std::clamp(costNanos * kNamingPausePerCpu, kLongestPauseNanos / 4, 10 * kSecond);
}

void AsyncSampler::prepareLoadedClasses() {
  const LocalFrame locals(jni_);
  jint count = 0;
  JvmtiBuffer<jclass> classes(jvmti_);
  if (jvmti_->GetLoadedClasses(&count, classes.out()) != JVMTI_ERROR_NONE) return;
  for (jint i = 0; i < count; i++) onClassPrepare(classes.get()[i]);
}

// Listing a class's methods makes their ids, which AsyncGetCallTrace needs and cannot make.
void AsyncSampler::onClassPrepare(jclass loaded) {
  continuations_.onClassPrepare(jvmti_, loaded);
  if (!usesAgct_ || methodIds_ > kMaxMethodIds) return;
  jint count = 0;
  JvmtiBuffer<jmethodID> methods(jvmti_);
  if (jvmti_->GetClassMethods(loaded, &count, methods.out()) != JVMTI_ERROR_NONE) return;
  methodIds_ += count;
}

void AsyncSampler::onThreadStart(JNIEnv* jni, jthread thread) {
  timers_.add(currentTid(), threads_.addressOf(jni), threadName(jvmti_, jni, thread));
}

void AsyncSampler::onThreadEnd() {
  timers_.remove(currentTid());
}

void AsyncSampler::onStub(const char* name, uintptr_t start, uintptr_t bytes) {
  continuations_.onStub(name, start);
  stubs_.add(name, start, bytes);
}

}  // namespace fleetflame
