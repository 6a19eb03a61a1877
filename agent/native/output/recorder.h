#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "output/spool.h"
#include "output/window_profile.h"

namespace fleetflame {

struct WindowSpan {
  int64_t startNanos;
  int64_t durationNanos;
};

struct Comment {
  const char* key;
  int64_t value;
};

// Gathers the samples of one type and writes them as its windows. Used by the agent's thread only.
class Recorder {
 public:
  Recorder(const ProfileType& type, FrameNamer& namer, RequestTagger& tagger, RunFolder& folder,
           std::string mode, size_t budgetBytes);

  // For the next window that is begun.
  void setPeriod(int64_t period) { period_ = period; }
  void setNamer(FrameNamer& namer) { namer_ = &namer; }

  void add(const Sample& sample) { window().add(sample); }
  StackTable::Visitor adder() {
    return [this](const Sample& sample) { add(sample); };
  }
  void settleRequests() {
    if (window_) window_->settleRequests();
  }
  bool isEmpty() const { return !window_; }

  void write(const WindowSpan& span, const std::vector<Comment>& comments);

  // For when memory ran out halfway: counts the window as lost.
  void abandon();

  int64_t sequencesUsed() const { return sequence_; }

 private:
  WindowProfile& window();

  const ProfileType type_;
  FrameNamer* namer_;
  RequestTagger& tagger_;
  RunFolder& folder_;
  const std::string mode_;
  const size_t budgetBytes_;
  int64_t period_ = 0;
  int64_t sequence_ = 0;
  std::unique_ptr<WindowProfile> window_;
};

}  // namespace fleetflame
