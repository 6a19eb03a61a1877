#include "probes/probes.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include "base/clock.h"
#include "probes/call_windows.h"
#include "probes/instrumenter.h"
#include "probes/pattern.h"
#include "probes/probe.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxProbes = 16;
constexpr size_t kMaxClasses = 1000;
constexpr int64_t kTickNanos = 200 * kMillisecond;
// All probes together may use this share of one core. Each may run ahead of that by the allowance.
constexpr int64_t kBudgetPercent = 5;
constexpr int64_t kAllowanceNanos = 2 * kSecond;
// The first measurement of the cost has to get the probe compiled; later ones only refine it.
constexpr int kCostRounds = 20;
constexpr int64_t kFirstCostNanos = 100 * kMillisecond;
constexpr int kEarlyCostMeasurements = 10;
// How long counters outlive their probe, for calls that were under way when it came out.
constexpr int64_t kLingerNanos = 10 * kSecond;

}  // namespace

class Probes::Running {
 public:
  Running(JavaVM* vm, RunFolder& folder) : vm_(vm), folder_(folder) {}

  void setWanted(JNIEnv* jni, const std::vector<WantedProbe>& wanted);
  void tick(JNIEnv* jni);
  void endWindow(JNIEnv* jni);
  std::vector<ProbeState> states() const;

 private:
  void load(JNIEnv* jni);
  std::string obstacleTo(JNIEnv* jni, const std::string& pattern);
  std::vector<std::string> patternsIn() const;
  void apply(JNIEnv* jni);
  void measureCost(JNIEnv* jni, int rounds);
  MethodCalls& takeCalls(JNIEnv* jni, const ProbedMethod& method);
  void chargeForCalls(JNIEnv* jni, int64_t elapsedNanos);

  JavaVM* vm_;
  RunFolder& folder_;
  std::vector<Probe> probes_;
  ProbedMethods methods_;
  std::unique_ptr<ProbeClasses> classes_;
  std::unique_ptr<Instrumenter> instrumenter_;
  std::string loadFailure_;
  int64_t callCostNanos_ = 0;
  int costMeasurements_ = 0;
  int64_t lastTickNanos_ = 0;
  std::vector<std::string> applied_;
  int64_t windowStartNanos_ = 0;
  int64_t windows_ = 0;
  std::map<int, MethodCalls> window_;
  std::map<std::string, int64_t> unchargedCalls_;
  std::map<int, int64_t> unwantedSinceNanos_;
};

void Probes::Running::load(JNIEnv* jni) {
  if (instrumenter_ || !loadFailure_.empty()) return;
  try {
    jvmtiEnv* jvmti = retransformingJvmti(vm_);
    if (jvmti == nullptr) throw std::runtime_error("this JVM cannot change loaded classes");
    classes_ = std::make_unique<ProbeClasses>(jni, methods_);
    // This also initialises all that a probe uses, which a thread short of stack must not be left
    // to.
    const int64_t until = clockNanos(CLOCK_MONOTONIC) + kFirstCostNanos;
    do {
      measureCost(jni, kCostRounds);
    } while (clockNanos(CLOCK_MONOTONIC) < until);
    if (callCostNanos_ == 0) throw std::runtime_error("this JVM would not run the probes' classes");
    instrumenter_ = std::make_unique<Instrumenter>(jvmti, *classes_, methods_);
    lastTickNanos_ = clockNanos(CLOCK_MONOTONIC);
  } catch (const std::runtime_error& failure) {
    loadFailure_ = failure.what();
  }
}

void Probes::Running::measureCost(JNIEnv* jni, int rounds) {
  const int64_t nanos = classes_->measureCost(jni, rounds);
  if (nanos > 0) callCostNanos_ = nanos;
}

std::string Probes::Running::obstacleTo(JNIEnv* jni, const std::string& pattern) {
  std::string fault = pattern::fault(pattern);
  if (!fault.empty()) return fault;
  if (patternsIn().size() >= kMaxProbes) return "a JVM takes at most 16 probes at a time";
  load(jni);
  if (!instrumenter_) return loadFailure_;
  const auto [classes, methods] = instrumenter_->reachOf(jni, pattern);
  const auto room = static_cast<size_t>(ProbedMethods::kMaxWanted - methods_.wantedCount());
  if (methods <= room && classes <= kMaxClasses) return "";
  return "it matches " + std::to_string(methods) + " methods in " + std::to_string(classes) +
         " classes, and a JVM takes at most 1000 of each; narrow it";
}

