#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/system.h"
#include "table/stack_table.h"
#include "walk/java_walker.h"

namespace fleetflame {

// Elapsed time that is waiting for a stack; see WallSampler.
struct WallDebt {
  struct Part {
    std::atomic<int64_t> count;
    std::atomic<int64_t> nanos;
  };

  Part parts[2];                  // Running, and waiting for a processor.
  std::atomic<uint64_t> context;  // Unless it is 0, only a sample in that context may pay.

  bool isEmpty() const { return parts[0].nanos == 0 && parts[1].nanos == 0; }
};

// What the signal handler knows of its thread. Thread-local storage is not safe in a handler, so
// the timer's signal carries a pointer to this, and the memory is never freed.
struct TimedThread {
  std::atomic<int> tid;
  std::atomic<int> debtorTid;         // Whose the debts are: the entry may have been reused since.
  std::atomic<uintptr_t> javaThread;  // HotSpot's object, or 0.
  WallDebt debts[2];                  // Seen in Java code, and outside it.
  std::atomic<bool> sampled;
  // A new name goes into the copy that the handler is not reading.
  std::atomic<uint32_t> nameVersion;
  char names[2][kMaxThreadNameBytes + 1];
  WalkMemory memory;
  int timer;

  std::string_view name() const { return names[nameVersion % 2]; }
};

// One CPU-time timer for each thread of the process, Java or not.
class ThreadTimers {
 public:
  ThreadTimers();

  // Starts, or moves, every timer to `signal`. Signal 0 stops them, and forgets the threads.
  void use(int signal, int64_t intervalNanos);

  void add(int tid, uintptr_t javaThread, std::string_view name);
  void remove(int tid);

  // Finds the threads that JVMTI does not announce, and drops those that have gone. Unless
  // `thorough`, it lists them only if one seems to have come or gone.
  void scan(bool thorough);

  // True if the thread has no name yet, or was sampled since the last call.
  bool needsName(int tid);
  void identify(int tid, uintptr_t javaThread, std::string_view name);

  // The entries that have ever been used. A free one has tid 0.
  size_t places() const { return entriesUsed_; }
  TimedThread& at(size_t place) const { return entries_[place]; }
  // Returns false if the entry is no longer that thread's.
  bool copyName(TimedThread& thread, int tid, std::string& into);

  // As of the last scan: how many threads have no timer, and why, or "".
  int64_t untimedThreads() const { return untimed_; }
  std::string whyUntimed() const;

  // The calling thread's entry, or null if `cookie` is not that. Safe in a signal handler.
  TimedThread* fromCookie(void* cookie, int tid) const;

 private:
  bool looksUpToDate();
  TimedThread* addLocked(int tid);
  void removeLocked(int tid);
  bool arm(TimedThread& thread);

  int64_t intervalNanos_ = 0;
  LazyArray<TimedThread> entries_;
  std::mutex mutex_;
  std::unordered_map<int, TimedThread*> byTid_;
  std::vector<TimedThread*> free_;
  std::atomic<size_t> entriesUsed_{0};
  int signal_ = 0;
  uint64_t random_;
  int64_t untimed_ = 0;
  int untimedError_ = 0;  // An errno, or 0 if there was no entry to spare.
};

}  // namespace fleetflame
