#pragma once

#include <atomic>
#include <csignal>

#include "hotspot/java_threads.h"
#include "hotspot/layout.h"
#include "options.h"
#include "output/crash_guard.h"
#include "sampling/caller_stack.h"
#include "sampling/sampler.h"
#include "sampling/thread_timers.h"
#include "sampling/wall_sampler.h"
#include "symbols/java_names.h"
#include "symbols/libraries.h"
#include "symbols/stub_names.h"
#include "walk/agct_walker.h"
#include "walk/stack_walker.h"
#include "walk/vm_walker.h"

namespace fleetflame {

// Samples each thread wherever it is, from a signal that its own CPU timer sends.
class AsyncSampler : public Sampler {
 public:
  // Changes nothing in the process. Throws a Refusal if this JVM cannot be sampled this way.
  AsyncSampler(jvmtiEnv* jvmti, JNIEnv* jni, const VmStructs& vm, const Options& options,
               CrashGuard& crashGuard);

  // Without this, compiled code records only its calls, and inlined methods vanish.
  static void askForFullDebugInfo(const VmStructs& vm);

  void configure(JNIEnv* jni, const Settings& settings) override;
  int64_t collect(const StackTable::Visitor& add) override;
  bool isBehind() const override { return table_.isDrainPending(); }
  SamplerCounts endWindow() override;
  std::string problem() const override;
  const Layout* layout() const override { return &layout_; }
  const JavaThreads* threads() const override { return &threads_; }
  OutsideWalker* outsideWalker() const override { return outsideWalker_; }
  WallSampler* wall() const override { return wall_; }
  const CallerWalker* callerWalker() const override { return &callerWalker_; }
  void refreshLibraries() override;
  Function describe(const Frame& frame) override;

  void onThreadStart(JNIEnv* jni, jthread thread) override;
  void onThreadEnd() override;
  void onClassPrepare(jclass loaded) override;
  void onStub(const char* name, uintptr_t start, uintptr_t bytes) override;

 private:
  // Between collections. Sampled methods must be named before their classes unload.
  static constexpr int64_t kLongestPauseNanos = kSecond;

  static void onSignal(int signal, siginfo_t* info, void* context);
  void takeSample(TimedThread& thread, int64_t count, ucontext_t* context);
  void startTimers();
  void stopTimers();
  void setThreadAndClassEvents(jvmtiEventMode mode);
  void prepareLoadedClasses();
  void nameThreads();
  void keepSignal();

  jvmtiEnv* jvmti_;
  JNIEnv* jni_ = nullptr;  // The agent thread's.
  CrashGuard& crashGuard_;
  std::atomic<int64_t> intervalNanos_{kSecond};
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
  LazyArray<Frame> frameBuffers_;
  StackTable table_;
  ThreadTimers timers_;
  CallerWalker callerWalker_{layout_, walker_, libraries_, timers_, frameBuffers_};
  OutsideWalker* outsideWalker_ = nullptr;   // Never destroyed.
  std::atomic<WallSampler*> wall_{nullptr};  // Never destroyed.
  std::atomic<bool> recordsCpu_{false};
  bool recordsWall_ = false;
  bool hasFaultHandlers_ = false;
  bool hasStubs_ = false;
  bool isTiming_ = false;
  int signal_ = 0;  // Negative if none was free.
  int64_t collections_ = 0;
  int64_t nextNaming_ = 0;
  int64_t pauseNanos_ = kLongestPauseNanos;
  std::atomic<int64_t> methodIds_{0};
  std::atomic<int64_t> failedSamples_{0};
  std::atomic<uint32_t> signals_{0};
  std::atomic<int64_t> handlerNanos_{0};
};

}  // namespace fleetflame
