#include "requests/thread_contexts.h"

#include <pthread.h>

#include <array>
#include <atomic>

#include "base/system.h"

namespace fleetflame {
namespace {

// Both kinds of thread id are given out in sequence, so they need no hash.
constexpr size_t kThreadPlaces = 16384;
constexpr size_t kMaxProbes = 64;
constexpr size_t kUnmountedSets = 16384;
constexpr int kVacated = -1;
constexpr int64_t kBeingWritten = -1;
constexpr size_t kCacheLineBytes = 64;

struct alignas(kCacheLineBytes) ThreadContext {
  std::atomic<uint64_t> value;
};

struct Unmounted {
  std::atomic<int64_t> threadId;
  std::atomic<uint64_t> context;
};
using UnmountedSet = std::array<Unmounted, kCacheLineBytes / sizeof(Unmounted)>;

struct Tables {
  LazyArray<std::atomic<int>> tids{kThreadPlaces};
  LazyArray<ThreadContext> contexts{kThreadPlaces};  // Of the thread in the same place of `tids`.
  LazyArray<UnmountedSet> unmounted{kUnmountedSets};
  std::atomic<bool> hasVirtualThreads{false};
  pthread_key_t ownContext = 0;
};

std::atomic<Tables*> contextTables{nullptr};  // Never destroyed.
std::atomic<void (*)(int)> announceThread{nullptr};

// Runs when the thread ends.
void vacate(void* own) {
  const Tables& tables = *contextTables;
  auto* context = static_cast<ThreadContext*>(own);
  context->value = 0;
  tables.tids[context - tables.contexts.data()] = kVacated;
}

ThreadContext* claimPlace(const Tables& tables) {
  const int tid = currentTid();
  for (size_t probe = 0; probe < kMaxProbes; probe++) {
    const size_t place = (tid + probe) % kThreadPlaces;
    int found = tables.tids[place];
    if (found > 0 || !tables.tids[place].compare_exchange_strong(found, tid)) continue;
    ThreadContext* own = &tables.contexts[place];
    if (pthread_setspecific(tables.ownContext, own) != 0) {
      vacate(own);
      break;
    }
    if (const auto announce = announceThread.load()) announce(tid);
    return own;
  }
  return nullptr;
}

// A full set gives up its oldest thread, which may have ended with a scope left open.
void keepUnmounted(UnmountedSet& set, int64_t threadId, uint64_t context) {
  for (size_t tries = 0; tries < set.size(); tries++) {
    Unmounted* chosen = nullptr;
    int64_t lowest = INT64_MAX;
    for (Unmounted& entry : set) {
      const int64_t id = entry.threadId.load(std::memory_order_relaxed);
      if (id == kBeingWritten || id >= lowest) continue;
      chosen = &entry;
      lowest = id;
    }
    if (chosen == nullptr || !chosen->threadId.compare_exchange_strong(lowest, kBeingWritten))
      continue;
    chosen->context.store(context, std::memory_order_release);
    chosen->threadId.store(threadId, std::memory_order_release);
    return;
  }
}

}  // namespace

void prepareThreadContexts() {
  if (contextTables != nullptr) return;
  auto* tables = new Tables;
  if (pthread_key_create(&tables->ownContext, vacate) != 0) {
    delete tables;
    throw std::bad_alloc();
  }
  contextTables = tables;
}

void announceThreadsTo(void (*announce)(int tid)) {
  announceThread = announce;
}

uint64_t contextOfThread(int tid) {
  const Tables* tables = contextTables;
  if (tables == nullptr || tid <= 0) return 0;
  for (size_t probe = 0; probe < kMaxProbes; probe++) {
    const size_t place = (tid + probe) % kThreadPlaces;
    const int found = tables->tids[place];
    if (found == 0) break;
    if (found != tid) continue;
    const uint64_t context = tables->contexts[place].value;
    return tables->tids[place] == tid ? context : 0;
  }
  return 0;
}

uint64_t currentContext() {
  const Tables* tables = contextTables;
  if (tables == nullptr) return 0;
  const auto* own = static_cast<ThreadContext*>(pthread_getspecific(tables->ownContext));
  return own != nullptr ? own->value.load(std::memory_order_relaxed) : 0;
}

uint64_t setCurrentContext(uint64_t context) {
  const Tables* tables = contextTables;
  if (tables == nullptr) return 0;
  auto* own = static_cast<ThreadContext*>(pthread_getspecific(tables->ownContext));
  if (own == nullptr && context != 0) own = claimPlace(*tables);
  if (own == nullptr) return 0;
  const uint64_t before = own->value.load(std::memory_order_relaxed);
  own->value.store(context, std::memory_order_release);
  return before;
}

uint64_t contextOfUnmounted(int64_t javaThreadId) {
  const Tables* tables = contextTables;
  if (tables == nullptr || !tables->hasVirtualThreads || javaThreadId <= 0) return 0;
  for (const Unmounted& entry : tables->unmounted[javaThreadId % kUnmountedSets]) {
    if (entry.threadId != javaThreadId) continue;
    const uint64_t context = entry.context;
    return entry.threadId == javaThreadId ? context : 0;
  }
  return 0;
}

void onVirtualThreadUnmount(int64_t javaThreadId) {
  const uint64_t context = currentContext();
  if (context == 0) return;
  Tables& tables = *contextTables;
  if (!tables.hasVirtualThreads) tables.hasVirtualThreads = true;
  keepUnmounted(tables.unmounted[javaThreadId % kUnmountedSets], javaThreadId, context);
  setCurrentContext(0);
}

void onVirtualThreadMount(int64_t javaThreadId) {
  Tables& tables = *contextTables;
  if (!tables.hasVirtualThreads) tables.hasVirtualThreads = true;
  uint64_t kept = 0;
  for (Unmounted& entry : tables.unmounted[javaThreadId % kUnmountedSets]) {
    if (entry.threadId != javaThreadId) continue;
    const uint64_t context = entry.context;
    int64_t expected = javaThreadId;
    if (entry.threadId.compare_exchange_strong(expected, 0)) kept = context;
  }
  setCurrentContext(kept);
}

void forgetContextsIfVirtual() {
  const Tables* tables = contextTables;
  if (tables == nullptr || !tables->hasVirtualThreads) return;
  for (size_t place = 0; place < kThreadPlaces; place++) {
    if (tables->tids[place] > 0) tables->contexts[place].value = 0;
  }
  for (size_t i = 0; i < kUnmountedSets; i++) {
    for (Unmounted& entry : tables->unmounted[i]) {
      if (entry.threadId > 0) entry.threadId = 0;
    }
  }
}

void forEachContextInUse(const std::function<void(uint64_t)>& visit) {
  const Tables* tables = contextTables;
  if (tables == nullptr) return;
  for (size_t place = 0; place < kThreadPlaces; place++) {
    if (tables->tids[place] > 0) visit(tables->contexts[place].value);
  }
  if (!tables->hasVirtualThreads) return;
  for (size_t i = 0; i < kUnmountedSets; i++) {
    for (const Unmounted& entry : tables->unmounted[i]) {
      if (entry.threadId > 0) visit(entry.context);
    }
  }
}

}  // namespace fleetflame
