#include "control/control_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "base/text.h"

namespace fleetflame {
namespace {

constexpr int64_t kMaxControlBytes = 64 << 10;
constexpr int64_t kMaxStoppedBytes = 1 << 20;

// On failure sets errno. A link or a pipe under that name is neither followed nor waited for.
bool readWhole(const std::string& path, int64_t maxBytes, std::string& into) {
  const File file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file.isOpen() || fstat(file.fd(), &status) != 0) return false;
  errno = S_ISREG(status.st_mode) ? EFBIG : EINVAL;
  if (!S_ISREG(status.st_mode) || status.st_size > maxBytes) return false;
  std::string text(status.st_size, '\0');
  errno = EIO;
  if (read(file.fd(), text.data(), text.size()) != status.st_size) return false;
  into = std::move(text);
  return true;
}

std::string probeJson(const ProbeState& probe) {
  return JsonObject()
      .text("pattern", probe.pattern)
      .text("state", probe.state)
      .number("methods", probe.methods)
      .text("message", probe.message)
      .str();
}

}  // namespace

ControlFiles::ControlFiles(RunFolder& folder, const Options& options, std::string service)
    : folder_(folder), options_(options), service_(std::move(service)) {}

DesiredState ControlFiles::read() {
  // A process that is out of file descriptors for a moment keeps what it was told.
  const std::string path = folder_.path() + "/control";
  const bool isThere = access(path.c_str(), F_OK) == 0;
  std::string problem;
  if (!isThere) {
    control_.clear();
  } else if (!readWhole(path, kMaxControlBytes, control_)) {
    problem = "The control file cannot be read: " + lastError();
  }
  DesiredState desired =
      readDesiredState(control_, options_, clockNanos(CLOCK_REALTIME) / kMillisecond);
  if (!problem.empty()) desired.problems.push_back(problem);
  const bool isControlled = isThere && (problem.empty() || !control_.empty());
  if (!isControlled && isStopped()) desired.switchOff();
  return desired;
}

bool ControlFiles::isStopped() {
  const std::string path = folder_.spool() + "/stopped";
  struct stat file {};
  struct stat spool {};
  // In a spool that several users share, one must not be able to stop the others.
  if (lstat(path.c_str(), &file) != 0 || stat(folder_.spool().c_str(), &spool) != 0 ||
      (file.st_uid != 0 && file.st_uid != geteuid() && file.st_uid != spool.st_uid)) {
    return false;
  }
  const std::array<int64_t, 4> version{static_cast<int64_t>(file.st_ino), file.st_size,
                                       file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
  std::string text;
  if (version != stoppedVersion_ && readWhole(path, kMaxStoppedBytes, text)) {
    stoppedVersion_ = version;
    stopped_ = listsService(text, service_);
  }
  return stopped_;
}

void ControlFiles::report(const DesiredState& desired, Types inForce,
                          std::vector<std::string> problems, const std::vector<ProbeState>& probes,
                          bool asSignOfLife) {
  std::vector<std::string> types;
  for (const Type type : kAllTypes) {
    if (inForce[type]) types.push_back(jsonString(kProfileTypes[type].name));
  }
  problems.insert(problems.begin(), desired.problems.begin(), desired.problems.end());
  for (std::string& problem : problems) problem = jsonString(problem);
  std::vector<std::string> states;
  states.reserve(probes.size());
  for (const ProbeState& probe : probes) states.push_back(probeJson(probe));
  JsonObject applied;
  applied.text("revision", desired.revision)
      .flag("sampling", desired.sampling)
      .flag("expired", desired.expired)
      .array("types", types);
  for (const Type type : kAllTypes)
    applied.number(kProfileTypes[type].interval.appliedField, desired.settings.intervals[type]);
  const std::string json = applied.array("problems", problems).array("probes", states).str();
  if (json == reported_ && !asSignOfLife &&
      access((folder_.path() + "/applied.json").c_str(), F_OK) == 0) {
    return;
  }
  reported_ = folder_.publish("applied.json", json) ? json : "";
}

}  // namespace fleetflame
