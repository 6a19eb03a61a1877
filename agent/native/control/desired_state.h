#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "options.h"
#include "probes/probes.h"

namespace fleetflame {

// What the agent should be doing: its own options, overlaid with the daemon's `control` file.
struct DesiredState {
  std::string revision;
  bool sampling = true;
  bool expired = false;
  Settings settings;
  std::vector<WantedProbe> probes;
  std::vector<std::string> problems;

  // No types and no probes, whatever else was asked for.
  void switchOff();
};

// `control` is described in docs/spool.md. Bad lines become problems.
DesiredState readDesiredState(std::string_view control, const Options& own, int64_t nowMs);

// Whether the text of `<spool>/stopped` covers this service.
bool listsService(std::string_view stopped, std::string_view service);

}  // namespace fleetflame
