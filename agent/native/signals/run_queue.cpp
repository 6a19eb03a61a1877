#include "signals/run_queue.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

#include "base/clock.h"
#include "base/files.h"
#include "base/system.h"

namespace fleetflame {
namespace {

// -1 if the thread is gone, or the kernel keeps no such count and writes only zeros.
int64_t waitNanosOf(int tid) {
  const std::string text = readSmallFile("/proc/self/task/" + std::to_string(tid) + "/schedstat");
  char* rest = nullptr;
  strtoll(text.c_str(), &rest, 10);
  const int64_t waitNanos = strtoll(rest, &rest, 10);
  const int64_t turns = strtoll(rest, nullptr, 10);
  return turns > 0 ? waitNanos : -1;
}

}  // namespace

void RunQueue::start() {
  takeEndedThreads();
  threads_.clear();
  isCounted_ = waitNanosOf(currentTid()) >= 0;
  if (isCounted_) readLiveThreads(SIZE_MAX);
}

int64_t RunQueue::takeNanos() {
  if (!isCounted_) return -1;
  const int64_t ofEnded = takeEndedThreads();
  const int64_t ofLive = readLiveThreads(kMaxReads);
  return ofLive < 0 ? -1 : ofEnded + ofLive;
}

int64_t RunQueue::readLiveThreads(size_t maxReads) {
  struct Due {
    int tid;
    int64_t cpuNanos;
    Thread* thread;
  };
  const std::vector<std::string> names = listFolder("/proc/self/task");
  if (names.empty()) return -1;  // The process has no descriptor to spare.
  round_++;
  std::vector<Due> due;
  for (const std::string& name : names) {
    const auto tid = static_cast<int>(strtol(name.c_str(), nullptr, 10));
    Thread& thread = threads_[tid];
    thread.listedInRound = round_;
    // A wait is counted when its thread gets to run, and its clock costs far less than its file.
    const int64_t cpuNanos = clockNanos(threadCpuClock(tid));
    if (cpuNanos != thread.cpuNanos) due.push_back({tid, cpuNanos, &thread});
  }
  if (due.size() > maxReads) {
    // Half go to the threads that ran most, and half to those that were read longest ago.
    const auto half = due.begin() + static_cast<ptrdiff_t>(maxReads / 2);
    std::nth_element(due.begin(), half, due.end(), [](const Due& a, const Due& b) {
      return a.cpuNanos - a.thread->cpuNanos > b.cpuNanos - b.thread->cpuNanos;
    });
    std::nth_element(
        half, due.begin() + static_cast<ptrdiff_t>(maxReads), due.end(),
        [](const Due& a, const Due& b) { return a.thread->readInRound < b.thread->readInRound; });
    due.resize(maxReads);
  }
  int64_t sum = 0;
  for (const auto& [tid, cpuNanos, thread] : due) {
    const int64_t waitNanos = waitNanosOf(tid);
    if (waitNanos < 0) continue;
    // A count that has fallen is that of a new thread with the same id.
    sum += waitNanos >= thread->waitNanos ? waitNanos - thread->waitNanos : waitNanos;
    *thread = {cpuNanos, waitNanos, round_, round_};
  }
  // A thread that ended during this round is still to be taken from the list of those that ended.
  for (auto entry = threads_.begin(); entry != threads_.end();)
    entry = entry->second.listedInRound < round_ - 1 ? threads_.erase(entry) : std::next(entry);
  return sum;
}

int64_t RunQueue::takeEndedThreads() {
  std::vector<Ended> ended;
  {
    const std::lock_guard<std::mutex> lock(endedLock_);
    ended.swap(ended_);
  }
  endCount_ = 0;
  int64_t sum = 0;
  for (const auto& [tid, waitNanos, standsFor] : ended) {
    // It stays in the table, since a native thread that only detached from the JVM lives on.
    const auto [entry, isNew] = threads_.try_emplace(tid);
    Thread& thread = entry->second;
    sum += isNew ? waitNanos * standsFor : std::max<int64_t>(0, waitNanos - thread.waitNanos);
    thread.waitNanos = std::max(thread.waitNanos, waitNanos);
    if (isNew) thread.listedInRound = round_ - 1;
  }
  return sum;
}

void RunQueue::onThreadEnd() noexcept {
  const int64_t earlier = endCount_++;
  int64_t stride = 1;
  while (earlier >= kExactEnds * stride) stride *= 2;
  if (earlier % stride != 0) return;
  try {
    const int tid = currentTid();
    const int64_t waitNanos = waitNanosOf(tid);
    if (waitNanos < 0) return;
    const std::lock_guard<std::mutex> lock(endedLock_);
    ended_.push_back({tid, waitNanos, stride});
  } catch (const std::exception&) {
    return;  // Out of memory. The thread must end all the same.
  }
}

}  // namespace fleetflame
