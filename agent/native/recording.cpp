#include "recording.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/refusal.h"
#include "events/lock_sampler.h"
#include "hotspot/this_jvm.h"
#include "locks/lock_watch.h"
#include "sampling/wall_sampler.h"

namespace fleetflame {
namespace {

constexpr size_t kOtherBudgetBytes = size_t{6} << 20U;

}  // namespace

Recording::Recording(JavaVM* vm, JNIEnv* jni, Sampler& sampler, RunFolder& folder,
                     const std::string& mode)
    : vm_(vm),
      jni_(jni),
      sampler_(sampler),
      folder_(folder),
      mode_(mode),
      requests_(vm, jni, folder),
      signals_(vm, jni) {
  settings_.types.reset();
  for (const Type type : kAllTypes) {
    recorders_.emplace_back(kProfileTypes[type], sampler, requests_, folder, mode,
                            type == kCpu ? WindowProfile::kDefaultBudgetBytes : kOtherBudgetBytes);
  }
}

void Recording::roundOffWall() {
  takeRound();
}

bool Recording::watchesVirtualThreads() const {
  return virtualWaits_ != nullptr && (settings_.types[kWall] || settings_.types[kLock]);
}

int64_t Recording::takeRound() {
  int64_t pause = settings_.intervals[kWall];
  VirtualWaits::Outputs outputs;
  if (settings_.types[kWall]) {
    outputs.addWall = recorders_[kWall].adder();
    pause = sampler_.wall()->round(pause, outputs.addWall);
  }
  if (takesEvents(kLock)) {
    outputs.addLock = recorders_[kLock].adder();
    outputs.locks = static_cast<LockSampler*>(events_[kLock]);
  }
  const bool hasVirtualThreads = watchesVirtualThreads() && virtualWaits_->round(pause, outputs);
  if (!hasVirtualThreads && !settings_.types[kWall]) return 0;
  // Uneven pauses keep the rounds from falling into step with a periodic task.
  random_ = mixHash(random_, clockNanos(CLOCK_MONOTONIC));
  return pause * 3 / 4 + static_cast<int64_t>(random_ % (pause / 2));
}

void Recording::stopAllBut(Types kept) {
  for (const Type type : kAllTypes) {
    if (takesEvents(type) && !kept[type]) events_[type]->stop();
  }
  if (kept.none()) requests_.setSampling(false);
  if (!kept[kCpu]) signals_.stop();
  settings_.types &= kept;
  sampler_.configure(jni_, settings_);
}

void Recording::apply(const Settings& wanted, bool countsFromLaunch) {
  if (wanted.types[kCpu] && !settings_.types[kCpu] && !countsFromLaunch) {
    accountedCpuNanos_ = clockNanos(CLOCK_PROCESS_CPUTIME_ID);
    ownCpuNanos_ = clockNanos(CLOCK_THREAD_CPUTIME_ID);
  }
  const Types before = std::exchange(settings_, wanted).types;
  refusals_.clear();
  // Some types use the sampler's walker, which must be ready before their first sample.
  sampler_.configure(jni_, settings_);
  for (const Type type : kAllTypes) {
    recorders_[type].setPeriod(wanted.intervals[type]);
    try {
      if (wanted.types[type]) startType(type, wanted.intervals[type]);
    } catch (const Refusal& refusal) {
      settings_.types.reset(type);
      refusals_.push_back(std::string(kProfileTypes[type].name) +
                          " is unsupported: " + refusal.what());
      if (wanted.named[type]) warnOnce(refusals_.back());
    }
  }
  sampler_.configure(jni_, settings_);
  warnOnce(sampler_.problem());
  if (settings_.types[kWall] && !before[kWall]) sampler_.wall()->start();
  if (virtualWaits_ == nullptr && (settings_.types[kWall] || settings_.types[kLock]))
    virtualWaits_ =
        std::make_unique<VirtualWaits>(sampler_.jvmti(), jni_, sampler_.outsideWalker());
  if (virtualWaits_ != nullptr) virtualWaits_->start();
  if (settings_.types[kLock] && lockWatch_ == nullptr) startLockWatch();
  onSinceLaunch_ = settings_.types & (countsFromLaunch ? settings_.types : onSinceLaunch_);
  requests_.setSampling(settings_.types.any());
  if (settings_.types[kCpu]) signals_.start();
  inThisWindow_ = settings_.types;
  nextCollection_ = nextRound_ = 0;
}

void Recording::checkStacks(Stacks stacks) const {
  if (stacks == Stacks::kFromSampler || sampler_.layout() != nullptr) return;
  // Frames are named up to a second later. An older JVMTI can crash on a class that has gone by
  // then.
  if (!isNewerHotSpot(sampler_.jvmti()))
    throw Refusal(Status::kUnsupported, "safepoint mode gives only cpu");
  if (stacks == Stacks::kFromOwnWalker)
    throw Refusal(Status::kUnsupported, whyLayoutIsUnknown(javaVersionOf(sampler_.jvmti())));
}

void Recording::startType(Type type, int64_t interval) {
  checkStacks(kProfileTypes[type].stacks);
  if (eventSamplerMakers[type] == nullptr) return;
  EventSampler& events = eventSamplerOf(type);
  if (FrameNamer* names = events.keptNames()) recorders_[type].setNamer(*names);
  events.start(jni_, interval);
}

// One that cannot be made is not tried again, since each try leaves a JVMTI environment behind.
EventSampler& Recording::eventSamplerOf(Type type) {
  if (!whyUnmade_[type].empty()) throw Refusal(Status::kUnsupported, whyUnmade_[type]);
  try {
    if (events_[type] == nullptr) events_[type] = eventSamplerMakers[type]({vm_, jni_, sampler_});
  } catch (const Refusal& refusal) {
    whyUnmade_[type] = refusal.what();
    throw;
  }
  return *events_[type];
}

void Recording::startLockWatch() {
  const auto recorderOf = [&](const ProfileType& type) {
    return Recorder(type, sampler_, requests_, folder_, mode_, kOtherBudgetBytes);
  };
  try {
    checkStacks(Stacks::kFromOwnWalker);
    lockWatch_ = new LockWatch(
        jni_, *static_cast<LockSampler*>(events_[kLock]), *sampler_.outsideWalker(), sampler_,
        recorderOf(LockWatch::kHolderType), recorderOf(LockWatch::kDeadlockType));
  } catch (const Refusal& refusal) {
    refusals_.push_back(std::string("lock_holder and deadlocks are unsupported: ") +
                        refusal.what());
  }
}

void Recording::warnOnce(const std::string& problem) {
  if (!problem.empty() && warned_.insert(problem).second) warn(problem);
}

std::vector<std::string> Recording::problems() const {
  std::vector<std::string> problems = refusals_;
  // Windows of cpu count the threads that have no timer themselves.
  if (!settings_.types[kCpu] && !sampler_.problem().empty()) problems.push_back(sampler_.problem());
  for (const Type type : kAllTypes) {
    if (takesEvents(type) && !events_[type]->problem().empty())
      problems.push_back(events_[type]->problem());
  }
  if (watchesVirtualThreads() && !virtualWaits_->problem().empty())
    problems.push_back(virtualWaits_->problem());
  if (watchesLocks() && !lockWatch_->problem().empty()) problems.push_back(lockWatch_->problem());
  if (!requests_.problem().empty()) problems.push_back(requests_.problem());
  return problems;
}

int64_t Recording::collectCpu() {
  return sampler_.collect([this](const Sample& sample) {
    if (!inThisWindow_[kCpu]) return;
    accountedCpuNanos_ += sample.weight;
    recorders_[kCpu].add(sample);
  });
}

int64_t Recording::collect(int64_t now) {
  if (settings_.types.none()) return INT64_MAX;
  // Each time is set before the work too, so that running out of memory does not make a busy loop.
  if (now >= nextRound_) {
    nextRound_ = now + kSecond;
    const int64_t pause = takeRound();
    nextRound_ = pause > 0 ? now + pause : 0;
  }
  if (now >= nextCollection_) {
    nextCollection_ = now + kSecond;
    nextCollection_ = now + collectCpu();
    warnOnce(sampler_.problem());
  }
  if (now >= nextEvents_) {
    nextEvents_ = now + kSecond;
    for (const Type type : kAllTypes) {
      if (takesEvents(type)) events_[type]->collect(recorders_[type].adder());
    }
    settleRequests(now);
  }
  const int64_t nextLockLook = watchesLocks() ? lockWatch_->collect(now) : INT64_MAX;
  return std::min({nextCollection_, nextEvents_, nextLockLook, signals_.collect(now),
                   nextRound_ > 0 ? nextRound_ : INT64_MAX});
}

void Recording::settleRequests(int64_t now) {
  requests_.sweep(now);
  for (Recorder& recorder : recorders_) recorder.settleRequests();
}

void Recording::writeCpuWindow(const WindowSpan& span) {
  // The clock is read first, so that samples taken meanwhile are not counted twice. Samples can
  // run a little ahead of it; later windows then make up for that.
  const int64_t processNanos = clockNanos(CLOCK_PROCESS_CPUTIME_ID);
  collectCpu();
  if (processNanos > accountedCpuNanos_ && !sampler_.isBehind()) {
    const Frame unsampled = Frame::marker(marker::kUnsampled);
    recorders_[kCpu].add({{}, &unsampled, 1, 0, processNanos - accountedCpuNanos_});
    accountedCpuNanos_ = processNanos;
  }
  const SamplerCounts counts = sampler_.endWindow();
  std::vector<Comment> comments;
  signals_.endWindow(comments);
  const int64_t ownCpuBefore = std::exchange(ownCpuNanos_, clockNanos(CLOCK_THREAD_CPUTIME_ID));
  comments.insert(comments.end(),
                  {{"failed_samples", counts.failedSamples},
                   {"untimed_threads", counts.untimedThreads},
                   {"agent_cpu_nanos", counts.handlerNanos + ownCpuNanos_ - ownCpuBefore},
                   {"evicted_windows", std::exchange(evictedWindows_, 0)}});
  recorders_[kCpu].write(span, comments);
}

void Recording::writeWindows(const WindowSpan& span) {
  if (inThisWindow_.any()) {
    const int64_t now = clockNanos(CLOCK_MONOTONIC);
    // Which requests keep their ids depends on which have samples.
    if (inThisWindow_[kCpu] && requests_.hasSpans()) collectCpu();
    settleRequests(now);
    requests_.writeWindow(span, now);
  }
  if (inThisWindow_[kCpu]) {
    writeCpuWindow(span);
  } else if (inThisWindow_.any()) {
    sampler_.endWindow();
  }
  for (const Type type : kAllTypes) {
    if (type == kCpu || !inThisWindow_[type]) continue;
    Recorder& recorder = recorders_[type];
    if (type != kWall) events_[type]->collect(recorder.adder());
    const bool isSnapshot = type != kWall && events_[type]->snapshot(recorder.adder());
    const int64_t failed =
        type == kWall ? sampler_.wall()->endWindow(!settings_.types[kWall], recorder.adder()) +
                            virtualWaits_->takeFailedWallSamples()
                      : events_[type]->takeFailedSamples();
    if (recorder.isEmpty() && !isSnapshot) continue;
    std::vector<Comment> comments{{"failed_samples", failed},
                                  {"evicted_windows", std::exchange(evictedWindows_, 0)}};
    if (type != kWall && events_[type]->missesEarlierEvents())
      comments.push_back({"began_late", onSinceLaunch_[type] ? 0 : 1});
    recorder.write(span, comments);
  }
  if (inThisWindow_[kLock] && lockWatch_ != nullptr) lockWatch_->writeWindow(span);
  inThisWindow_ = settings_.types;
}

void Recording::abandonWindows() {
  for (Recorder& recorder : recorders_) recorder.abandon();
  if (lockWatch_ != nullptr) lockWatch_->abandonWindows();
}

}  // namespace fleetflame
