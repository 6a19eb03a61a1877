#include "hotspot/frame_cache.h"

#include <algorithm>

#include "base/hash.h"

namespace fleetflame {
namespace {

constexpr unsigned kIdBits = 48;

}  // namespace

FrameCache::Entry& FrameCache::entryFor(uintptr_t pc) const {
  return entries_[mixHash(kHashSeed, pc) % kEntries];
}

bool FrameCache::pushTo(FrameBuffer& out, uintptr_t pc, int compileId) const {
  const Entry& entry = entryFor(pc);
  const uint32_t version = entry.version;
  if (version % 2 != 0 || entry.pc != pc || entry.compileId != compileId) return false;
  const int start = out.depth();
  const int count = entry.count;
  for (int i = 0; i < count; i++) {
    const uint64_t packed = entry.frames[i];
    out.push(Frame::java(packed & ((uint64_t{1} << kIdBits) - 1),
                         static_cast<int32_t>(packed >> kIdBits) - 1));
  }
  if (entry.version == version) return true;
  out.rewind(start);
  return false;
}

void FrameCache::remember(uintptr_t pc, int compileId, const Frame* frames, int count) {
  const auto fits = [](const Frame& frame) {
    return frame.type == Frame::Type::kJava && frame.id >> kIdBits == 0;
  };
  if (count < 1 || count > kMaxFrames || !std::all_of(frames, frames + count, fits)) return;
  Entry& entry = entryFor(pc);
  uint32_t version = entry.version;
  if (version % 2 != 0 || !entry.version.compare_exchange_strong(version, version + 1)) return;
  entry.pc.store(pc, std::memory_order_release);
  entry.compileId.store(compileId, std::memory_order_release);
  entry.count.store(count, std::memory_order_release);
  for (int i = 0; i < count; i++) {
    entry.frames[i].store(frames[i].id | static_cast<uint64_t>(frames[i].bci + 1) << kIdBits,
                          std::memory_order_release);
  }
  entry.version.store(version + 2, std::memory_order_release);
}

}  // namespace fleetflame
