#pragma once

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <new>
#include <string>
#include <string_view>

namespace fleetflame {

inline int currentTid() {
  return static_cast<int>(syscall(SYS_gettid));
}

// For the threads that Java has no name for. The kernel keeps 15 characters.
inline std::string_view kernelThreadName(char (&name)[24]) {
  prctl(PR_GET_NAME, name);
  if (strcmp(name + 2, " CompilerThre") == 0) memcpy(name + 15, "ad", 3);
  return name;
}

// Bypasses stdio, whose locks and buffers belong to the application.
inline void warn(const std::string& message) {
  const std::string line = "[fleetflame] " + message + "\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

// A zero-filled array whose pages cost memory only once they are touched.
template <typename T>
class LazyArray {
 public:
  explicit LazyArray(size_t count) : count_(count) {
    void* memory = mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    madvise(memory, count * sizeof(T), MADV_NOHUGEPAGE);
    items_ = static_cast<T*>(memory);
  }
  ~LazyArray() { munmap(items_, count_ * sizeof(T)); }
  LazyArray(const LazyArray&) = delete;
  LazyArray& operator=(const LazyArray&) = delete;

  // Takes the page faults of the first `count` items now. In a virtual machine each costs as much
  // as a stack walk.
  void touch(size_t count) {
    memset(static_cast<void*>(items_), 0, std::min(count, count_) * sizeof(T));
  }

  // Hands back the memory of the items from `first` on, which become zero. It rounds up to a page.
  void releaseFrom(size_t first) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t start = (first * sizeof(T) + page - 1) / page * page;
    if (start < count_ * sizeof(T))
      madvise(reinterpret_cast<char*>(items_) + start, count_ * sizeof(T) - start, MADV_DONTNEED);
  }

  T& operator[](size_t index) const { return items_[index]; }
  T* data() const { return items_; }
  size_t size() const { return count_; }

 private:
  T* items_;
  size_t count_;
};

}  // namespace fleetflame
