#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/system.h"
#include "walk/java_walker.h"

namespace fleetflame {

constexpr size_t kMaxThreadNameBytes = 94;

// What the signal handler knows of its thread. Thread-local storage is not safe in a handler, so
// the timer's signal carries a pointer to this, and the memory is never freed.
struct TimedThread {
  std::atomic<int> tid;
  std::atomic<bool> sampled;
  // A new name goes into the copy that the handler is not reading.
  std::atomic<uint8_t> currentName;
  char names[2][kMaxThreadNameBytes + 1];
  WalkMemory memory;
  int timer;

  std::string_view name() const { return names[currentName]; }
};

// One CPU-time timer for each thread of the process, Java or not.
class ThreadTimers {
 public:
  explicit ThreadTimers(int64_t intervalNanos);

  // Starts, or moves, every timer to `signal`. Signal 0 stops them all.
  void useSignal(int signal);

  void add(int tid, std::string_view name);
  void remove(int tid);

  // Finds the threads that JVMTI does not announce, and drops those that have gone. Unless
  // `thorough`, it trusts an unchanged count.
  void scan(bool thorough);

  // True if the thread has no name yet, or was sampled since the last call.
  bool needsName(int tid);
  void rename(int tid, std::string_view name);

  int64_t untimedThreads() const { return untimed_; }

  // The calling thread's entry, or null if `cookie` is not that. Safe in a signal handler.
  TimedThread* fromCookie(void* cookie, int tid) const;

 private:
  TimedThread* addLocked(int tid);
  void removeLocked(int tid);
  bool arm(TimedThread& thread);

  const int64_t intervalNanos_;
  LazyArray<TimedThread> entries_;
  std::mutex mutex_;
  std::unordered_map<int, TimedThread*> byTid_;
  std::vector<TimedThread*> free_;
  size_t entriesUsed_ = 0;
  int signal_ = 0;
  uint64_t random_;
  int64_t untimed_ = 0;
};

}  // namespace fleetflame
