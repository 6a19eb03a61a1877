#pragma once

#include <cstdint>
#include <vector>

#include "base/hash.h"

namespace fleetflame {

// Maps two integers to a non-zero id. It is probed for every frame of every stack, where
// std::unordered_map's node per entry would double the agent thread's time.
class PairMap {
 public:
  // Returns the id stored for the pair, calling `make` for it the first time.
  template <typename Make>
  uint32_t intern(uint64_t first, uint32_t second, Make make) {
    if (used_ * 2 >= entries_.size()) grow();
    Entry& entry = find(first, second);
    if (entry.id == 0) {
      entry = {first, second, make()};
      used_++;
    }
    return entry.id;
  }

  // Returns 0 for a pair that was never interned.
  uint32_t idOf(uint64_t first, uint32_t second) { return used_ == 0 ? 0 : find(first, second).id; }

  size_t size() const { return used_; }

 private:
  struct Entry {
    uint64_t first;
    uint32_t second;
    uint32_t id;
  };

  Entry& find(uint64_t first, uint32_t second) {
    const size_t mask = entries_.size() - 1;
    for (size_t i = mixHash(mixHash(kHashSeed, first), second);; i++) {
      Entry& entry = entries_[i & mask];
      if (entry.id == 0 || (entry.first == first && entry.second == second)) return entry;
    }
  }

  void grow() {
    std::vector<Entry> old(entries_.empty() ? 256 : entries_.size() * 2);
    old.swap(entries_);
    for (const Entry& entry : old) {
      if (entry.id != 0) find(entry.first, entry.second) = entry;
    }
  }

  std::vector<Entry> entries_;
  size_t used_ = 0;
};

}  // namespace fleetflame
