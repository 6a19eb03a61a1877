#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "output/function.h"
#include "table/stack_table.h"

namespace fleetflame {

// Stacks that outlive their window, as those of a snapshot do. Each is kept once, and its frames
// are named when it arrives, since their classes may unload. Used by the agent's thread only.
class KeptStacks : public FrameNamer {
 public:
  struct Stack {
    std::vector<Frame> frames;
    std::string className;
    uint64_t hash = 0;
    int users = 0;
  };

  explicit KeptStacks(FrameNamer& namer) : namer_(namer) {}

  // Keeps the sample's frames and class. Each call needs a `release`.
  Stack* keep(const Sample& sample);
  void release(Stack* stack);

  // Of stacks and names. The caller bounds it, by releasing stacks and forgetting their names.
  size_t heldBytes() const { return stackBytes_ + nameBytes_; }
  // Looks at every frame, so it is for when heldBytes is too high, or all is released.
  void forgetUnusedNames();

  // A frame of a kept stack, as it was named then.
  Function describe(const Frame& frame) override;

 private:
  struct Name {
    Function function;
    bool isUsed = false;
  };

  FrameNamer& namer_;
  std::unordered_map<uint64_t, Stack> stacks_;
  std::unordered_map<uintptr_t, Name> names_;
  size_t stackBytes_ = 0;
  size_t nameBytes_ = 0;
};

}  // namespace fleetflame
