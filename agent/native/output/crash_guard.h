#pragma once

#include <string>

namespace fleetflame {

// Evidence that a JVM died in a stack walk, so that the next ones of its service stop walking.
class CrashGuard {
 public:
  CrashGuard(const std::string& spool, const std::string& service);

  // Why to start in safepoint mode, or "" if there is no recent evidence.
  std::string evidence() const;

  void setRunFolder(const std::string& folder) { runPath_ = folder + "/crash.json"; }

  // Both are safe in a signal handler. record returns whether it made the guard's file.
  bool record(int signal) const;
  void retract(bool madeGuardFile) const;

 private:
  std::string guardPath_;
  std::string runPath_;
  std::string beforeSignal_;
};

}  // namespace fleetflame
