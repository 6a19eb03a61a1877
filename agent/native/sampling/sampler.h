#pragma once

#include <jvmti.h>

#include <cstdint>
#include <string>

#include "output/function.h"
#include "settings.h"
#include "symbols/java_names.h"
#include "table/stack_table.h"

namespace fleetflame {

struct CallerWalker;
class JavaThreads;
struct Layout;
class OutsideWalker;
class WallSampler;

struct SamplerCounts {
  int64_t failedSamples = 0;
  int64_t untimedThreads = 0;
  int64_t handlerNanos = 0;
};

// One way of taking samples, and of naming their frames.
class Sampler : public FrameNamer {
 public:
  explicit Sampler(jvmtiEnv* jvmti) : jvmti_(jvmti) {}

  jvmtiEnv* jvmti() const { return jvmti_; }
  // With JVMTI, unless a subclass knows better.
  Function describe(const Frame& frame) override {
    return describeWithJvmti(jvmti_, jni_, reinterpret_cast<jmethodID>(frame.id));
  }

  // The agent's thread calls these. The first starts, changes or stops the sampling.
  virtual void configure(JNIEnv* jni, const Settings& settings) = 0;
  // Adds the samples taken since the last call. Returns the nanoseconds until the next is due.
  virtual int64_t collect(const StackTable::Visitor& add) = 0;
  // True if the last collect had to leave samples behind.
  virtual bool isBehind() const { return false; }
  // Counts since the last call.
  virtual SamplerCounts endWindow() = 0;
  // What is known to be missing from the samples, or "".
  virtual std::string problem() const { return ""; }

  // Null unless this sampler knows the JVM's insides.
  virtual const Layout* layout() const { return nullptr; }
  virtual const JavaThreads* threads() const { return nullptr; }
  virtual const CallerWalker* callerWalker() const { return nullptr; }
  // So that the frames of a library that was loaded a moment ago can be walked and named. Any
  // thread may call it.
  virtual void refreshLibraries() {}
  // Null until wall or lock has been configured.
  virtual OutsideWalker* outsideWalker() const { return nullptr; }
  // Null until wall has been configured.
  virtual WallSampler* wall() const { return nullptr; }

  // JVMTI events, each on the thread that it concerns.
  virtual void onThreadStart(JNIEnv* /*jni*/, jthread /*thread*/) {}
  virtual void onThreadEnd() {}
  virtual void onClassPrepare(jclass /*loaded*/) {}
  virtual void onStub(const char* /*name*/, uintptr_t /*start*/, uintptr_t /*bytes*/) {}

 protected:
  jvmtiEnv* const jvmti_;
  JNIEnv* jni_ = nullptr;  // The agent thread's.
};

}  // namespace fleetflame
