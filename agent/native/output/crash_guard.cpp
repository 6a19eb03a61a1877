#include "output/crash_guard.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <ctime>

#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"

namespace fleetflame {
namespace {

constexpr time_t kEvidenceSeconds = time_t{7} * 24 * 3600;
constexpr std::string_view kBeforeReason = R"({"reason":")";

const char* signalName(int signal) {
  if (signal == SIGSEGV) return "SIGSEGV";
  return signal == SIGBUS ? "SIGBUS" : "SIGABRT";
}

bool writeEvidence(const std::string& path, const std::string& beforeSignal, int signal) {
  const File file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  for (const char* part : {beforeSignal.c_str(), signalName(signal), R"( in a stack walk"})"}) {
    if (write(file.fd(), part, strlen(part)) < 0) break;
  }
  return file.isOpen();
}

}  // namespace

CrashGuard::CrashGuard(const std::string& spool, const std::string& service)
    : guardPath_(spool + "/guard/" + toHex(mixHash(hashText(service), geteuid())) + ".json"),
      beforeSignal_(std::string(kBeforeReason) + "JVM " + std::to_string(getpid()) + " died of ") {}

std::string CrashGuard::evidence() const {
  struct stat status {};
  if (lstat(guardPath_.c_str(), &status) != 0 || status.st_uid != geteuid()) return "";
  if (time(nullptr) - status.st_mtime > kEvidenceSeconds) {
    unlink(guardPath_.c_str());
    return "";
  }
  const std::string json = readSmallFile(guardPath_);
  std::string reason = "a JVM died in a stack walk";
  if (startsWith(json, kBeforeReason)) {
    reason = json.substr(kBeforeReason.size());
    reason = reason.substr(0, reason.find('"'));
  }
  return "crash guard: " + reason + "; delete " + guardPath_ + " or give mode=async to try again";
}

bool CrashGuard::record(int signal) const {
  writeEvidence(runPath_, beforeSignal_, signal);
  return writeEvidence(guardPath_, beforeSignal_, signal);
}

void CrashGuard::retract(bool madeGuardFile) const {
  unlink(runPath_.c_str());
  if (madeGuardFile) unlink(guardPath_.c_str());
}

}  // namespace fleetflame
