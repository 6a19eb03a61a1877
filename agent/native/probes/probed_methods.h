#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

namespace fleetflame {

struct ProbedMethod {
  int id;
  std::string name;
  std::string file;
  bool isWanted;
};

// Which methods are wanted, and the ids of those that have been probed. Overloads, and classes of
// one name in several loaders, share an id. Threads that load classes use it beside the agent's.
class ProbedMethods {
 public:
  static constexpr int kMaxWanted = 1000;
  // An id is never given to another name, since old code may still run. It must fit 15 bits.
  static constexpr size_t kMaxEver = 30000;

  void setPatterns(std::vector<std::string> patterns);
  bool mayWantIn(const std::string& className) const;
  bool wants(const std::string& method) const;
  int wantedCount() const;

  // Returns its id, from 1, or -1 if it is not wanted or a limit is reached.
  int add(const std::string& method, const std::string& file);
  // A method that was turned away at a limit since the last call, or "".
  std::string takeTurnedAway();

  // Those whose counters are open: the wanted ones, and others until they are closed.
  std::vector<ProbedMethod> open() const;
  // Returns false, and leaves it open, if a pattern matches it again.
  bool close(int id);

  void note(const std::string& className, const std::string& problem);
  // What went wrong in the classes that the pattern is for, or "".
  std::string problemsOf(const std::string& pattern) const;

 private:
  bool anyMatches(const std::string& method) const;
  bool anyMayMatchIn(const std::string& className) const;

  mutable std::mutex mutex_;
  std::vector<std::string> patterns_;
  std::unordered_map<std::string, int> ids_;
  std::map<int, ProbedMethod> open_;
  int wantedCount_ = 0;
  std::string turnedAway_;
  std::map<std::string, std::string> classesByProblem_;
};

}  // namespace fleetflame
