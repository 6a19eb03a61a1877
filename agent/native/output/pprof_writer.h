#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/pair_map.h"

namespace fleetflame {

// The values are also the ids of the mappings that carry the kinds.
enum class FrameKind : uint32_t { kJava = 1, kNative, kJvm, kMarker };

struct ProfileType {
  const char* name;
  const char* unit;
};

// The string ids of a sample's labels. A value of 0 is no label.
struct LabelIds {
  uint32_t key;
  uint32_t value;
};
using SampleLabels = std::array<LabelIds, 3>;
using RequestLabels = std::array<LabelIds, 4>;

void appendVarint(std::string& bytes, uint64_t value);

// Encodes a perftools.profiles.Profile. Protobuf allows fields in any order, so strings, functions
// and locations are written as they first appear and nothing is kept but their ids.
class PprofWriter {
 public:
  PprofWriter(const ProfileType& type, int64_t period);

  uint32_t stringId(std::string_view text);
  // Returns an id that no string has if `text` was never written.
  uint32_t findString(std::string_view text);
  uint32_t functionId(std::string_view name, std::string_view file);
  uint32_t locationId(FrameKind kind, uint32_t function, int32_t line);

  // `locations` is location ids as varints, leaf first.
  void addSample(std::string_view locations, const SampleLabels& labels, int64_t count,
                 int64_t weight, const RequestLabels& ofRequest = {});
  void addComment(std::string_view key, std::string_view value);
  void addTime(int64_t startNanos, int64_t durationNanos);

  const std::string& bytes() const { return bytes_; }

 private:
  struct Written {
    uint32_t start;  // In bytes_.
    uint32_t bytes;
  };

  bool holds(uint32_t stringId, std::string_view text) const;

  std::string bytes_;
  // From a string's hash, and how many others had that hash before it, to its id plus one.
  PairMap stringIds_;
  std::vector<Written> strings_;
  PairMap functions_;
  PairMap locations_;
};

}  // namespace fleetflame
