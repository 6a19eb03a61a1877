#pragma once

#include <cstdint>
#include <string_view>

namespace fleetflame {

constexpr uint64_t kHashSeed = 0x243f6a8885a308d3;

inline uint64_t mixHash(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 32U);
}

// Names files in the spool, so it must stay the same in every release.
inline uint64_t hashText(std::string_view text) {
  uint64_t hash = kHashSeed;
  for (const char letter : text) hash = mixHash(hash, static_cast<uint8_t>(letter));
  return hash;
}

}  // namespace fleetflame
