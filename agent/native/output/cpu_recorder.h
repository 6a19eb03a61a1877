#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "output/spool.h"
#include "output/window_profile.h"
#include "sampling/sampler.h"

namespace fleetflame {

// Turns a sampler's output into the spool's `cpu` windows. Used by the agent's thread only.
class CpuRecorder {
 public:
  // `cpuBeforeNanos` is the process's CPU time that no window should account for.
  CpuRecorder(Sampler& sampler, RunFolder& folder, std::string mode, int64_t intervalNanos,
              int64_t cpuBeforeNanos);

  // Returns the nanoseconds until it should be called again.
  int64_t collect();

  void writeWindow(int64_t sequence, int64_t startNanos, int64_t durationNanos,
                   int64_t evictedWindows);

  // For when memory ran out halfway: counts the window as lost.
  void abandonWindow();

 private:
  WindowProfile& window();

  Sampler& sampler_;
  RunFolder& folder_;
  std::string mode_;
  int64_t intervalNanos_;
  std::unique_ptr<WindowProfile> window_;
  int64_t accountedNanos_;
  int64_t ownCpuNanos_ = 0;
};

}  // namespace fleetflame
