#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace fleetflame {

// The time that this process's threads were ready to run but had no processor. The kernel counts
// it only for each thread, in a file that goes when the thread ends.
class RunQueue {
 public:
  // Files read in one window. The other threads' waits are not lost, but counted later.
  static constexpr size_t kMaxReads = 500;
  // Past so many in one window, ever fewer of the threads that end are read, and stand for more.
  static constexpr int64_t kExactEnds = 256;

  // Counts from now on.
  void start();

  // The wait since the last call, or -1 if the kernel does not count it.
  int64_t takeNanos();

  // Called by each Java thread as it ends.
  void onThreadEnd() noexcept;

 private:
  struct Thread {
    int64_t cpuNanos = 0;
    int64_t waitNanos = 0;
    int64_t readInRound = 0;
    int64_t listedInRound = 0;
  };
  struct Ended {
    int tid;
    int64_t waitNanos;
    int64_t standsFor;
  };

  int64_t readLiveThreads(size_t maxReads);
  int64_t takeEndedThreads();

  bool isCounted_ = false;
  int64_t round_ = 0;
  std::unordered_map<int, Thread> threads_;
  std::atomic<int64_t> endCount_{0};
  // Held only to add to the list or to swap it, so that no thread's end waits for a round.
  std::mutex endedLock_;
  std::vector<Ended> ended_;
};

}  // namespace fleetflame
