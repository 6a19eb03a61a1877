#pragma once

#include <unordered_map>
#include <vector>

#include "table/stack_table.h"

namespace fleetflame {

// Keeps the stacks of threads that stand still. Those of a pool are all alike, and are kept once.
class SharedStacks {
 public:
  struct Stack {
    std::vector<Frame> frames;
    uint64_t hash = 0;
    int users = 0;
  };

  // Returns null if there is no room.
  Stack* keep(const FrameBuffer& frames) {
    const uint64_t hash = hashOf({{}, frames.data(), frames.depth()});
    auto entry = stacks_.find(hash);
    if (entry == stacks_.end()) {
      if (heldFrames_ + frames.depth() > kMaxFrames) return nullptr;
      entry =
          stacks_.emplace(hash, Stack{{frames.data(), frames.data() + frames.depth()}, hash}).first;
      heldFrames_ += frames.depth();
    }
    entry->second.users++;
    return &entry->second;
  }

  void release(Stack* stack) {
    if (stack == nullptr || --stack->users > 0) return;
    heldFrames_ -= stack->frames.size();
    stacks_.erase(uint64_t{stack->hash});
  }

 private:
  static constexpr size_t kMaxFrames = size_t{128} << 10U;

  std::unordered_map<uint64_t, Stack> stacks_;
  size_t heldFrames_ = 0;
};

}  // namespace fleetflame
