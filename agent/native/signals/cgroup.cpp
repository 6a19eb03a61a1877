#include "signals/cgroup.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/files.h"
#include "base/text.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxMountInfoBytes = size_t{1} << 20U;
// Version 1 writes a number near 2^63 for no limit.
constexpr int64_t kNoLimitBytes = int64_t{1} << 60U;

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string readMountInfo(const std::string& path) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  char page[4096];
  while (text.size() < kMaxMountInfoBytes) {
    const ssize_t length = read(file.fd(), page, sizeof(page));
    if (length <= 0) break;
    text.append(page, length);
  }
  return text;
}

// In mountinfo, a space or a backslash is a backslash and three octal digits.
std::string unescaped(std::string_view path) {
  std::string plain;
  for (size_t i = 0; i < path.size(); i++) {
    if (path[i] != '\\' || i + 3 >= path.size()) {
      plain += path[i];
      continue;
    }
    plain += static_cast<char>(strtol(std::string(path.substr(i + 1, 3)).c_str(), nullptr, 8));
    i += 3;
  }
  return plain;
}

bool lists(std::string_view names, std::string_view name) {
  const std::vector<std::string_view> parts = split(names, ',');
  return std::find(parts.begin(), parts.end(), name) != parts.end();
}

// -1 for "max", for "-1" and for no file.
int64_t limitIn(const std::string& path) {
  return numberAfter(readSmallFile(path), "");
}

int64_t throttledNanosIn(const std::string& path) {
  const std::string text = readSmallFile(path);
  const int64_t micros = numberAfter(text, "throttled_usec ");
  return micros >= 0 ? micros * 1000 : numberAfter(text, "throttled_time ");
}

}  // namespace

int64_t numberAfter(const std::string& text, const std::string& key) {
  size_t start = 0;
  if (!startsWith(text, key)) {
    start = text.find("\n" + key);
    if (start++ == std::string::npos) return -1;
  }
  const char* digits = text.c_str() + start + key.size();
  char* end = nullptr;
  const int64_t number = strtoll(digits, &end, 10);
  return end == digits ? -1 : number;
}

Cgroup::Cgroup(std::string proc) : proc_(std::move(proc)) {
  const std::string text = readMountInfo(proc_ + "/mountinfo");
  for (const std::string_view line : split(text, '\n')) {
    if (line.find(" - cgroup") == std::string_view::npos) continue;
    // Its root and mount point are the fourth and fifth. It ends with type, source and options.
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const bool isVersion2 = fields[fields.size() - 3] == "cgroup2";
    mounts_.push_back({fields[3] == "/" ? "" : unescaped(fields[3]), unescaped(fields[4]),
                       isVersion2 ? "" : std::string(fields.back())});
  }
}

std::vector<std::string> Cgroup::foldersOf(const std::string& controller,
                                           const std::string& memberships) const {
  std::string path;
  bool isVersion1 = false;
  for (const std::string_view line : split(memberships, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (isVersion1 || fields.size() < 3) continue;
    isVersion1 = lists(fields[1], controller);
    if (isVersion1 || fields[1].empty())
      path = line.substr(fields[0].size() + fields[1].size() + 2);
  }
  // The second is a group outside the process's namespace.
  if (path.empty() || startsWith(path, "/..")) return {};
  if (path == "/") path.clear();
  for (const Mount& mount : mounts_) {
    const bool isItsMount =
        isVersion1 ? lists(mount.controllers, controller) : mount.controllers.empty();
    if (!isItsMount || !startsWith(path + "/", mount.root + "/")) continue;
    std::vector<std::string> folders;
    for (std::string rest = path.substr(mount.root.size());; rest.resize(rest.rfind('/'))) {
      folders.push_back(mount.point + rest);
      if (rest.empty()) return folders;
    }
  }
  return {};
}

void Cgroup::refresh() {
  const std::string memberships = readSmallFile(proc_ + "/cgroup");

  const std::vector<std::string> memoryFolders = foldersOf("memory", memberships);
  int64_t lowest = kNoLimitBytes;
  const auto lower = [&](int64_t limit) { lowest = limit > 0 ? std::min(lowest, limit) : lowest; };
  for (const std::string& folder : memoryFolders) lower(limitIn(folder + "/memory.max"));
  if (!memoryFolders.empty() && limitIn(memoryFolders[0] + "/memory.limit_in_bytes") > 0) {
    // Version 1 also tells the limits of groups that are out of sight.
    lower(numberAfter(readSmallFile(memoryFolders[0] + "/memory.stat"),
                      "hierarchical_memory_limit "));
    lower(limitIn(memoryFolders[0] + "/memory.limit_in_bytes"));
  }
  memoryLimitBytes_ = lowest < kNoLimitBytes ? lowest : -1;

  // Throttling is counted in the group that has the quota, which may be a pod or a slice above.
  const std::vector<std::string> cpuFolders = foldersOf("cpu", memberships);
  std::vector<std::string> files;
  for (const std::string& folder : cpuFolders) {
    if (limitIn(folder + "/cpu.max") > 0 || limitIn(folder + "/cpu.cfs_quota_us") > 0)
      files.push_back(folder + "/cpu.stat");
  }
  if (!cpuFolders.empty()) {
    // From Linux 6.6 on, this one counts what a group out of sight did to the process's own.
    if (files.empty()) files.push_back(cpuFolders[0] + "/cpu.stat.local");
    files.push_back(cpuFolders[0] + "/cpu.stat");
  }
  std::map<std::string, int64_t> throttled;
  for (const std::string& file : files) {
    const auto known = throttledNanos_.find(file);
    const int64_t nanos = known != throttledNanos_.end() ? known->second : throttledNanosIn(file);
    if (nanos >= 0) throttled[file] = nanos;
  }
  throttledNanos_ = std::move(throttled);
}

int64_t Cgroup::takeThrottledNanos() {
  // Groups above one another are often throttled at the same time, so their times do not add up.
  int64_t most = -1;
  for (auto& [file, before] : throttledNanos_) {
    const int64_t nanos = throttledNanosIn(file);
    if (nanos >= 0) most = std::max(most, nanos - std::exchange(before, nanos));
  }
  return most;
}

}  // namespace fleetflame