std::vector<std::string> Probes::Running::patternsIn() const {
  std::vector<std::string> patterns;
  for (const Probe& probe : probes_) {
    if (probe.isIn()) patterns.push_back(probe.wanted.pattern);
  }
  return patterns;
}

// A change ends the window, so that its calls over its length are a true rate.
void Probes::Running::apply(JNIEnv* jni) {
  std::vector<std::string> patterns = patternsIn();
  if (!instrumenter_ || patterns == applied_) return;
  const bool isAdding = patterns.size() > applied_.size();
  if (isAdding) endWindow(jni);
  instrumenter_->setPatterns(jni, patterns);
  if (!isAdding) endWindow(jni);
  if (applied_.empty()) windowStartNanos_ = clockNanos(CLOCK_MONOTONIC);
  applied_ = std::move(patterns);
}

void Probes::Running::setWanted(JNIEnv* jni, const std::vector<WantedProbe>& wanted) {
  // Of several requests for one pattern, the longest counts.
  std::vector<WantedProbe> fresh;
  const auto find = [&](const std::string& pattern) {
    return std::find_if(fresh.begin(), fresh.end(),
                        [&](const WantedProbe& each) { return each.pattern == pattern; });
  };
  for (const WantedProbe& each : wanted) {
    const auto same = find(each.pattern);
    if (same == fresh.end()) {
      fresh.push_back(each);
    } else if (same->expiresMs != 0 && (each.expiresMs == 0 || each.expiresMs > same->expiresMs)) {
      *same = each;
    }
  }

  // One that has ended gets another try only with a new expiry.
  std::vector<Probe> kept;
  for (Probe probe : probes_) {
    const auto same = find(probe.wanted.pattern);
    if (same == fresh.end() || (!probe.isIn() && same->expiresMs != probe.wanted.expiresMs))
      continue;
    probe.wanted = *same;
    kept.push_back(std::move(probe));
    fresh.erase(same);
  }
  probes_ = std::move(kept);
  apply(jni);

  for (const WantedProbe& each : fresh) {
    Probe probe;
    probe.wanted = each;
    if (probe.hasExpired()) {
      probe.end("expired", "");
    } else if (const std::string obstacle = obstacleTo(jni, each.pattern); !obstacle.empty()) {
      probe.end("refused", obstacle);
    }
    probes_.push_back(std::move(probe));
    apply(jni);
  }
}

MethodCalls& Probes::Running::takeCalls(JNIEnv* jni, const ProbedMethod& method) {
  MethodCalls& into =
      window_.try_emplace(method.id, MethodCalls{method.name, method.file, 0, 0, {}}).first->second;
  int64_t& uncharged = unchargedCalls_[method.name];
  const int64_t calls = classes_->takeCalls(jni, method.id);
  into.calls += calls;
  uncharged += calls;
  return into;
}

void Probes::Running::chargeForCalls(JNIEnv* jni, int64_t elapsedNanos) {
  for (const ProbedMethod& method : methods_.open()) takeCalls(jni, method);
  std::vector<std::pair<int64_t, std::string>> called;
  for (const auto& [name, calls] : std::exchange(unchargedCalls_, {})) {
    if (calls > 0) called.emplace_back(calls, name);
  }
  std::sort(called.rbegin(), called.rend());

  const auto shares = static_cast<int64_t>(std::max<size_t>(1, patternsIn().size()));
  for (Probe& probe : probes_) {
    int64_t calls = 0;
    std::string busiest;
    for (const auto& [count, name] : called) {
      if (!probe.matches(name)) continue;
      if (calls == 0) busiest = name;
      calls += count;
    }
    const int64_t spentNanos = calls * callCostNanos_;
    const int64_t budgetNanos = elapsedNanos * kBudgetPercent / 100 / shares;
    probe.overspentNanos = std::max<int64_t>(0, probe.overspentNanos + spentNanos - budgetNanos);
    if (calls == 0 || probe.overspentNanos <= kAllowanceNanos) continue;
    probe.end("removed", "it cost too much: " + std::to_string(calls * kSecond / elapsedNanos) +
                             " calls a second at up to " + std::to_string(callCostNanos_) +
                             " ns each, most of all in " + busiest +
                             "; probe methods that are called less often");
  }
}

