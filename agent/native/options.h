#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "settings.h"

namespace fleetflame {

constexpr size_t kMaxProbePatterns = 32;

enum class Mode { kAuto, kAsync, kSafepoint };

struct Options {
  std::string service;
  std::string spool;  // Empty for the user's default.
  int64_t spoolLimitBytes = int64_t{64} << 20U;
  Settings settings;
  std::vector<std::string> probes;
  int64_t windowNanos = 10 * kSecond;
  Mode mode = Mode::kAuto;
  std::string reason;
  bool useAgct = true;
  std::map<std::string, std::string> labels;
};

// Throws a Refusal that names the option at fault.
Options parseOptions(std::string_view text);

// Returns false if `key`, in lower case, is not one of the settings. `option` is for the Refusal.
bool applySetting(std::string_view option, const std::string& key, const std::string& value,
                  Settings& settings);

[[noreturn]] void refuseOption(std::string_view option, const std::string& advice);

}  // namespace fleetflame
