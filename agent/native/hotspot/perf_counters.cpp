#include "hotspot/perf_counters.h"

#include <algorithm>
#include <cstring>

#include "base/memory.h"
#include "base/text.h"

namespace fleetflame {
namespace {

// Version 2 of the format, which tools outside the JVM read too.
struct Prologue {
  uint8_t magic[4];
  uint8_t byteOrder, majorVersion, minorVersion, isAccessible;
  uint32_t used, overflow;
  int64_t modified;
  uint32_t firstEntry, entryCount;
};

struct EntryHeader {
  uint32_t length, nameOffset, vectorLength;
  uint8_t type, flags, unit, variability;
  uint32_t dataOffset;
};

constexpr uint8_t kMagic[] = {0xCA, 0xFE, 0xC0, 0xC0};

}  // namespace

int64_t sumOf(const Counters& counters) {
  int64_t sum = 0;
  for (const uintptr_t counter : counters) sum += peek<int64_t>(counter);
  return counters.empty() ? -1 : sum;
}

PerfCounters::PerfCounters(const VmStructs& vm) {
  const uintptr_t startSlot = vm.address({"PerfMemory::_start"});
  const uintptr_t topSlot = vm.address({"PerfMemory::_top"});
  if (startSlot == 0 || topSlot == 0) return;
  const uintptr_t start = peek(startSlot);
  const uintptr_t top = peek(topSlot);
  if (start == 0 || top < start + sizeof(Prologue)) return;
  const auto& prologue = *reinterpret_cast<const Prologue*>(start);
  if (memcmp(prologue.magic, kMagic, sizeof(kMagic)) != 0 || prologue.majorVersion != 2) return;

  for (uintptr_t at = start + prologue.firstEntry; at + sizeof(EntryHeader) <= top;) {
    const EntryHeader entry = *reinterpret_cast<const EntryHeader*>(at);
    if (entry.length < sizeof(EntryHeader) || entry.length > top - at) return;
    if (entry.type == 'J' && entry.vectorLength == 0 && entry.nameOffset < entry.length &&
        entry.dataOffset <= entry.length - sizeof(int64_t)) {
      const auto* name = reinterpret_cast<const char*>(at + entry.nameOffset);
      entries_.push_back(
          {{name, strnlen(name, entry.length - entry.nameOffset)}, at + entry.dataOffset});
    }
    at += entry.length;
  }
}

Counters PerfCounters::named(std::initializer_list<std::string_view> names) const {
  Counters found;
  for (const Entry& entry : entries_) {
    if (std::find(names.begin(), names.end(), entry.name) != names.end())
      found.push_back(entry.address);
  }
  return found;
}

Counters PerfCounters::matching(std::string_view prefix, std::string_view suffix) const {
  Counters found;
  for (const auto& [name, address] : entries_) {
    if (name.size() >= suffix.size() && startsWith(name, prefix) &&
        name.substr(name.size() - suffix.size()) == suffix) {
      found.push_back(address);
    }
  }
  return found;
}

}  // namespace fleetflame
