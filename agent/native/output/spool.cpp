#include "output/spool.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/clock.h"
#include "base/refusal.h"
#include "base/system.h"
#include "base/text.h"

namespace fleetflame {
namespace {

constexpr int64_t kBlockBytes = 4096;
// A run's folder and its JSON files. Evicted runs may take an eighth of the limit on top.
constexpr int64_t kEvictedRunBytes = 5 * kBlockBytes;

struct EndedRun {
  std::string path;
  int64_t modifiedNanos;
  int64_t bytes;
};

int64_t onDisk(int64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

[[noreturn]] void refuseSpool(const std::string& path, const std::string& cause) {
  throw Refusal(Status::kNoSpool, "cannot use the spool " + path + ": " + cause +
                                      "; name a writable folder with spool=DIR");
}

File openFolder(const std::string& path) {
  return File(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

bool exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

std::vector<EndedRun> findEndedRuns(const std::string& runs) {
  std::vector<EndedRun> ended;
  for (const std::string& name : listFolder(runs)) {
    const std::string path = std::string(runs).append("/").append(name);
    const File folder = openFolder(path);
    struct stat status {};
    if (name.size() != 32 || fstat(folder.fd(), &status) != 0 || status.st_uid != geteuid() ||
        !exists(path + "/run.json") || flock(folder.fd(), LOCK_EX | LOCK_NB) != 0) {
      continue;
    }
    EndedRun run{path, status.st_mtim.tv_sec * kSecond + status.st_mtim.tv_nsec, kBlockBytes};
    for (const std::string& file : listFolder(path)) {
      if (fstatat(folder.fd(), file.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
        run.bytes += onDisk(status.st_size);
      }
    }
    ended.push_back(run);
  }
  return ended;
}

// Deletes a run's windows and returns their number. With `keepsNames`, its other files stay, so
// that a daemon can still tell whose samples were lost, and when.
int64_t evict(const EndedRun& run, bool keepsNames) {
  const File folder = openFolder(run.path);
  std::set<std::string> types;
  int64_t windows = 0;
  for (const std::string& file : listFolder(run.path)) {
    const size_t suffix = file.find(".pprof");
    const bool isWindow = suffix != std::string::npos;
    if ((!isWindow && keepsNames) || unlinkat(folder.fd(), file.c_str(), 0) != 0) continue;
    if (!isWindow) continue;
    windows++;
    const size_t type = file.find('.') + 1;
    if (file[0] != '.' && type < suffix) types.insert(file.substr(type, suffix - type));
  }
  if (!keepsNames) {
    rmdir(run.path.c_str());
  } else if (windows > 0) {
    std::string names;
    for (const std::string& type : types) names.append(names.empty() ? "" : "+").append(type);
    const int64_t endMs = run.modifiedNanos / kMillisecond;
    publishFile(run.path, "evicted.json",
                JsonObject().number("endMs", endMs).text("types", names).str());
    // The folder keeps its place in the order of age.
    const timespec modified{run.modifiedNanos / kSecond, run.modifiedNanos % kSecond};
    const timespec times[] = {modified, modified};
    futimens(folder.fd(), times);
  }
  return windows;
}

}  // namespace

std::string prepareSpool(const std::string& option) {
  std::string path = option.empty() ? "/tmp/fleetflame-" + std::to_string(geteuid()) : option;
  if (path[0] != '/') path = workingDirectory() + "/" + path;
  struct stat status {};
  if (!makeFolders(path)) refuseSpool(path, lastError());
  // Anyone can create a name in /tmp before we do.
  if (option.empty() && (lstat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
                         status.st_uid != geteuid())) {
    refuseSpool(path, "it is a link or belongs to another user");
  }
  const bool isShared = stat(path.c_str(), &status) == 0 && (status.st_mode & S_ISVTX) != 0;
  for (const char* name : {"/v1", "/guard"}) {
    const std::string folder = path + name;
    if (mkdir(folder.c_str(), 0700) == 0) {
      if (isShared) fchmod(openFolder(folder).fd(), status.st_mode & 07777U);
    } else if (errno != EEXIST) {
      refuseSpool(path, lastError());
    }
  }
  return path;
}

int64_t evictEndedRuns(const std::string& spool, int64_t limitBytes) {
  std::vector<EndedRun> ended = findEndedRuns(spool + "/v1");
  std::sort(ended.begin(), ended.end(),
            [](const EndedRun& a, const EndedRun& b) { return a.modifiedNanos > b.modifiedNanos; });
  int64_t bytes = 0;
  int64_t windows = 0;
  int64_t roomForNames = limitBytes / 8 / kEvictedRunBytes;
  for (const EndedRun& run : ended) {
    bytes += run.bytes;
    // The newest stays: a run that filled its own limit is a little over this one.
    if (bytes <= limitBytes || &run == &ended.front()) continue;
    windows += evict(run, roomForNames-- > 0);
  }
  return windows;
}

RunFolder::RunFolder(std::string spoolOption, const std::string& runId, std::string runJson,
                     int64_t limitBytes)
    : spoolOption_(std::move(spoolOption)),
      spool_(prepareSpool(spoolOption_)),
      path_(spool_ + "/v1/" + runId),
      runJson_(std::move(runJson)),
      limitBytes_(limitBytes) {
  if (!create()) {
    const std::string cause = lastError();
    rmdir(path_.c_str());
    refuseSpool(spool_, cause);
  }
}

bool RunFolder::create() {
  if (!makeFolders(path_)) return false;
  lock_ = File();
  lock_ = openFolder(path_);
  flock(lock_.fd(), LOCK_EX | LOCK_NB);
  return publishFile(path_, "run.json", runJson_);
}

bool RunFolder::publish(const std::string& name, std::string_view content) {
  try {
    // Cleaners of /tmp delete old files, and whole folders.
    if (!exists(path_ + "/run.json")) {
      prepareSpool(spoolOption_.empty() ? "" : spool_);
      if (!create()) refuseSpool(spool_, lastError());
    }
    if (!publishFile(path_, name, content)) refuseSpool(spool_, lastError());
    warned_ = false;
    return true;
  } catch (const Refusal& refusal) {
    if (!warned_) warn(std::string(refusal.what()) + ". Windows are dropped meanwhile");
    warned_ = true;
    return false;
  }
}

void RunFolder::makeRoom(size_t bytes) {
  // The daemon collects the oldest first, so collected windows leave from the front too.
  while (!written_.empty()) {
    const Written& oldest = written_.front();
    if (writtenBytes_ + onDisk(static_cast<int64_t>(bytes)) > limitBytes_) {
      if (unlink(oldest.path.c_str()) == 0) countDropped(oldest.type, oldest.samples);
    } else if (exists(oldest.path)) {
      return;
    }
    writtenBytes_ -= oldest.bytes;
    written_.pop_front();
  }
}

void RunFolder::writeWindow(int64_t sequence, const char* type, std::string_view pprof,
                            int64_t samples) {
  std::string name = std::to_string(sequence);
  if (name.size() < 8) name.insert(0, 8 - name.size(), '0');
  name.append(".").append(type).append(".pprof");
  if (!publish(name, pprof)) return countDropped(type, samples);
  written_.push_back(
      {path_ + "/" + name, type, onDisk(static_cast<int64_t>(pprof.size())), samples});
  writtenBytes_ += written_.back().bytes;
}

void RunFolder::countDropped(const std::string& type, int64_t samples) {
  droppedWindows_++;
  // Calls and requests are not samples: a dropped window must not read as millions of them lost.
  if (type.rfind("call", 0) != 0 && type != "requests") droppedSamples_ += samples;
  droppedByType_[type] += samples;
}

void RunFolder::writeEnd(int64_t windows) {
  JsonObject byType;
  for (const auto& [type, samples] : droppedByType_) byType.number(type, samples);
  publish("end.json", JsonObject()
                          .number("endMs", clockNanos(CLOCK_REALTIME) / kMillisecond)
                          .number("windows", windows)
                          .number("droppedWindows", droppedWindows_)
                          .number("droppedSamples", droppedSamples_)
                          .object("droppedByType", byType)
                          .str());
}

}  // namespace fleetflame
