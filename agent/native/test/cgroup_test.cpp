#include "signals/cgroup.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/files.h"
#include "test/check.h"

namespace fleetflame {
namespace {

// A folder that stands for both /proc/self and the mounted groups.
class Machine {
 public:
  Machine() { CHECK(mkdtemp(root_.data()) != nullptr); }
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine() { removeAll(root_); }

  const std::string& root() const { return root_; }

  void write(const std::string& folder, const std::string& name, const std::string& text) const {
    CHECK(makeFolders(root_ + folder) && publishFile(root_ + folder, name, text));
  }

 private:
  static void removeAll(const std::string& path) {
    for (const std::string& name : listFolder(path)) removeAll(std::string(path) + "/" + name);
    remove(path.c_str());
  }

  std::string root_ = "/tmp/fleetflame-cgroup-XXXXXX";
};

TEST(version2CountsTheLimitsOfGroupsAbove) {
  const Machine machine;
  machine.write("", "mountinfo",
                "30 1 0:26 / " + machine.root() + "/c\\040g rw shared:4 - cgroup2 cgroup2 rw\n");
  machine.write("", "cgroup", "0::/pod/app:1\n");
  machine.write("/c g/pod", "cpu.max", "50000 100000\n");
  machine.write("/c g/pod", "memory.max", "4096\n");
  machine.write("/c g/pod", "cpu.stat", "usage_usec 9\nthrottled_usec 100\n");
  machine.write("/c g/pod/app:1", "cpu.max", "max 100000\n");
  machine.write("/c g/pod/app:1", "memory.max", "max\n");
  machine.write("/c g/pod/app:1", "cpu.stat", "usage_usec 9\nthrottled_usec 0\n");
  Cgroup cgroup(machine.root());
  cgroup.refresh();
  CHECK(cgroup.memoryLimitBytes() == 4096 && cgroup.takeThrottledNanos() == 0);

  machine.write("/c g/pod", "cpu.stat", "usage_usec 9\nthrottled_usec 350\n");
  machine.write("/c g/pod/app:1", "cpu.stat", "usage_usec 9\nthrottled_usec 20\n");
  machine.write("/c g/pod/app:1", "memory.max", "1024\n");
  cgroup.refresh();
  CHECK(cgroup.memoryLimitBytes() == 1024 && cgroup.takeThrottledNanos() == 250000);
  CHECK(cgroup.takeThrottledNanos() == 0);
}

TEST(version1IsFoundInAContainerBesideVersion2) {
  const Machine machine;
  const auto mount = [&](const std::string& point, const std::string& rest) {
    return "30 1 0:26 /docker/ab " + machine.root() + point + " ro - " + rest + "\n";
  };
  machine.write("", "mountinfo",
                mount("/unified", "cgroup2 cgroup2 rw") + mount("/set", "cgroup cgroup rw,cpuset") +
                    mount("/cpu", "cgroup cgroup rw,cpu,cpuacct") +
                    mount("/memory", "cgroup cgroup rw,memory"));
  machine.write("", "cgroup", "4:memory:/docker/ab\n2:cpu,cpuacct:/docker/ab\n0::/docker/ab\n");
  machine.write("/cpu", "cpu.cfs_quota_us", "50000\n");
  machine.write("/cpu", "cpu.stat", "nr_throttled 1\nthrottled_time 7\n");
  machine.write("/memory", "memory.limit_in_bytes", "9223372036854771712\n");
  Cgroup cgroup(machine.root());
  cgroup.refresh();
  CHECK(cgroup.memoryLimitBytes() == -1);

  machine.write("/cpu", "cpu.stat", "nr_throttled 2\nthrottled_time 1007\n");
  machine.write("/memory", "memory.stat", "rss 1\nhierarchical_memory_limit 8192\n");
  cgroup.refresh();
  CHECK(cgroup.memoryLimitBytes() == 8192 && cgroup.takeThrottledNanos() == 1000);
}

TEST(withNoCgroupNothingIsKnown) {
  const Machine machine;
  Cgroup cgroup(machine.root());
  cgroup.refresh();
  CHECK(cgroup.memoryLimitBytes() == -1 && cgroup.takeThrottledNanos() == -1);
}

}  // namespace
}  // namespace fleetflame
