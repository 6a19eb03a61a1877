#include "sampling/async_sampler.h"

#include <algorithm>
#include <utility>

#include "base/refusal.h"
#include "hotspot/method.h"
#include "hotspot/this_jvm.h"
#include "jvmti_support.h"
#include "locks/running_holders.h"

namespace fleetflame {
namespace {

// The JVM never frees a method id. Stacks with methods that have none go to our own walker.
constexpr int64_t kMaxMethodIds = 200000;
// Among thousands of threads, their names are read less often, to use at most 0.25% of a core.
constexpr int64_t kNamingPausePerCpu = 400;

[[noreturn]] void unsupported(const std::string& why) {
  throw Refusal(Status::kUnsupported, why);
}

Layout checkedLayout(jvmtiEnv* jvmti, JNIEnv* jni, const VmStructs& vm) {
  const int version = javaVersionOf(jvmti);
  if (version < 8 || version > kNewestKnownJava) unsupported(whyLayoutIsUnknown(version));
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
    : TimerSampler(jvmti, vm, crashGuard),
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
                        : std::vector<const JavaWalker*>{&vmWalker_}) {}

void AsyncSampler::configure(JNIEnv* jni, const Settings& settings) {
  jni_ = jni;
  // Every type's frames are named under their protection.
  if (settings.types.any()) guardWalks();
  if ((settings.types[kWall] || settings.types[kLock]) && outsideWalker_ == nullptr)
    outsideWalker_ = new OutsideWalker(jvmti_, jni, layout_, threads_, vmWalker_, walker_.cache());
  if (settings.types[kWall] && wall_ == nullptr) wall_ = new WallSampler(*outsideWalker_, timers_);
  recordsCpu_ = settings.types[kCpu];
  recordsWall_ = settings.types[kWall];
  const bool needsSignals = recordsCpu_ || recordsWall_;
  const bool needsWalker = std::any_of(kAllTypes.begin(), kAllTypes.end(), [&](Type type) {
    return settings.types[type] && kProfileTypes[type].stacks == Stacks::kFromOwnWalker;
  });
  setTimers(needsSignals || needsWalker, !needsSignals, settings.intervals[kCpu]);
}

void AsyncSampler::prepare() {
  if (!std::exchange(hasStubs_, true)) {
    jvmti_->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_DYNAMIC_CODE_GENERATED, nullptr);
    jvmti_->GenerateEvents(JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
  }
  // After a pause, most of the classes have their ids already and must not count twice.
  const int64_t idsBefore = methodIds_ > kMaxMethodIds ? methodIds_.load() : methodIds_.exchange(0);
  prepareLoadedClasses();
  methodIds_ = std::max(methodIds_.load(), idsBefore);
  refreshLibraries();
  nextNaming_ = 0;
}

void AsyncSampler::keepUp() {
  refreshLibraries();
  if (clockNanos(CLOCK_MONOTONIC) >= nextNaming_) nameThreads();
}

bool AsyncSampler::walk(TimedThread& thread, ucontext_t* context, WalkScope& scope,
                        FrameBuffer& frames, Sample& sample) {
  const bool isWhole = walker_.walk(context, scope, thread.memory, frames);
  sample.frames = frames.data();
  sample.depth = frames.depth();
  RunningHolders::offer(thread.tid, scope, sample);
  if (WallSampler* wall = wall_) {
    wall->payDebt(thread, arch::readRegisters(*context, layout_.javaVersion).frame.pc, scope,
                  sample, isWhole);
  }
  return isWhole;
}

void AsyncSampler::refreshLibraries() {
  if (libraries_.refresh()) nativeWalker_.forgetRules();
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
                std::clamp(costNanos * kNamingPausePerCpu, kSecond / 4, 10 * kSecond);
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

void AsyncSampler::onStub(const char* name, uintptr_t start, uintptr_t bytes) {
  continuations_.onStub(name, start);
  stubs_.add(name, start, bytes);
}

}  // namespace fleetflame
