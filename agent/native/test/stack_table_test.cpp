#include "table/stack_table.h"

#include <pthread.h>

#include <csignal>
#include <map>
#include <thread>
#include <vector>

#include "test/check.h"

namespace fleetflame {
namespace {

// Everything about stack `n` follows from n, so a torn copy shows.
void addStack(StackTable& table, int n, std::string_view thread = "worker") {
  Frame frames[40];
  const int depth = 1 + n % 40;
  for (int i = 0; i < depth; i++) frames[i] = Frame::java(n, i);
  table.add({thread, frames, depth, 1, n});
}

struct Tally {
  std::map<int, int64_t> counts;
  int64_t overflowCount = 0;
  int64_t count = 0;
  int64_t weight = 0;
  int entries = 0;

  double drain(StackTable& table) {
    return table.drain([&](const Sample& sample) {
      count += sample.count;
      weight += sample.weight;
      if (sample.depth == 0) {
        overflowCount += sample.count;
        return;
      }
      const auto n = static_cast<int>(sample.frames[0].id);
      CHECK(sample.depth == 1 + n % 40 && sample.weight == n * sample.count);
      for (int i = 0; i < sample.depth; i++) {
        CHECK(sample.frames[i].id == sample.frames[0].id && sample.frames[i].bci == i);
      }
      counts[n] += sample.count;
      entries++;
    });
  }
};

TEST(keepsEachStackOnce) {
  StackTable table(64, 4096);
  for (int i = 0; i < 30; i++) addStack(table, 1 + i % 3);
  Tally tally;
  tally.drain(table);
  CHECK(tally.entries == 3 && tally.counts[2] == 10 && tally.weight == 60);
  tally.drain(table);
  tally.drain(table);
  CHECK(tally.count == 30);
}

TEST(tellsStacksApartByThreadBytecodeAndType) {
  StackTable table(64, 4096);
  const std::string_view longName = "a name longer than one frame";
  for (const Frame& frame : {Frame::java(8, -1), Frame::java(8, 1), Frame::native(8)}) {
    for (const std::string_view thread : {std::string_view(), longName})
      table.add({thread, &frame, 1, 1, 1});
  }
  std::map<std::string, int> entries;
  table.drain([&](const Sample& sample) { entries[std::string(sample.thread)]++; });
  CHECK(entries.size() == 2 && entries[""] == 3 && entries[std::string(longName)] == 3);
}

TEST(countsWhatDoesNotFitAndRecovers) {
  for (const auto& [stacks, frames] : {std::pair{8, 4096}, std::pair{1024, 100}}) {
    StackTable table(stacks, frames);
    for (int n = 1; n <= 100; n++) addStack(table, n);
    addStack(table, 1);
    Tally full;
    CHECK(full.drain(table) > 0.9);
    CHECK(full.overflowCount > 50 && full.count == 101 && full.weight == 5051 &&
          full.counts[1] == 2);

    Tally later;
    later.drain(table);
    addStack(table, 30);
    later.drain(table);
    CHECK(later.count == 1 && later.counts[30] == 1);
  }
}

TEST(losesNothingWhileThreadsAddAndOneDrains) {
  constexpr int kThreads = 4;
  constexpr int kStacks = 200;
  constexpr int kRounds = 100;
  StackTable table(128, 2048);  // Small enough to overflow too.
  std::atomic<int> running{kThreads};
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int t = 0; t < kThreads; t++) {
    threads.emplace_back([&] {
      for (int i = 0; i < kStacks * kRounds; i++) addStack(table, 1 + i % kStacks);
      running--;
    });
  }
  Tally tally;
  while (running > 0) tally.drain(table);
  for (std::thread& thread : threads) thread.join();
  tally.drain(table);
  tally.drain(table);
  CHECK(tally.count == int64_t{kThreads} * kStacks * kRounds);
  CHECK(tally.weight == int64_t{kThreads} * kRounds * kStacks * (kStacks + 1) / 2);
}

StackTable* signalledTable = nullptr;
std::atomic<int> handled{0};

TEST(takesSamplesFromASignalThatInterruptsTheDrain) {
  StackTable table(64, 4096);
  signalledTable = &table;
  signal(SIGUSR1, [](int) { addStack(*signalledTable, 1 + handled++ % 20); });
  addStack(table, 1);
  int64_t count = 0;
  for (int round = 0; round < 50; round++) {
    table.drain([&](const Sample& sample) {
      count += sample.count;
      if (round < 49) raise(SIGUSR1);
    });
  }
  CHECK(handled == 49 && count == 50);
}

TEST(cutsAStackAtTheDepthLimit) {
  std::vector<Frame> memory(FrameBuffer::kCapacity);
  FrameBuffer frames(memory.data());
  for (int i = 0; i < kMaxDepth; i++) frames.push(Frame::native(i));
  CHECK(!frames.truncated());
  frames.push(Frame::native(1));
  frames.push(Frame::native(2));
  CHECK(frames.depth() == kMaxDepth + 1 &&
        frames.root().id == Frame::marker(marker::kTruncated).id);
}

}  // namespace
}  // namespace fleetflame
