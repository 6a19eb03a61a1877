// Measures a profiler from outside, the same way for each. Load it with LD_PRELOAD. It times the
// handlers of profiling signals, and ended threads whose names start with METER_THREADS. If the
// agent is preloaded too, it counts its heap and mappings. Readings go to METER_FILE.

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>

extern "C" {
// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names for its allocator.
void* __libc_malloc(size_t);
void* __libc_realloc(void*, size_t);
void __libc_free(void*);
// NOLINTEND(bugprone-reserved-identifier)
}

namespace {

using Counter = std::atomic<int64_t>;

// meter.ts reads this layout.
struct Readings {
  Counter handlerNanos, signals, heapBytes, peakHeapBytes;
  Counter endedThreadNanos;
  struct {
    Counter start, bytes;
  } mappings[32];
};

struct ThreadStart {
  void* (*run)(void*);
  void* argument;
};

Readings* readings = nullptr;
const char* threadPrefix = nullptr;
uintptr_t libraryStart = 0;
uintptr_t libraryEnd = 0;
struct sigaction wrapped[NSIG];

template <typename Function>
Function* next(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int64_t threadCpuNanos() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

void timedHandler(int signal, siginfo_t* info, void* context) {
  const int64_t start = threadCpuNanos();
  wrapped[signal].sa_sigaction(signal, info, context);
  readings->handlerNanos += threadCpuNanos() - start;
  readings->signals++;
}

bool isMetered(const void* caller) {
  const auto pc = reinterpret_cast<uintptr_t>(caller);
  return pc >= libraryStart && pc < libraryEnd;
}

void countHeap(void* block, int sign) {
  const int64_t now = readings->heapBytes += sign * static_cast<int64_t>(malloc_usable_size(block));
  if (now > readings->peakHeapBytes) readings->peakHeapBytes = now;
}

bool claim(Counter& slot, int64_t value) {
  int64_t unused = 0;
  return slot.compare_exchange_strong(unused, value);
}

void* recordThread(void* data) {
  const ThreadStart start = *static_cast<ThreadStart*>(data);
  __libc_free(data);
  void* result = start.run(start.argument);
  char name[16] = {};
  pthread_getname_np(pthread_self(), name, sizeof(name));
  if (strstr(name, threadPrefix) == name) readings->endedThreadNanos += threadCpuNanos();
  return result;
}

[[gnu::constructor]] void start() {
  const int file = open(getenv("METER_FILE"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (ftruncate(file, sizeof(Readings)) != 0) abort();
  readings = static_cast<Readings*>(
      mmap(nullptr, sizeof(Readings), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  threadPrefix = getenv("METER_THREADS");
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void*) {
        if (strstr(info->dlpi_name, "libfleetflame.so") == nullptr) return 0;
        for (int i = 0; i < info->dlpi_phnum; i++) {
          if ((info->dlpi_phdr[i].p_flags & PF_X) == 0) continue;
          libraryStart = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
          libraryEnd = libraryStart + info->dlpi_phdr[i].p_memsz;
        }
        return 1;
      },
      nullptr);
}

}  // namespace

extern "C" {

int sigaction(int signal, const struct sigaction* action, struct sigaction* old) noexcept {
  static auto* const real = next(sigaction, "sigaction");
  // The flight recorder stops threads with SIGUSR2.
  if (signal != SIGPROF && signal != SIGVTALRM && signal != SIGSTKFLT && signal != SIGUSR2) {
    return real(signal, action, old);
  }
  const struct sigaction before = wrapped[signal];
  struct sigaction timed {};
  if (action != nullptr && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
    timed = wrapped[signal] = *action;
    timed.sa_sigaction = timedHandler;
    action = &timed;
  }
  const int result = real(signal, action, old);
  if (old != nullptr && old->sa_sigaction == timedHandler) *old = before;
  return result;
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                   void* argument) noexcept {
  static auto* const real = next(pthread_create, "pthread_create");
  auto* start = static_cast<ThreadStart*>(__libc_malloc(sizeof(ThreadStart)));
  *start = {run, argument};
  return real(thread, attributes, recordThread, start);
}

void* malloc(size_t bytes) noexcept {
  void* block = __libc_malloc(bytes);
  if (isMetered(__builtin_return_address(0))) countHeap(block, 1);
  return block;
}

void* realloc(void* block, size_t bytes) noexcept {
  if (!isMetered(__builtin_return_address(0))) return __libc_realloc(block, bytes);
  countHeap(block, -1);
  block = __libc_realloc(block, bytes);
  countHeap(block, 1);
  return block;
}

void free(void* block) noexcept {
  if (isMetered(__builtin_return_address(0))) countHeap(block, -1);
  __libc_free(block);
}

void* mmap(void* hint, size_t bytes, int protection, int flags, int file, off_t offset) noexcept {
  const int64_t address = syscall(SYS_mmap, hint, bytes, protection, flags, file, offset);
  if (isMetered(__builtin_return_address(0))) {
    for (auto& mapping : readings->mappings) {
      if (!claim(mapping.start, address)) continue;
      mapping.bytes = static_cast<int64_t>(bytes);
      break;
    }
  }
  return reinterpret_cast<void*>(address);
}

int munmap(void* address, size_t bytes) noexcept {
  if (isMetered(__builtin_return_address(0))) {
    for (auto& mapping : readings->mappings) {
      if (mapping.start == reinterpret_cast<int64_t>(address)) mapping.start = 0;
    }
  }
  return static_cast<int>(syscall(SYS_munmap, address, bytes));
}
}
