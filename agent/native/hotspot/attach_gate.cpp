#include "hotspot/attach_gate.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "base/clock.h"
#include "base/latch.h"
#include "base/memory.h"
#include "base/refusal.h"
#include "hotspot/vm_structs.h"

namespace fleetflame {
namespace {

constexpr jint kJniVersion21 = 0x150000;
constexpr int kSettlingRounds = 20;
constexpr int64_t kSettlingRoundNanos = 5 * kMillisecond;
constexpr int kGateAttempts = 10;
// The longest that the gate stays shut in vain, and then open before the next attempt.
constexpr int64_t kGatePatienceNanos = 200 * kMillisecond;

void sleepFor(int64_t nanos) {
  Latch().waitFor(nanos);
}

// Stands in for the JVM's invocation functions, which all callers reach through the one JavaVM.
class AttachGate {
 public:
  explicit AttachGate(JavaVM* vm) : vm_(vm) {
    if (isInstalled) return;
    original = vm->functions;
    gated = *original;
    gated.AttachCurrentThread = attach<&JNIInvokeInterface_::AttachCurrentThread>;
    gated.AttachCurrentThreadAsDaemon = attach<&JNIInvokeInterface_::AttachCurrentThreadAsDaemon>;
    __atomic_store_n(&vm->functions, &gated, __ATOMIC_SEQ_CST);
  }

  ~AttachGate() {
    open();
    // If another tool has put its own functions in front, they go on calling ours.
    const JNIInvokeInterface_* ours = &gated;
    isInstalled = !__sync_bool_compare_and_swap(&vm_->functions, ours, original);
  }
  AttachGate(const AttachGate&) = delete;
  AttachGate& operator=(const AttachGate&) = delete;

  // Returns whether all the threads that had passed the gate have finished attaching.
  bool shut() {
    isShut = true;
    const int64_t deadline = clockNanos(CLOCK_MONOTONIC) + kGatePatienceNanos;
    while (attaching != 0 && clockNanos(CLOCK_MONOTONIC) < deadline) sleepFor(kMillisecond / 10);
    return attaching == 0;
  }

  void open() { isShut = false; }

 private:
  template <auto function>
  static jint attach(JavaVM* vm, void** jni, void* arguments) {
    void* own = nullptr;
    // Libraries often make the call on a thread that is attached already.
    if (original->GetEnv(vm, &own, JNI_VERSION_1_6) == JNI_OK)
      return (original->*function)(vm, jni, arguments);
    for (attaching++; isShut; attaching++) {
      attaching--;
      while (isShut) sleepFor(kMillisecond);
    }
    const jint result = (original->*function)(vm, jni, arguments);
    attaching--;
    return result;
  }

  // Static, since a thread may still be on its way in after the gate is gone.
  static inline const JNIInvokeInterface_* original = nullptr;
  static inline JNIInvokeInterface_ gated{};
  static inline bool isInstalled = false;
  static inline std::atomic<bool> isShut{false};
  static inline std::atomic<int> attaching{0};

  JavaVM* vm_;
};

// Reads the JVM's list of threads, which may be freed meanwhile. The agent has no fault handler
// yet, so the kernel does the reading, through a pipe.
class ThreadList {
 public:
  explicit ThreadList(const VmStructs& vm)
      : current_(vm.address({"ThreadsSMRSupport::_java_thread_list"})),
        length_(vm.offset({"ThreadsList::_length"})),
        threads_(vm.offset({"ThreadsList::_threads"})),
        threadObject_(vm.offset({"JavaThread::_threadObj"})) {
    if (isKnown() && pipe2(pipe_, O_CLOEXEC | O_NONBLOCK) != 0)
      throw Refusal(Status::kBusy, "the process can open no more files");
  }
  ~ThreadList() {
    for (const int end : pipe_) {
      if (end >= 0) close(end);
    }
  }
  ThreadList(const ThreadList&) = delete;
  ThreadList& operator=(const ThreadList&) = delete;

  bool isKnown() const { return current_ != 0 && (length_ | threads_ | threadObject_) >= 0; }

  // False also if the list changed too fast to tell.
  bool allHaveThreadObjects() const {
    constexpr int kReadAttempts = 100;
    std::vector<uintptr_t> threads;
    for (int attempt = 1; !copyThreads(threads); attempt++) {
      if (attempt == kReadAttempts) return false;
    }
    for (const uintptr_t thread : threads) {
      uintptr_t handle = 0;
      if (copy(thread + threadObject_, &handle, kWord) && handle == 0) return false;
    }
    return true;
  }

 private:
  bool copyThreads(std::vector<uintptr_t>& into) const {
    constexpr uint32_t kMaxThreads = 1U << 20U;
    uintptr_t list = 0;
    uintptr_t listAfter = 0;
    uintptr_t items = 0;
    uint32_t count = 0;
    if (!copy(current_, &list, kWord) || !copy(list + length_, &count, sizeof(count)) ||
        !copy(list + threads_, &items, kWord) || count > kMaxThreads) {
      return false;
    }
    into.resize(count);
    return copy(items, into.data(), count * kWord) && copy(current_, &listAfter, kWord) &&
           listAfter == list;
  }

  bool copy(uintptr_t from, void* into, size_t bytes) const {
    for (size_t done = 0; done < bytes;) {
      const ssize_t taken = write(pipe_[1], reinterpret_cast<void*>(from + done), bytes - done);
      if (taken <= 0 || read(pipe_[0], static_cast<char*>(into) + done, taken) != taken)
        return false;
      done += taken;
    }
    return true;
  }

  const uintptr_t current_;
  const int length_;
  const int threads_;
  const int threadObject_;
  int pipe_[2] = {-1, -1};
};

jvmtiEnv* getJvmti(JavaVM* vm) {
  jvmtiEnv* jvmti = nullptr;
  return vm->GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_1) == JNI_OK ? jvmti
                                                                                   : nullptr;
}

}  // namespace

jvmtiEnv* getLiveJvmti(JavaVM* vm, JNIEnv* jni) {
  if (jni->GetVersion() < kJniVersion21) return getJvmti(vm);
  const ThreadList threads(VmStructs(reinterpret_cast<const void*>(jni->functions->GetVersion)));
  if (!threads.isKnown()) return getJvmti(vm);  // It is not HotSpot.

  static std::mutex oneAtATime;
  const std::lock_guard<std::mutex> lock(oneAtATime);
  AttachGate gate(vm);
  // The gate has not counted the threads that set out before it was there. They get time to reach
  // the JVM's list. A JNI call waits out a pause, so a long collection does not use that time up.
  for (int round = 0; round < kSettlingRounds; round++) {
    jni->ExceptionCheck();
    sleepFor(kSettlingRoundNanos);
  }
  for (int attempt = 0; attempt < kGateAttempts; attempt++) {
    if (gate.shut() && threads.allHaveThreadObjects()) return getJvmti(vm);
    gate.open();
    sleepFor(kGatePatienceNanos);
  }
  throw Refusal(Status::kBusy,
                "a native thread is still attaching to the JVM, which would crash if an agent "
                "started now; attach again later, or use -agentpath");
}

}  // namespace fleetflame
