#pragma once

#include <atomic>
#include <cstdint>

#include "base/system.h"

namespace fleetflame {

// The sampled blocks of native memory that have not been freed, by address. Any thread may use it
// at any moment: it never locks, allocates or waits.
class BlockTable {
 public:
  static constexpr size_t kSlots = 65536;

  struct Block {
    int64_t weight;
    uint64_t stack;  // Its hash.
  };

  // Returns false if there is no room. The address must not be in the table.
  bool add(uintptr_t address, const Block& block) {
    const size_t home = homeOf(address);
    for (size_t i = firstSlot(home); i < firstSlot(home) + kSlotsTried; i++) {
      uintptr_t none = 0;
      if (addresses_[i] != 0 || !addresses_[i].compare_exchange_strong(none, kBeingFilled))
        continue;
      weights_[i] = block.weight;
      stacks_[i] = block.stack;
      blocksByHome_[home]++;
      size_++;
      addresses_[i] = address;
      return true;
    }
    return false;
  }

  // Every free calls this, and most end at its first load.
  void remove(uintptr_t address) {
    const size_t home = homeOf(address);
    if (blocksByHome_[home].load(std::memory_order_relaxed) == 0) return;
    for (size_t i = firstSlot(home); i < firstSlot(home) + kSlotsTried; i++) {
      if (addresses_[i] == address) return empty(i, address);
    }
  }

  void clear() {
    for (size_t i = 0; i < kSlots; i++) {
      const uintptr_t address = addresses_[i];
      if (address > kBeingFilled) empty(i, address);
    }
  }

  // Visits at least the blocks that are there from the start of the call to its end.
  template <typename Visit>
  void forEach(Visit visit) const {
    for (size_t i = 0; i < kSlots; i++) {
      const uintptr_t address = addresses_[i];
      if (address <= kBeingFilled) continue;
      const Block block{weights_[i], stacks_[i]};
      if (addresses_[i] == address) visit(block);
    }
  }

  int size() const { return size_.load(std::memory_order_relaxed); }

 private:
  static constexpr size_t kSlotsTried = 16;
  static constexpr uintptr_t kBeingFilled = 1;

  static size_t homeOf(uintptr_t address) { return (address * 0x9e3779b97f4a7c15) >> 48U; }
  static size_t firstSlot(size_t home) { return home / kSlotsTried * kSlotsTried; }

  void empty(size_t slot, uintptr_t address) {
    const size_t home = homeOf(address);
    if (!addresses_[slot].compare_exchange_strong(address, 0)) return;
    blocksByHome_[home]--;
    size_--;
  }

  LazyArray<std::atomic<uint8_t>> blocksByHome_{kSlots};
  LazyArray<std::atomic<uintptr_t>> addresses_{kSlots};
  LazyArray<std::atomic<int64_t>> weights_{kSlots};
  LazyArray<std::atomic<uint64_t>> stacks_{kSlots};
  std::atomic<int> size_{0};
};

}  // namespace fleetflame
