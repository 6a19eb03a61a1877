#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "hotspot/vm_structs.h"

namespace fleetflame {

// The addresses of 64-bit numbers that the JVM keeps for life.
using Counters = std::vector<uintptr_t>;

// -1 if there are none.
int64_t sumOf(const Counters& counters);

// The counters that jstat shows. They are read in the JVM's memory, so they need no hsperfdata
// file. With -XX:-UsePerfData there are none.
class PerfCounters {
 public:
  explicit PerfCounters(const VmStructs& vm);

  // Those of these names that exist.
  Counters named(std::initializer_list<std::string_view> names) const;
  Counters matching(std::string_view prefix, std::string_view suffix) const;

 private:
  struct Entry {
    std::string_view name;
    uintptr_t address;
  };

  std::vector<Entry> entries_;
};

}  // namespace fleetflame
