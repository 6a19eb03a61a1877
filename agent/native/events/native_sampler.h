#pragma once

#include <string>
#include <unordered_map>

#include "events/event_sampler.h"
#include "hooks/malloc_hooks.h"
#include "sampling/caller_stack.h"
#include "sampling/sampler.h"
#include "symbols/kept_stacks.h"
#include "table/block_table.h"

namespace fleetflame {

// Native bytes not yet freed, by the stack that allocated them.
//
// A hook puts a sampled block's stack in the table of stacks, and the block with that stack's hash
// in the table of blocks. The agent's thread keeps the stacks that some block still has.
class NativeSampler : public EventSampler, MallocListener {
 public:
  // Throws a Refusal.
  explicit NativeSampler(const SamplerParts& parts);

  void start(JNIEnv* jni, int64_t intervalBytes) override;
  void stop() override;
  std::string problem() const override;
  void collect(const StackTable::Visitor& add) override;
  bool snapshot(const StackTable::Visitor& add) override;
  FrameNamer* keptNames() override { return &kept_; }

 private:
  struct Totals {
    int64_t count = 0;
    int64_t weight = 0;
  };
  struct Stack {
    std::string thread;
    KeptStacks::Stack* kept;
    int64_t lastSeen;  // The number of the collection.
  };
  // Threads that allocate at once should not share a cache line.
  struct alignas(64) RandomState {
    std::atomic<uint64_t> state;
  };

  void onAllocation(uintptr_t block, size_t bytes) noexcept override;
  void onRelease(uintptr_t block) noexcept override { blocks_.remove(block); }
  void onLibraryLoaded() override { sampler_.refreshLibraries(); }
  void recordBlock(uintptr_t block, int64_t weight) noexcept;
  void keepStack(const Sample& sample);
  void forgetStacksBefore(int64_t collection);
  size_t heldBytes() const;

  Sampler& sampler_;
  const CallerWalker& walker_;
  MallocHooks hooks_;
  BlockTable blocks_;
  LazyArray<RandomState> randomStates_{1024};
  std::atomic<int64_t> intervalBytes_{1};

  bool isOn_ = false;
  int64_t collections_ = 0;
  std::unordered_map<uint64_t, Totals> totals_;  // By stack, as of the last collection.
  std::unordered_map<uint64_t, Stack> stacks_;
  KeptStacks kept_;
};

}  // namespace fleetflame
