#pragma once

#include <atomic>
#include <cstdint>

#include "base/system.h"
#include "table/frame.h"

namespace fleetflame {

// Remembers which methods are inlined at a pc. Decoding that takes a dozen reads for each method,
// and after 10 ms of other work every one misses the processor's caches. Signal handlers share it
// without waiting: a busy entry is a miss.
class FrameCache {
 public:
  FrameCache() { entries_.touch(entries_.size()); }

  // `compileId` tells apart the methods that the JVM puts at one address over time.
  bool pushTo(FrameBuffer& out, uintptr_t pc, int compileId) const;
  void remember(uintptr_t pc, int compileId, const Frame* frames, int count);

 private:
  static constexpr int kMaxFrames = 29;
  static constexpr size_t kEntries = 4096;

  struct Entry {
    std::atomic<uint32_t> version;  // Odd while it is being written.
    std::atomic<int> compileId;
    std::atomic<uintptr_t> pc;
    std::atomic<int> count;
    std::atomic<uint16_t> bcisPlusOne[kMaxFrames];
    std::atomic<uintptr_t> methods[kMaxFrames];
  };

  Entry& entryFor(uintptr_t pc) const;

  LazyArray<Entry> entries_{kEntries};
};

}  // namespace fleetflame
