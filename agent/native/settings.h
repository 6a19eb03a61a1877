#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <iterator>
#include <tuple>

#include "base/clock.h"
#include "output/pprof_writer.h"

namespace fleetflame {

// How often a type is sampled: a time, a size or a count, as its unit is.
struct Interval {
  const char* option;
  const char* appliedField;
  int64_t usual;
  int64_t least;
  int64_t most;
  const char* advice;
};

// Where a type gets its stacks. The agent's own walker needs HotSpot's layout, and the timers.
enum class Stacks : uint8_t { kFromSampler, kFromJvmti, kFromOwnWalker };

struct SampledType : ProfileType {
  bool isOnByDefault;
  Stacks stacks;
  Interval interval;
};

// A new type needs its entry here, and an EventSampler that registers itself.
// In the order of kProfileTypes. profile/profile-types.ts describes the same types to the server.
enum Type : uint8_t { kCpu, kWall, kAlloc, kLock, kLive, kLiveNative, kExceptions };

inline constexpr SampledType kProfileTypes[] = {
    // interval=TIME (10ms): CPU time between a thread's samples. Below the kernel's tick, which is
    // often 4 ms, one stack counts as several samples.
    {{"cpu", "nanoseconds"},
     true,
     Stacks::kFromSampler,
     {"interval", "intervalNanos", 10 * kMillisecond, kMillisecond, kSecond,
      "give a time from 1ms to 1s, such as 10ms"}},
    // wall-interval=TIME (40ms): Elapsed time between looks at each thread, for `wall` and for
    // virtual threads in `lock`. It grows when rounds would cost too much.
    {{"wall", "nanoseconds"},
     true,
     Stacks::kFromOwnWalker,
     {"wall-interval", "wallIntervalNanos", 40 * kMillisecond, kMillisecond, 10 * kSecond,
      "give a time from 1ms to 10s, such as 40ms"}},
    // alloc-interval=SIZE (512k): Bytes allocated between samples, on average.
    {{"alloc", "bytes"},
     true,
     Stacks::kFromJvmti,
     {"alloc-interval", "allocIntervalBytes", 512 << 10, 1 << 10, 1 << 30,
      "give a size from 1k to 1g, such as 512k"}},
    // lock-interval=TIME (100us): A wait this long gets a sample, and shorter ones share one.
    {{"lock", "nanoseconds"},
     true,
     Stacks::kFromJvmti,
     {"lock-interval", "lockIntervalNanos", kMillisecond / 10, 1000, kSecond,
      "give a time from 1us to 1s, such as 100us"}},
    // live-interval=SIZE (512k): Bytes allocated between the objects that `live` watches, on
    // average.
    {{"live", "bytes"},
     false,
     Stacks::kFromJvmti,
     {"live-interval", "liveIntervalBytes", 512 << 10, 1 << 10, 1 << 30,
      "give a size from 1k to 1g, such as 512k"}},
    // live_native-interval=SIZE (64k): Native bytes allocated between samples, on average.
    {{"live_native", "bytes"},
     false,
     Stacks::kFromOwnWalker,
     {"live_native-interval", "liveNativeIntervalBytes", 64 << 10, 1 << 10, 1 << 30,
      "give a size from 1k to 1g, such as 64k"}},
    // exceptions-interval=N (1): At most one exception in this many gets a sample.
    {{"exceptions", "count"},
     false,
     Stacks::kFromOwnWalker,
     {"exceptions-interval", "exceptionsInterval", 1, 1, 1000000,
      "give a whole number from 1 to 1000000, such as 10"}},
};

inline constexpr auto kAllTypes = [] {
  std::array<Type, std::size(kProfileTypes)> all{};
  for (size_t i = 0; i < all.size(); i++) all[i] = static_cast<Type>(i);
  return all;
}();

using Types = std::bitset<kAllTypes.size()>;

// What to sample and how often: the part of the options that can change while the JVM runs.
struct Settings {
  Settings() {
    for (const Type type : kAllTypes) {
      types[type] = kProfileTypes[type].isOnByDefault;
      intervals[type] = kProfileTypes[type].interval.usual;
    }
  }

  Types types;
  // A type that nobody named, and that this JVM cannot give, is not worth a line on its stderr.
  Types named;
  // By type, in its unit.
  std::array<int64_t, kAllTypes.size()> intervals{};

  bool operator==(const Settings& other) const {
    return std::tie(types, named, intervals) == std::tie(other.types, other.named, other.intervals);
  }
  bool operator!=(const Settings& other) const { return !(*this == other); }
};

}  // namespace fleetflame
