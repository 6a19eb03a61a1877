#include "sampling/thread_timers.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "base/clock.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"

namespace fleetflame {
namespace {

constexpr char kTasks[] = "/proc/self/task";
constexpr int kNoTimer = -1;
constexpr size_t kMaxTimers = 32768;

// The kernel's struct sigevent. Older libcs have no name for its thread id.
struct TimerEvent {
  void* cookie;
  int signal;
  int notify;
  int tid;
  int padding[11];
};

// Each timer takes a slot from a limit that all of the user's processes share. Leave them half.
size_t maxTimers() {
  rlimit limit{};
  getrlimit(RLIMIT_SIGPENDING, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 2, 1, kMaxTimers);
}

bool isAlive(int tid) {
  return clockNanos(threadCpuClock(tid)) >= 0;
}

void disarm(TimedThread& thread) {
  if (thread.timer != kNoTimer) syscall(SYS_timer_delete, thread.timer);
  thread.timer = kNoTimer;
}

void setName(TimedThread& thread, std::string_view name) {
  name = cutText(name, kMaxThreadNameBytes);
  if (name == thread.name()) return;
  char* spare = thread.names[(thread.nameVersion + 1) % 2];
  spare[name.copy(spare, name.size())] = '\0';
  thread.nameVersion++;
}

}  // namespace

ThreadTimers::ThreadTimers() : entries_(maxTimers()), random_(clockNanos(CLOCK_REALTIME)) {}

bool ThreadTimers::arm(TimedThread& thread) {
  disarm(thread);
  if (signal_ == 0) return false;
  const TimerEvent event{&thread, signal_, SIGEV_THREAD_ID, thread.tid, {}};
  int timer = 0;
  if (syscall(SYS_timer_create, threadCpuClock(thread.tid), &event, &timer) != 0) return false;
  thread.timer = timer;
  // A random first expiry gives a thread that lives for less than an interval its fair chance.
  random_ = mixHash(random_, thread.tid);
  const itimerspec schedule{toTimespec(intervalNanos_),
                            toTimespec(1 + static_cast<int64_t>(random_ % intervalNanos_))};
  return syscall(SYS_timer_settime, timer, 0, &schedule, nullptr) == 0;
}

TimedThread* ThreadTimers::addLocked(int tid) {
  if (signal_ == 0 || (free_.empty() && entriesUsed_ == entries_.size())) return nullptr;
  if (free_.empty()) free_.push_back(&entries_[entriesUsed_++]);
  TimedThread* thread = byTid_[tid] = free_.back();
  free_.pop_back();
  thread->timer = kNoTimer;
  thread->memory = {};
  thread->javaThread = 0;
  setName(*thread, "");
  thread->tid = tid;
  return thread;
}

void ThreadTimers::removeLocked(int tid) {
  const auto entry = byTid_.find(tid);
  if (entry == byTid_.end()) return;
  TimedThread* thread = entry->second;
  thread->tid = 0;
  disarm(*thread);
  byTid_.erase(entry);
  free_.push_back(thread);
}

void ThreadTimers::add(int tid, uintptr_t javaThread, std::string_view name) {
  const std::lock_guard<std::mutex> lock(mutex_);
  removeLocked(tid);  // A scan may have found it first, or an ended thread had its id.
  TimedThread* thread = addLocked(tid);
  if (thread == nullptr) return;
  setName(*thread, name);
  thread->javaThread = javaThread;
  if (!arm(*thread)) removeLocked(tid);
}

void ThreadTimers::remove(int tid) {
  const std::lock_guard<std::mutex> lock(mutex_);
  removeLocked(tid);
}

void ThreadTimers::use(int signal, int64_t intervalNanos) {
  const std::lock_guard<std::mutex> lock(mutex_);
  signal_ = signal;
  intervalNanos_ = intervalNanos;
  while (signal == 0 && !byTid_.empty()) removeLocked(byTid_.begin()->first);
  for (const auto& entry : byTid_) arm(*entry.second);
}

bool ThreadTimers::looksUpToDate() {
  std::vector<int> unannounced;
  struct stat tasks {};
  stat(kTasks, &tasks);
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (untimed_ != 0 || tasks.st_nlink != byTid_.size() + 2) return false;
    for (const auto& [tid, thread] : byTid_) {
      if (thread->javaThread == 0) unannounced.push_back(tid);
    }
  }
  // The count is also unchanged if one of these has ended and another has started.
  return std::all_of(unannounced.begin(), unannounced.end(), isAlive);
}

void ThreadTimers::scan(bool thorough) {
  if (!thorough && looksUpToDate()) return;
  std::vector<int> known;
  {
    const std::lock_guard<std::mutex> lock(mutex_);
    known.reserve(byTid_.size());
    for (const auto& entry : byTid_) known.push_back(entry.first);
  }
  std::vector<int> listed;
  for (const std::string& name : listFolder(kTasks)) {
    listed.push_back(static_cast<int>(strtol(name.c_str(), nullptr, 10)));
  }
  std::sort(listed.begin(), listed.end());
  // The lock is taken for one thread at a time: threads that are starting wait for it.
  for (const int tid : known) {
    if (std::binary_search(listed.begin(), listed.end(), tid)) continue;
    const std::lock_guard<std::mutex> lock(mutex_);
    if (!isAlive(tid)) removeLocked(tid);
  }
  untimed_ = 0;
  for (const int tid : listed) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (byTid_.count(tid) != 0) continue;
    TimedThread* thread = addLocked(tid);
    if (thread != nullptr && arm(*thread)) continue;
    const int error = thread != nullptr ? errno : 0;
    removeLocked(tid);
    if (!isAlive(tid)) continue;
    untimed_++;
    untimedError_ = error;
  }
}

std::string ThreadTimers::whyUntimed() const {
  if (untimed_ == 0) return "";
  if (signal_ == 0) return "no signal is free; try mode=safepoint";
  if (untimedError_ == 0 && entries_.size() == kMaxTimers)
    return "the agent times at most " + std::to_string(kMaxTimers) + " threads";
  if (untimedError_ == 0 || untimedError_ == EAGAIN) {
    return "the user's limit on pending signals is too low; raise ulimit -i to twice the number "
           "of the user's threads, or try mode=safepoint";
  }
  return "timer_create failed with error " + std::to_string(untimedError_) +
         ", as under a seccomp filter; allow that call, or try mode=safepoint";
}

bool ThreadTimers::needsName(int tid) {
  const std::lock_guard<std::mutex> lock(mutex_);
  const auto entry = byTid_.find(tid);
  return entry != byTid_.end() &&
         (entry->second->sampled.exchange(false) || entry->second->javaThread == 0);
}

void ThreadTimers::identify(int tid, uintptr_t javaThread, std::string_view name) {
  const std::lock_guard<std::mutex> lock(mutex_);
  const auto entry = byTid_.find(tid);
  if (entry == byTid_.end()) return;
  setName(*entry->second, name);
  entry->second->javaThread = javaThread;
}

bool ThreadTimers::copyName(TimedThread& thread, int tid, std::string& into) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (thread.tid != tid) return false;
  into = thread.name();
  return true;
}

TimedThread* ThreadTimers::fromCookie(void* cookie, int tid) const {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(cookie) - reinterpret_cast<uintptr_t>(entries_.data());
  if (offset % sizeof(TimedThread) != 0 || offset / sizeof(TimedThread) >= entries_.size())
    return nullptr;
  // A signal can still be on its way after its timer is deleted and the entry reused.
  auto* thread = static_cast<TimedThread*>(cookie);
  return thread->tid == tid ? thread : nullptr;
}

}  // namespace fleetflame
