#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace fleetflame {

enum class Mode { kAuto, kAsync, kSafepoint };

struct Options {
  std::string service;
  std::string spool;  // Empty for the user's default.
  int64_t spoolLimitBytes = int64_t{64} << 20U;
  int64_t intervalNanos = 10 * kMillisecond;
  int64_t windowNanos = 10 * kSecond;
  Mode mode = Mode::kAuto;
  std::string reason;
  bool useAgct = true;
  std::map<std::string, std::string> labels;
};

// Throws a Refusal that names the option at fault.
Options parseOptions(std::string_view text);

}  // namespace fleetflame
