#pragma once

#include <jvmti.h>

#include <atomic>
#include <string>

#include "events/event_budget.h"
#include "output/function.h"
#include "sampling/sampler.h"
#include "table/stack_table.h"

namespace fleetflame {

// What an EventSampler is made from, on the agent's thread.
struct SamplerParts {
  JavaVM* vm;
  JNIEnv* jni;
  Sampler& sampler;
};

// A type whose samples the application's own threads take, in a callback rather than a signal. Each
// has a JVMTI environment of its own, and is never destroyed: a callback may always be under way.
class EventSampler {
 public:
  // Throws a Refusal. One with no table may not call `record` or `keep`.
  explicit EventSampler(JavaVM* vm, int64_t budgetShares = 1, bool hasTable = true);
  virtual ~EventSampler() = default;

  // The agent's thread calls these. `start` may be called again with another interval, and throws
  // a Refusal that says why this JVM cannot give the type.
  virtual void start(JNIEnv* jni, int64_t interval) = 0;
  virtual void stop() = 0;
  // Whether its windows must say so if it was not on from the JVM's start.
  virtual bool missesEarlierEvents() const { return false; }
  // What is known to be missing from the samples, or "".
  virtual std::string problem() const { return ""; }
  virtual void collect(const StackTable::Visitor& add);
  // A type that says what is there at a moment adds all of that here, at the end of each window,
  // and returns true. Its window is then written even if it is empty, or averages would read high.
  // The last call comes after `stop`.
  virtual bool snapshot(const StackTable::Visitor& /*add*/) { return false; }
  // Not null if the sampler has named its frames already.
  virtual FrameNamer* keptNames() { return nullptr; }
  int64_t takeFailedSamples() { return failedSamples_.exchange(0); }

 protected:
  static constexpr size_t kMaxClassNameBytes = 1024;

  // Records the calling thread's stack, with the class that is given by name or else by `type`.
  void record(JNIEnv* jni, int64_t weight, jclass type, const char* typeName = "") noexcept;
  // Records weight of the calling thread that has no stack.
  void recordUnsampled(JNIEnv* jni, int64_t weight) noexcept;
  // For a sampler that takes its own stacks. These never lock, allocate or wait.
  void keep(const Sample& sample) { table_.add(sample); }
  void countFailure() { failedSamples_++; }

  jvmtiEnv* jvmti_ = nullptr;
  EventBudget budget_;

 private:
  StackTable table_;
  int64_t refilledAt_;
  int64_t cpuAtRefill_ = 0;
  std::atomic<int64_t> failedSamples_{0};
};

// By type. Null for cpu and wall, which the Sampler takes. Each throws a Refusal.
inline EventSampler* (*eventSamplerMakers[kAllTypes.size()])(const SamplerParts&);

template <typename Made>
EventSampler* makeSampler(const SamplerParts& parts) {
  return new Made(parts);
}

// Each sampler's file calls this for a constant of its own, so that no other file has to name it.
template <typename Made>
bool registerSampler(Type type) noexcept {
  eventSamplerMakers[type] = makeSampler<Made>;
  return true;
}

}  // namespace fleetflame
