#pragma once

#include <cstdint>

#include "base/memory.h"

namespace fleetflame {

// Reads HotSpot's variable-length numbers, used in debug records and line tables.
class CompressedStream {
 public:
  // From JDK 20 no byte of a number is zero.
  CompressedStream(uintptr_t address, int javaVersion)
      : at_(address), excess_(javaVersion >= 20 ? 1 : 0) {}

  uint8_t byte() { return peek<uint8_t>(at_++); }

  uint32_t number() {
    uint32_t sum = 0;
    for (unsigned shift = 0; shift <= 24; shift += 6) {
      const uint32_t next = byte();
      sum += (next - excess_) << shift;
      if (next < 192) break;
    }
    return sum;
  }

  int32_t signedNumber() {
    const uint32_t zigzag = number();
    return static_cast<int32_t>((zigzag >> 1U) ^ -(zigzag & 1U));
  }

 private:
  uintptr_t at_;
  uint32_t excess_;
};

}  // namespace fleetflame
