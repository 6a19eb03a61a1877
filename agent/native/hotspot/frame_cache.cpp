#include "hotspot/frame_cache.h"

#include <algorithm>

#include "base/hash.h"

namespace fleetflame {

FrameCache::Entry& FrameCache::entryFor(uintptr_t pc) const {
  return entries_[mixHash(kHashSeed, pc) % kEntries];
}

bool FrameCache::pushTo(FrameBuffer& out, uintptr_t pc, int compileId) const {
  const Entry& entry = entryFor(pc);
  const uint32_t version = entry.version;
  if (version % 2 != 0 || entry.pc != pc || entry.compileId != compileId) return false;
  const int start = out.depth();
  const int count = entry.count;
  for (int i = 0; i < count; i++) out.push(Frame::java(entry.methods[i], entry.bcisPlusOne[i] - 1));
  if (entry.version == version) return true;
  out.rewind(start);
  return false;
}

void FrameCache::remember(uintptr_t pc, int compileId, const Frame* frames, int count) {
  const auto fits = [](const Frame& frame) { return frame.type == Frame::Type::kJava; };
  if (count < 1 || count > kMaxFrames || !std::all_of(frames, frames + count, fits)) return;
  Entry& entry = entryFor(pc);
  uint32_t version = entry.version;
  if (version % 2 != 0 || !entry.version.compare_exchange_strong(version, version + 1)) return;
  entry.pc.store(pc, std::memory_order_release);
  entry.compileId.store(compileId, std::memory_order_release);
  entry.count.store(count, std::memory_order_release);
  for (int i = 0; i < count; i++) {
    entry.methods[i].store(frames[i].id, std::memory_order_release);
    entry.bcisPlusOne[i].store(frames[i].bci + 1, std::memory_order_release);
  }
  entry.version.store(version + 2, std::memory_order_release);
}

}  // namespace fleetflame
