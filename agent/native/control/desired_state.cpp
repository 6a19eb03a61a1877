#include "control/desired_state.h"

#include <algorithm>
#include <charconv>

#include "base/refusal.h"
#include "base/text.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxRevisionBytes = 128;
constexpr size_t kMaxProblems = 16;

template <typename Visit>
void forEachLine(std::string_view text, Visit visit) {
  if (startsWith(text, "\xef\xbb\xbf")) text.remove_prefix(3);
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (!trim(line).empty()) visit(trim(line));
  }
}

int64_t parseUnixMs(std::string_view line, std::string_view text) {
  int64_t ms = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, ms).ptr != end || ms <= 0)
    refuseOption(line, "an expiry is in Unix milliseconds");
  return ms;
}

WantedProbe parseProbe(std::string_view line, std::string_view value) {
  const size_t space = value.find_first_of(" \t");
  if (space == std::string_view::npos) refuseOption(line, "write an expiry, a space and a pattern");
  return {std::string(trim(value.substr(space))), parseUnixMs(line, value.substr(0, space))};
}

}  // namespace

void DesiredState::switchOff() {
  sampling = false;
  settings.types.reset();
  probes.clear();
}

DesiredState readDesiredState(std::string_view control, const Options& own, int64_t nowMs) {
  DesiredState desired;
  desired.settings = own.settings;
  for (const std::string& pattern : own.probes) desired.probes.push_back({pattern, 0});
  const auto apply = [&](std::string_view line) {
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos) refuseOption(line, "write KEY=VALUE");
    const std::string key = lowerCase(trim(line.substr(0, equals)));
    const std::string_view value = trim(line.substr(equals + 1));
    if (key == "revision") {
      desired.revision = cutText(value, kMaxRevisionBytes);
    } else if (key == "sampling") {
      if (lowerCase(value) != "on" && lowerCase(value) != "off")
        refuseOption(line, "use on or off");
      desired.sampling = lowerCase(value) == "on";
    } else if (key == "expires") {
      desired.expired = true;  // What was meant to end must not go on for ever over a bad time.
      desired.expired = parseUnixMs(line, value) <= nowMs;
    } else if (key == "probe") {
      if (desired.probes.size() == own.probes.size() + kMaxProbePatterns)
        refuseOption(line, "there can be at most 32 probes");
      desired.probes.push_back(parseProbe(line, value));
    } else {
      applySetting(line, key, std::string(value), desired.settings);
    }
  };
  forEachLine(control, [&](std::string_view line) {
    try {
      apply(line);
    } catch (const Refusal& refusal) {
      if (desired.problems.size() < kMaxProblems)
        desired.problems.push_back(std::string("The control file has a ") + refusal.what());
    }
  });
  if (desired.expired) desired.settings = own.settings;
  if (!desired.sampling) desired.switchOff();
  return desired;
}

bool listsService(std::string_view stopped, std::string_view service) {
  bool found = false;
  forEachLine(stopped,
              [&](std::string_view line) { found |= line == "*" || line == trim(service); });
  return found;
}

}  // namespace fleetflame
