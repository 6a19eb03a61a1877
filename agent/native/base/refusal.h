#pragma once

#include <stdexcept>
#include <string>

namespace fleetflame {

// What Agent_OnAttach returns; docs/spool.md promises these numbers.
enum class Status {
  kSampling = 0,
  kBadOptions = 1,
  kAlreadyLoaded = 2,
  kNoSpool = 3,
  kUnsupported = 4,
  kBusy = 5
};

// Why the agent will not run. The program goes on without it.
class Refusal : public std::runtime_error {
 public:
  Refusal(Status status, const std::string& why) : std::runtime_error(why), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

}  // namespace fleetflame
