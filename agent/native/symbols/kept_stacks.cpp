#include "symbols/kept_stacks.h"

#include <utility>

namespace fleetflame {
namespace {

// A map's node, and what malloc adds to it and to its strings.
constexpr size_t kEntryOverheadBytes = 192;

size_t bytesOf(const KeptStacks::Stack& stack) {
  return kEntryOverheadBytes + stack.frames.size() * sizeof(Frame) + stack.className.size();
}

size_t bytesOf(const Function& function) {
  size_t bytes = kEntryOverheadBytes + function.name.size() + function.file.size() +
                 function.lines.size() * sizeof(LineStart);
  for (const InlinedSource& source : function.inlinedSources)
    bytes += sizeof(source) + source.name.size() + source.file.size();
  return bytes;
}

}  // namespace

KeptStacks::Stack* KeptStacks::keep(const Sample& sample) {
  const uint64_t hash = hashOf({{}, sample.frames, sample.depth, 0, 0, sample.className});
  auto entry = stacks_.find(hash);
  if (entry == stacks_.end()) {
    Stack stack{{sample.frames, sample.frames + sample.depth}, std::string(sample.className), hash};
    for (const Frame& frame : stack.frames) {
      if (frame.type == Frame::Type::kMarker || names_.count(frame.id) != 0) continue;
      nameBytes_ +=
          bytesOf(names_.emplace(frame.id, Name{namer_.describe(frame)}).first->second.function);
    }
    entry = stacks_.emplace(hash, std::move(stack)).first;
    stackBytes_ += bytesOf(entry->second);
  }
  entry->second.users++;
  return &entry->second;
}

void KeptStacks::release(Stack* stack) {
  if (stack == nullptr || --stack->users > 0) return;
  stackBytes_ -= bytesOf(*stack);
  stacks_.erase(uint64_t{stack->hash});
}

void KeptStacks::forgetUnusedNames() {
  for (const auto& [hash, stack] : stacks_) {
    for (const Frame& frame : stack.frames) {
      if (const auto name = names_.find(frame.id); name != names_.end()) name->second.isUsed = true;
    }
  }
  for (auto name = names_.begin(); name != names_.end();) {
    if (std::exchange(name->second.isUsed, false)) {
      ++name;
    } else {
      nameBytes_ -= bytesOf(name->second.function);
      name = names_.erase(name);
    }
  }
}

Function KeptStacks::describe(const Frame& frame) {
  const auto name = names_.find(frame.id);
  return name != names_.end() ? name->second.function : Function::marker(marker::kUnknownMethod);
}

}  // namespace fleetflame
