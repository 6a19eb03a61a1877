#pragma once

#include <atomic>
#include <csignal>

#include "hotspot/java_threads.h"
#include "hotspot/layout.h"
#include "options.h"
#include "output/crash_guard.h"
#include "sampling/caller_stack.h"
#include "sampling/timer_sampler.h"
#include "sampling/wall_sampler.h"
#include "symbols/java_names.h"
#include "symbols/libraries.h"
#include "symbols/stub_names.h"
#include "walk/agct_walker.h"
#include "walk/stack_walker.h"
#include "walk/vm_walker.h"

namespace fleetflame {

// The mode async on a JDK whose layout is known, and what the other types need of that layout.
class AsyncSampler : public TimerSampler {
 public:
  // Changes nothing in the process. Throws a Refusal if this JVM cannot be sampled this way.
  AsyncSampler(jvmtiEnv* jvmti, JNIEnv* jni, const VmStructs& vm, const Options& options,
               CrashGuard& crashGuard);

  void configure(JNIEnv* jni, const Settings& settings) override;
  const Layout* layout() const override { return &layout_; }
  const JavaThreads* threads() const override { return &threads_; }
  OutsideWalker* outsideWalker() const override { return outsideWalker_; }
  WallSampler* wall() const override { return wall_; }
  const CallerWalker* callerWalker() const override { return &callerWalker_; }
  void refreshLibraries() override;
  Function describe(const Frame& frame) override;

  void onThreadStart(JNIEnv* jni, jthread thread) override;
  void onClassPrepare(jclass loaded) override;
  void onStub(const char* name, uintptr_t start, uintptr_t bytes) override;

 private:
  bool walk(TimedThread& thread, ucontext_t* context, WalkScope& scope, FrameBuffer& frames,
            Sample& sample) override;
  void prepare() override;
  void keepUp() override;
  void nameThreads();

  Layout layout_;
  JavaThreads threads_;
  Continuations continuations_;
  Libraries libraries_;
  StubNames stubs_;
  VmMethodNames methods_;
  const bool usesAgct_;
  NativeWalker nativeWalker_;
  AgctWalker agctWalker_;
  VmWalker vmWalker_;
  StackWalker walker_;
  CallerWalker callerWalker_{layout_, walker_, libraries_, timers_, frameBuffers_};
  OutsideWalker* outsideWalker_ = nullptr;   // Never destroyed.
  std::atomic<WallSampler*> wall_{nullptr};  // Never destroyed.
  bool recordsWall_ = false;
  bool hasStubs_ = false;
  int64_t nextNaming_ = 0;
  std::atomic<int64_t> methodIds_{0};
};

}  // namespace fleetflame
