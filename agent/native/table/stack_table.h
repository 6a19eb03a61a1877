#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <string_view>

#include "base/system.h"
#include "table/frame.h"

namespace fleetflame {

constexpr size_t kMaxThreadNameBytes = 94;

// One of a few constant things to say of a sample, such as {"thread_state", "lock"}. Its key is
// among those of profile/tags.ts.
struct Label {
  const char* key;
  const char* value;
};

// A thread's stack and what it weighs, in the unit of the profile's type.
struct Sample {
  std::string_view thread;
  const Frame* frames = nullptr;
  int depth = 0;
  int64_t count = 0;
  int64_t weight = 0;
  std::string_view className{};  // What was allocated or locked.
  const Label* label = nullptr;
  uint64_t context = 0;  // The request or named work that the thread was doing, or 0.
};

// Of all but the count and weight. Never 0.
uint64_t hashOf(const Sample& sample);

// Keeps each distinct stack once, with its totals. Any number of signal handlers add to one half
// while a single thread drains the other. All memory is reserved up front.
class StackTable {
 public:
  using Visitor = std::function<void(const Sample&)>;

  // Each half holds up to `maxStacks` (a power of two) stacks of `maxFrames` frames in all.
  StackTable(size_t maxStacks, size_t maxFrames);

  // Never locks, allocates or waits. What does not fit is counted as overflow.
  void add(const Sample& sample);

  // Visits and forgets what was added before the call; overflow is a sample with no frames.
  // Returns how full the half was, from 0 to 1. If a writer is stalled inside the half, its
  // content is left for the next call.
  double drain(const Visitor& visit);
  bool isDrainPending() const { return drainPending_; }

 private:
  double drainOneHalf(const Visitor& visit);

  struct Slot {
    std::atomic<uint64_t> hash;
    std::atomic<int64_t> count;
    std::atomic<int64_t> weight;
  };

  // Lies in the arena, followed by the thread's and the class's names and then the frames.
  struct alignas(sizeof(Frame)) Record {
    Slot* slot;  // Null if another writer stored the same stack first.
    uint32_t depth;
    uint16_t threadBytes;
    uint16_t classBytes;
    const Label* label;
    uint64_t context;
  };

  struct Half {
    Half(size_t maxStacks, size_t maxFrames) : slots(maxStacks * 2), arena(maxFrames) {
      slots.touch(slots.size());
      arena.touch(maxFrames / 32);
    }
    bool add(const Sample& sample);
    Record* store(const Sample& sample);
    double drain(const Visitor& visit);

    LazyArray<Slot> slots;
    LazyArray<Frame> arena;
    std::atomic<size_t> arenaUsed{0};
    std::atomic<size_t> stacks{0};
    std::atomic<int> writers{0};
    Slot overflow{};
  };

  Half halves_[2];
  std::atomic<int> active_{0};
  bool drainPending_ = false;
};

}  // namespace fleetflame
