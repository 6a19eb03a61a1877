#pragma once

#include <atomic>
#include <csignal>

#include "hotspot/vm_structs.h"
#include "output/crash_guard.h"
#include "sampling/sampler.h"
#include "sampling/thread_timers.h"
#include "walk/walk_scope.h"

namespace fleetflame {

// Samples each thread wherever it is, from a signal that its own CPU timer sends. A subclass walks
// the stacks.
class TimerSampler : public Sampler {
 public:
  // Without this, compiled code records only its calls, and inlined methods vanish.
  static void askForFullDebugInfo(const VmStructs& vm);

  int64_t collect(const StackTable::Visitor& add) override;
  bool isBehind() const override { return table_.isDrainPending(); }
  SamplerCounts endWindow() override;
  std::string problem() const override;
  void onThreadEnd() override;

 protected:
  // Changes nothing in the process. Throws a Refusal if this JVM cannot be sampled this way.
  TimerSampler(jvmtiEnv* jvmti, const VmStructs& vm, CrashGuard& crashGuard);

  // Has the signal handlers contain faults in guarded reads, and note all others in a walk.
  void guardWalks();
  // Starts, changes or stops the timers. Silent ones still keep the list of threads.
  void setTimers(bool areWanted, bool areSilent, int64_t intervalNanos);

  // In the signal handler. Gives the sample its frames, and returns whether they are whole.
  virtual bool walk(TimedThread& thread, ucontext_t* context, WalkScope& scope, FrameBuffer& frames,
                    Sample& sample) = 0;
  // Before the timers start, and after they have. The second is also called at each collection.
  virtual void prepare() = 0;
  virtual void keepUp() {}
  void prepareLoadedClasses();

  LazyArray<Frame> frameBuffers_;
  ThreadTimers timers_;
  std::atomic<bool> recordsCpu_{false};

 private:
  // Between collections. Sampled methods must be named before their classes unload.
  static constexpr int64_t kLongestPauseNanos = kSecond;

  static void onSignal(int signal, siginfo_t* info, void* context);
  void takeSample(TimedThread& thread, int64_t count, ucontext_t* context);
  void startTimers();
  void stopTimers();
  void setThreadAndClassEvents(jvmtiEventMode mode);
  void keepSignal();

  CrashGuard& crashGuard_;
  std::atomic<int64_t> intervalNanos_{kSecond};
  StackTable table_;
  bool hasFaultHandlers_ = false;
  bool isTiming_ = false;
  int signal_ = 0;  // Negative if none was free.
  int64_t collections_ = 0;
  int64_t pauseNanos_ = kLongestPauseNanos;
  std::atomic<int64_t> failedSamples_{0};
  std::atomic<uint32_t> signals_{0};
  std::atomic<int64_t> handlerNanos_{0};
};

}  // namespace fleetflame
