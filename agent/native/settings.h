#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <tuple>

#include "base/clock.h"
#include "output/pprof_writer.h"

namespace fleetflame {

enum Type : uint8_t { kCpu, kWall, kAlloc, kLock };

inline constexpr std::array<Type, 4> kAllTypes{kCpu, kWall, kAlloc, kLock};
inline constexpr std::array<ProfileType, kAllTypes.size()> kProfileTypes{
    {{"cpu", "nanoseconds"}, {"wall", "nanoseconds"}, {"alloc", "bytes"}, {"lock", "nanoseconds"}}};

using Types = std::bitset<kAllTypes.size()>;

// What to sample and how often: the part of the options that can change while the JVM runs.
struct Settings {
  Types types = Types().set(kCpu).set(kAlloc).set(kLock);
  // A default type that this JVM cannot give is not worth a line on its stderr.
  bool typesWereNamed = false;
  // By type, in its unit.
  std::array<int64_t, kAllTypes.size()> intervals{10 * kMillisecond, 20 * kMillisecond, 512 << 10,
                                                  kMillisecond / 10};

  bool operator==(const Settings& other) const {
    return std::tie(types, typesWereNamed, intervals) ==
           std::tie(other.types, other.typesWereNamed, other.intervals);
  }
  bool operator!=(const Settings& other) const { return !(*this == other); }
};

}  // namespace fleetflame
