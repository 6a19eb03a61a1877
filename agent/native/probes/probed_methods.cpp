#include "probes/probed_methods.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "probes/pattern.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxProblems = 100;
constexpr size_t kMaxProblemBytes = 400;

}  // namespace

void ProbedMethods::setPatterns(std::vector<std::string> patterns) {
  const std::lock_guard lock(mutex_);
  patterns_ = std::move(patterns);
  wantedCount_ = 0;
  for (auto& [id, method] : open_) {
    // One that is wanted again counts from when it is rewritten.
    method.isWanted = method.isWanted && anyMatches(method.name);
    if (method.isWanted) wantedCount_++;
  }
  for (auto each = classesByProblem_.begin(); each != classesByProblem_.end();) {
    each = anyMayMatchIn(each->second) ? std::next(each) : classesByProblem_.erase(each);
  }
}

bool ProbedMethods::anyMatches(const std::string& method) const {
  return std::any_of(patterns_.begin(), patterns_.end(),
                     [&](const std::string& each) { return pattern::matches(each, method); });
}

bool ProbedMethods::anyMayMatchIn(const std::string& className) const {
  return std::any_of(patterns_.begin(), patterns_.end(),
                     [&](const std::string& each) { return pattern::mayMatchIn(each, className); });
}

bool ProbedMethods::mayWantIn(const std::string& className) const {
  const std::lock_guard lock(mutex_);
  return anyMayMatchIn(className);
}

bool ProbedMethods::wants(const std::string& method) const {
  const std::lock_guard lock(mutex_);
  return anyMatches(method);
}

int ProbedMethods::wantedCount() const {
  const std::lock_guard lock(mutex_);
  return wantedCount_;
}

int ProbedMethods::add(const std::string& method, const std::string& file) {
  const std::lock_guard lock(mutex_);
  if (!anyMatches(method)) return -1;
  const auto known = ids_.find(method);
  const int id = known != ids_.end() ? known->second : static_cast<int>(ids_.size()) + 1;
  const auto opened = open_.find(id);
  if (opened != open_.end() && opened->second.isWanted) return id;
  if (wantedCount_ >= kMaxWanted || static_cast<size_t>(id) > kMaxEver) {
    turnedAway_ = method;
    return -1;
  }
  ids_.emplace(method, id);
  open_.insert_or_assign(id, ProbedMethod{id, method, file, true});
  wantedCount_++;
  return id;
}

std::string ProbedMethods::takeTurnedAway() {
  const std::lock_guard lock(mutex_);
  return std::exchange(turnedAway_, "");
}

std::vector<ProbedMethod> ProbedMethods::open() const {
  const std::lock_guard lock(mutex_);
  std::vector<ProbedMethod> methods;
  methods.reserve(open_.size());
  for (const auto& [id, method] : open_) methods.push_back(method);
  return methods;
}

bool ProbedMethods::close(int id) {
  const std::lock_guard lock(mutex_);
  const auto opened = open_.find(id);
  if (opened == open_.end() || anyMatches(opened->second.name)) return false;
  open_.erase(opened);
  return true;
}

void ProbedMethods::note(const std::string& className, const std::string& problem) {
  const std::lock_guard lock(mutex_);
  if (classesByProblem_.size() < kMaxProblems) {
    classesByProblem_.emplace(cutText(problem, kMaxProblemBytes), className);
  }
}

std::string ProbedMethods::problemsOf(const std::string& pattern) const {
  const std::lock_guard lock(mutex_);
  std::string first;
  int count = 0;
  for (const auto& [problem, className] : classesByProblem_) {
    if (pattern::mayMatchIn(pattern, className) && count++ == 0) first = problem;
  }
  return count > 1 ? first + " (and " + std::to_string(count - 1) + " more)" : first;
}

}  // namespace fleetflame
