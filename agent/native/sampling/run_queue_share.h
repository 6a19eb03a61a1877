#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/clock.h"
#include "base/files.h"

namespace fleetflame {

// Reads one of the kernel's files on a thread of this process. The text is empty if it cannot.
template <size_t kBytes>
void readThreadFile(int tid, const char* name, char (&text)[kBytes]) {
  char path[64];
  snprintf(path, sizeof(path), "/proc/self/task/%d/%s", tid, name);
  const File file(open(path, O_RDONLY | O_CLOEXEC));
  const ssize_t length = file.isOpen() ? read(file.fd(), text, kBytes - 1) : 0;
  text[length > 0 ? length : 0] = '\0';
}

// Whether the thread has a processor or waits for one.
inline bool wantsProcessor(int tid) {
  char text[64];
  readThreadFile(tid, "stat", text);
  const char* afterName = strrchr(text, ')');
  return afterName != nullptr && strncmp(afterName, ") R", 3) == 0;
}

// How much of the time that a thread wanted a processor it waited for one, by the kernel's count.
// A look at the thread cannot tell: the agent's own thread may be what it waits for.
class RunQueueShare {
 public:
  bool isOlderThan(int64_t nanos, int64_t now) const { return now - readAt_ > nanos; }

  // Returns the share since the last call.
  double read(int tid, int64_t now) {
    char text[96];
    readThreadFile(tid, "schedstat", text);
    char* rest = nullptr;
    const int64_t ranNanos = strtoll(text, &rest, 10);
    const int64_t waitedNanos = strtoll(rest, nullptr, 10);
    const int64_t ran = ranNanos - ranNanos_;
    const int64_t waited = waitedNanos - waitedNanos_;
    if (ran + waited > 0) share_ = static_cast<double>(waited) / static_cast<double>(ran + waited);
    ranNanos_ = ranNanos;
    waitedNanos_ = waitedNanos;
    readAt_ = now;
    return share_;
  }

  double share() const { return share_; }

 private:
  int64_t readAt_ = INT64_MIN / 2;
  int64_t ranNanos_ = 0;
  int64_t waitedNanos_ = 0;
  double share_ = 0;
};

}  // namespace fleetflame
