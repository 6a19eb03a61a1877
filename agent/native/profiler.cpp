#include "profiler.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <utility>

#include "agent_loop.h"
#include "base/refusal.h"
#include "hotspot/this_jvm.h"
#include "jvmti_support.h"
#include "output/exit_watch.h"
#include "sampling/agct_sampler.h"
#include "sampling/async_sampler.h"
#include "sampling/safepoint_sampler.h"

namespace fleetflame {
namespace {

// The longest that the JVM's start or exit waits for the agent's thread.
constexpr int64_t kPatienceNanos = 3 * kSecond;
// An exiting JVM waits this long for any thread that is still attached and in native code.
constexpr int64_t kDetachPatienceNanos = 300 * kMillisecond;
constexpr size_t kThreadStackBytes = size_t{2} << 20U;

// Outside the application's own group, the agent's thread does not change Thread.activeCount().
jobject systemThreadGroup(jvmtiEnv* jvmti, JNIEnv* jni) {
  jint count = 0;
  JvmtiBuffer<jthreadGroup> groups(jvmti);
  if (jvmti->GetTopThreadGroups(&count, groups.out()) != JVMTI_ERROR_NONE || count == 0)
    return nullptr;
  return jni->NewGlobalRef(groups.get()[0]);
}

}  // namespace

Profiler::Profiler(JavaVM* vm, jvmtiEnv* jvmti, JNIEnv* jni, const VmStructs& structs,
                   Options options, bool attachedLate)
    : vm_(vm),
      jvmti_(jvmti),
      options_(std::move(options)),
      run_(describeRun(jvmti, jni, attachedLate)),
      crashGuard_(prepareSpool(options_.spool), serviceKey(run_, options_)),
      sampler_(chooseSampler(jni, structs)),
      folder_(options_.spool, run_.runId, runJson(run_, options_), options_.spoolLimitBytes) {
  crashGuard_.setRunFolder(folder_.path());
  exit_watch::start(structs, folder_.path());
  if (!attachedLate) exit_watch::watchMainThread(vm, jni);
  if (run_.mode == "async") TimerSampler::askForFullDebugInfo(structs);
}

std::unique_ptr<Sampler> Profiler::chooseSampler(JNIEnv* jni, const VmStructs& structs) {
  std::string obstacle = options_.mode == Mode::kAuto ? crashGuard_.evidence() : "";
  run_.modeReason = options_.reason;
  if (options_.mode != Mode::kSafepoint && obstacle.empty()) {
    try {
      run_.mode = "async";
      // Untried on such a JDK, and so only for whoever asks.
      if (options_.mode == Mode::kAsync && isNewerHotSpot(jvmti_))
        return std::make_unique<AgctSampler>(jvmti_, structs, crashGuard_);
      return std::make_unique<AsyncSampler>(jvmti_, jni, structs, options_, crashGuard_);
    } catch (const Refusal& refusal) {
      obstacle = refusal.what();
      if (options_.mode == Mode::kAsync)
        throw Refusal(refusal.status(), obstacle + "; try mode=safepoint");
    }
  }
  run_.mode = "safepoint";
  if (!obstacle.empty()) run_.modeReason = obstacle;
  auto sampler = std::make_unique<SafepointSampler>(jvmti_);
  if (!run_.modeReason.empty()) warn("sampling in safepoint mode: " + run_.modeReason);
  return sampler;
}

void Profiler::start(JNIEnv* jni) {
  threadGroup_ = systemThreadGroup(jvmti_, jni);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStackBytes);
  pthread_t thread{};
  const int error = pthread_create(
      &thread, &attributes,
      [](void* self) -> void* {
        static_cast<Profiler*>(self)->run();
        return nullptr;
      },
      this);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    folder_.writeEnd(0);
    finished_.open();
    detached_.open();
    throw Refusal(Status::kUnsupported, "cannot start a thread; the process is at a limit");
  }
  // So that main() is sampled from its first line. An attach has nothing to wait for.
  if (!run_.attachedLate) sampling_.waitFor(kPatienceNanos);
}

void Profiler::finish() {
  JNIEnv* jni = nullptr;
  if (vm_->GetEnv(reinterpret_cast<void**>(&jni), JNI_VERSION_1_6) == JNI_OK)
    exit_watch::onShutdown(jvmti_, jni);
  stopRequested_.open();
  if (finished_.waitFor(kPatienceNanos)) detached_.waitFor(kDetachPatienceNanos);
}

void Profiler::run() {
  char name[] = "fleetflame";
  prctl(PR_SET_NAME, name);
  JavaVMAttachArgs arguments{JNI_VERSION_1_6, name, threadGroup_};
  JNIEnv* jni = nullptr;
  AgentLoop* loop = nullptr;  // Never destroyed, for the same reason as this.
  try {
    if (vm_->AttachCurrentThreadAsDaemon(reinterpret_cast<void**>(&jni), &arguments) != JNI_OK) {
      throw std::runtime_error("the JVM refused the agent's thread");
    }
    loop = new AgentLoop(vm_, jni, options_, run_, *sampler_, folder_);
    loop->start();
    sampling_.open();
    loop->runUntil(stopRequested_);
  } catch (const std::exception& failure) {
    try {
      if (loop != nullptr) loop->stop();
      warn(std::string("profiling has stopped: ") + failure.what());
    } catch (const std::bad_alloc&) {
      // There is no memory for a message, and an exception that left this thread would abort.
    }
  }
  sampling_.open();
  finished_.open();
  vm_->DetachCurrentThread();
  detached_.open();
  // Ending the thread would run its destructors while the process runs its own.
  for (;;) pause();
}

}  // namespace fleetflame
