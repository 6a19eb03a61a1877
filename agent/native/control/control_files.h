#pragma once

#include <array>
#include <string>
#include <vector>

#include "control/desired_state.h"
#include "output/spool.h"

namespace fleetflame {

// The agent's side of `control`, `stopped` and `applied.json`; see docs/spool.md.
class ControlFiles {
 public:
  ControlFiles(RunFolder& folder, const Options& options, std::string service);

  DesiredState read();

  // Writes applied.json if it would differ or is gone, or if `asSignOfLife`.
  void report(const DesiredState& desired, Types inForce, std::vector<std::string> problems,
              const std::vector<ProbeState>& probes, bool asSignOfLife);

 private:
  bool isStopped();

  RunFolder& folder_;
  const Options& options_;
  const std::string service_;
  std::string control_;  // The last text that could be read.
  std::array<int64_t, 4> stoppedVersion_{};
  bool stopped_ = false;
  std::string reported_;
};

}  // namespace fleetflame
