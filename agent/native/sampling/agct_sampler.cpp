#include "sampling/agct_sampler.h"

#include "hotspot/java_threads.h"
#include "hotspot/this_jvm.h"
#include "symbols/java_names.h"

namespace fleetflame {
namespace {

// Depths with which AsyncGetCallTrace fails.
constexpr jint kNoFrameOutsideJava = -3;
constexpr jint kNoJavaThread = -8;
constexpr jint kDeoptimizing = -9;

}  // namespace

AgctSampler::AgctSampler(jvmtiEnv* jvmti, const VmStructs& vm, CrashGuard& crashGuard)
    : TimerSampler(jvmti, vm, crashGuard),
      asyncGetCallTrace_(reinterpret_cast<AsyncGetCallTrace>(vm.symbol("AsyncGetCallTrace"))) {
  addNamingCapabilities(jvmti);
}

void AgctSampler::configure(JNIEnv* jni, const Settings& settings) {
  jni_ = jni;
  recordsCpu_ = settings.types[kCpu];
  if (recordsCpu_) guardWalks();
  setTimers(recordsCpu_, false, settings.intervals[kCpu]);
}

// Here a TimedThread's `javaThread` is its JNIEnv.
void AgctSampler::onThreadStart(JNIEnv* jni, jthread thread) {
  timers_.add(currentTid(), reinterpret_cast<uintptr_t>(jni), threadName(jvmti_, jni, thread));
}

// Listing a class's methods makes their ids. These JDKs free them with the class.
void AgctSampler::onClassPrepare(jclass loaded) {
  jint count = 0;
  JvmtiBuffer<jmethodID> methods(jvmti_);
  jvmti_->GetClassMethods(loaded, &count, methods.out());
}

bool AgctSampler::walk(TimedThread& thread, ucontext_t* context, WalkScope& /*scope*/,
                       FrameBuffer& frames, Sample& sample) {
  if (mayBeInAnotherProfiler(*context) ||
      isStoringThreadKey(arch::readRegisters(*context, kNewestKnownJava).frame.pc)) {
    return false;
  }
  // No handler can safely ask for the JNIEnv of a thread that JVMTI has not announced. HotSpot
  // finds the calling thread by itself, and only checks that it was given some JNIEnv.
  auto* own = reinterpret_cast<JNIEnv*>(thread.javaThread.load());
  AgctTrace trace{own != nullptr ? own : jni_, 0, frames.data()};
  asyncGetCallTrace_(&trace, FrameBuffer::kCapacity, context);
  for (int i = 0; i < trace.depth; i++) {
    const AgctFrame frame = trace.at(i);
    frames.push(frame.methodId == 0 ? Frame::marker(marker::kUnknownMethod)
                                    : Frame::java(frame.methodId, std::max(frame.bci, -1)));
  }
  // The compilers' threads are among those never announced.
  const bool hasNone = trace.depth == 0 || trace.depth == kNoJavaThread ||
                       (trace.depth == kNoFrameOutsideJava && own == nullptr);
  if (trace.depth <= 0) {
    const char* failure =
        trace.depth == kDeoptimizing ? marker::kFailedInDeopt : marker::kFailedInJava;
    frames.push(Frame::marker(hasNone ? marker::kNoJavaFrames : failure));
  }
  sample.frames = frames.data();
  sample.depth = frames.depth();
  return trace.depth > 0 || hasNone;
}

}  // namespace fleetflame