void Probes::Running::tick(JNIEnv* jni) {
  if (!instrumenter_) return;
  const int64_t now = clockNanos(CLOCK_MONOTONIC);
  if (now - lastTickNanos_ < kTickNanos) return;
  instrumenter_->catchUp(jni);
  if (costMeasurements_ < kEarlyCostMeasurements) {
    costMeasurements_++;
    measureCost(jni, kCostRounds);
  }
  chargeForCalls(jni, now - std::exchange(lastTickNanos_, now));
  const std::string turnedAway = methods_.takeTurnedAway();
  for (Probe& probe : probes_) {
    if (!probe.isIn()) continue;
    const std::string problems = methods_.problemsOf(probe.wanted.pattern);
    if (probe.saidProblems.empty() && !problems.empty()) probe.say(": " + problems);
    probe.saidProblems = problems;
    if (probe.hasExpired()) {
      probe.end("expired", "");
    } else if (probe.matches(turnedAway)) {
      probe.end("removed",
                "it came to match too many methods; a JVM takes 1000 at a time, and 30000 in its "
                "life; narrow it");
    }
  }
  apply(jni);
}

void Probes::Running::endWindow(JNIEnv* jni) {
  if (!instrumenter_) return;
  const int64_t now = clockNanos(CLOCK_MONOTONIC);
  const int64_t elapsedNanos = now - std::exchange(windowStartNanos_, now);
  // With no probe in, it holds only the times of calls that were still under way.
  const int64_t durationNanos = applied_.empty() ? kMillisecond : elapsedNanos;
  const int64_t startNanos = clockNanos(CLOCK_REALTIME) - durationNanos;
  bool isWorthWriting = false;
  for (const ProbedMethod& method : methods_.open()) {
    MethodCalls& into = takeCalls(jni, method);
    classes_->takeTimes(jni, method.id, into);
    isWorthWriting = isWorthWriting || method.isWanted || into.calls > 0 || into.nanos > 0;
    if (method.isWanted) {
      unwantedSinceNanos_.erase(method.id);
    } else if (now - unwantedSinceNanos_.try_emplace(method.id, now).first->second > kLingerNanos &&
               methods_.close(method.id)) {
      classes_->close(jni, method.id);
      unwantedSinceNanos_.erase(method.id);
    }
  }
  const std::map<int, MethodCalls> methods = std::exchange(window_, {});
  if (!isWorthWriting) return;
  writeCallWindows(folder_, {windows_++, startNanos, durationNanos}, methods, callCostNanos_);
  measureCost(jni, 2);
}

std::vector<ProbeState> Probes::Running::states() const {
  const std::vector<ProbedMethod> open = methods_.open();
  std::vector<ProbeState> states;
  for (const Probe& probe : probes_) {
    const std::string& pattern = probe.wanted.pattern;
    const auto count =
        static_cast<int>(std::count_if(open.begin(), open.end(), [&](const ProbedMethod& method) {
          return method.isWanted && probe.matches(method.name);
        }));
    if (!probe.isIn()) {
      states.push_back({pattern, probe.ending, 0, probe.message});
    } else {
      states.push_back(
          {pattern, count > 0 ? "active" : "waiting", count, methods_.problemsOf(pattern)});
    }
  }
  return states;
}

void Probes::prepareAtLaunch(JavaVM* vm) {
  retransformingJvmti(vm);
}

Probes::Probes(JavaVM* vm, RunFolder& folder) : running_(std::make_unique<Running>(vm, folder)) {}

Probes::~Probes() = default;

void Probes::setWanted(JNIEnv* jni, const std::vector<WantedProbe>& wanted) {
  running_->setWanted(jni, wanted);
}

void Probes::tick(JNIEnv* jni) {
  running_->tick(jni);
}

void Probes::endWindow(JNIEnv* jni) {
  running_->endWindow(jni);
}

std::vector<ProbeState> Probes::states() const {
  return running_->states();
}

}  // namespace fleetflame
