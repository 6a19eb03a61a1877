#include "table/block_table.h"

#include <thread>
#include <vector>

#include "test/check.h"

namespace fleetflame {
namespace {

TEST(blocksThatThreadsAddAndRemoveAtOnceLeaveOnlyTheKept) {
  constexpr uintptr_t kThreads = 4;
  constexpr uintptr_t kBlocks = 20000;
  BlockTable table;
  std::vector<std::thread> threads;
  for (uintptr_t owner = 1; owner <= kThreads; owner++) {
    threads.emplace_back([&table, owner] {
      for (uintptr_t i = 0; i < kBlocks; i++) {
        const uintptr_t address = owner << 32U | i * 16;
        CHECK(table.add(address, {static_cast<int64_t>(owner), owner}));
        if (i % 10 != 0) table.remove(address);
        table.remove(address + 8);
      }
    });
  }
  table.forEach([](const BlockTable::Block& block) { CHECK(block.weight > 0); });
  for (std::thread& thread : threads) thread.join();

  int64_t weights[kThreads + 1] = {};
  table.forEach([&](const BlockTable::Block& block) { weights[block.stack] += block.weight; });
  for (uintptr_t owner = 1; owner <= kThreads; owner++)
    CHECK(weights[owner] == static_cast<int64_t>(owner * kBlocks / 10));
  CHECK(table.size() == kThreads * kBlocks / 10);
  table.clear();
  CHECK(table.size() == 0);
}

}  // namespace
}  // namespace fleetflame
