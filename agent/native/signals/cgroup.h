#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fleetflame {

// The limits of this process's control group, of version 1 or 2, and of the groups above it that
// the process can see. Each number is -1 if it is not known.
class Cgroup {
 public:
  // `proc` is the folder that has the files `cgroup` and `mountinfo`.
  explicit Cgroup(std::string proc = "/proc/self");

  // Looks again for the process's groups and their limits, which can change while it runs.
  void refresh();

  // The time throttled since the last call, or since the first refresh.
  int64_t takeThrottledNanos();

  // The lowest limit, as of the last refresh. Also -1 if there is none.
  int64_t memoryLimitBytes() const { return memoryLimitBytes_; }

 private:
  struct Mount {
    std::string root;
    std::string point;
    // Between commas, or empty for version 2.
    std::string controllers;
  };

  // The process's own group first.
  std::vector<std::string> foldersOf(const std::string& controller,
                                     const std::string& memberships) const;

  std::string proc_;
  std::vector<Mount> mounts_;
  // By file, what it said last.
  std::map<std::string, int64_t> throttledNanos_;
  int64_t memoryLimitBytes_ = -1;
};

// The number after the first `key` that starts a line of `text`, or -1.
int64_t numberAfter(const std::string& text, const std::string& key);

}  // namespace fleetflame
