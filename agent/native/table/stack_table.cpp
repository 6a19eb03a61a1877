#include "table/stack_table.h"

#include <algorithm>
#include <cstring>

#include "base/hash.h"

namespace fleetflame {
namespace {

constexpr int kMaxProbes = 128;
constexpr int kWriterPatienceMillis = 200;
constexpr size_t kRecordFrames = 2;

size_t framesForName(size_t nameBytes) {
  return (nameBytes + sizeof(Frame) - 1) / sizeof(Frame);
}

}  // namespace

// Stacks are told apart by hash alone. Among the 8,192 that a half holds, the chance of any
// collision is about 1 in 10^12.
uint64_t hashOf(const Sample& sample) {
  uint64_t hash = hashText(sample.thread);
  if (!sample.className.empty()) hash = mixHash(hash, hashText(sample.className));
  hash = mixHash(mixHash(hash, reinterpret_cast<uintptr_t>(sample.label)), sample.context);
  for (int i = 0; i < sample.depth; i++) {
    const Frame& frame = sample.frames[i];
    const uint64_t rest =
        (static_cast<uint64_t>(frame.type) << 32U) | static_cast<uint32_t>(frame.bci);
    hash = mixHash(mixHash(hash, frame.id), rest);
  }
  return hash != 0 ? hash : 1;
}

StackTable::StackTable(size_t maxStacks, size_t maxFrames)
    : halves_{{maxStacks, maxFrames}, {maxStacks, maxFrames}} {}

void StackTable::add(const Sample& sample) {
  // Repeats only if the halves were swapped in between these few instructions.
  for (bool added = false; !added;) {
    const int index = active_;
    Half& half = halves_[index];
    half.writers++;
    added = active_ == index;
    if (added && !half.add(sample)) {
      half.overflow.count += sample.count;
      half.overflow.weight += sample.weight;
    }
    half.writers--;
  }
}

bool StackTable::Half::add(const Sample& sample) {
  const uint64_t hash = hashOf(sample);
  Record* record = nullptr;
  for (int probe = 0; probe < kMaxProbes; probe++) {
    Slot& slot = slots[(hash + probe) & (slots.size() - 1)];
    uint64_t found = slot.hash;
    if (found == 0) {
      if (record == nullptr) record = store(sample);
      if (record == nullptr) return false;
      if (slot.hash.compare_exchange_strong(found, hash)) {
        record->slot = &slot;
        found = hash;
      }
    }
    if (found == hash) {
      slot.count += sample.count;
      slot.weight += sample.weight;
      return true;
    }
  }
  return false;
}

StackTable::Record* StackTable::Half::store(const Sample& sample) {
  static_assert(sizeof(Record) == kRecordFrames * sizeof(Frame));
  if (stacks++ >= slots.size() / 2) return nullptr;
  const size_t nameFrames = framesForName(sample.thread.size() + sample.className.size());
  const size_t needed = kRecordFrames + nameFrames + sample.depth;
  size_t start = arenaUsed;
  do {
    if (start + needed > arena.size()) return nullptr;
  } while (!arenaUsed.compare_exchange_weak(start, start + needed));

  Frame* place = &arena[start];
  char* afterThread = std::copy(sample.thread.begin(), sample.thread.end(),
                                reinterpret_cast<char*>(place + kRecordFrames));
  std::copy(sample.className.begin(), sample.className.end(), afterThread);
  std::copy_n(sample.frames, sample.depth, place + kRecordFrames + nameFrames);
  return new (place) Record{nullptr,
                            static_cast<uint32_t>(sample.depth),
                            static_cast<uint16_t>(sample.thread.size()),
                            static_cast<uint16_t>(sample.className.size()),
                            sample.label,
                            sample.context};
}

double StackTable::drain(const Visitor& visit) {
  // A half left from last time comes first, and holds none of the newer samples.
  if (drainPending_) drainOneHalf(visit);
  return drainOneHalf(visit);
}

double StackTable::drainOneHalf(const Visitor& visit) {
  if (!drainPending_) active_ = 1 - active_;
  drainPending_ = true;
  Half& half = halves_[1 - active_];
  for (int waited = 0; half.writers != 0; waited++) {
    if (waited == kWriterPatienceMillis) return 1;
    usleep(1000);
  }
  const double fill = half.drain(visit);
  drainPending_ = false;
  return fill;
}

double StackTable::Half::drain(const Visitor& visit) {
  const auto take = [&](Slot& slot, Sample sample) {
    slot.hash = 0;
    sample.count = slot.count.exchange(0);
    sample.weight = slot.weight.exchange(0);
    if (sample.count != 0 || sample.weight != 0) visit(sample);
  };
  const size_t used = arenaUsed;
  for (size_t at = 0; at < used;) {
    const auto* record = reinterpret_cast<const Record*>(&arena[at]);
    const std::string_view thread(reinterpret_cast<const char*>(record + 1), record->threadBytes);
    const std::string_view className(thread.end(), record->classBytes);
    at += kRecordFrames + framesForName(thread.size() + className.size());
    if (record->slot != nullptr) {
      take(*record->slot, {thread, &arena[at], static_cast<int>(record->depth), 0, 0, className,
                           record->label, record->context});
    }
    at += record->depth;
  }
  take(overflow, {});
  // A burst must not cost memory for the rest of the run.
  if (used > arena.size() / 4) arena.releaseFrom(arena.size() / 8);
  arenaUsed = 0;
  const auto share = [](size_t part, size_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  return std::min(1.0,
                  std::max(share(used, arena.size()), share(stacks.exchange(0) * 2, slots.size())));
}

}  // namespace fleetflame
