#pragma once

#include <atomic>
#include <cstdint>

#include "base/system.h"
#include "requests/context.h"

namespace fleetflame {

struct SpanIds {
  uint64_t traceHigh;
  uint64_t traceLow;
  uint64_t span;
};

// What the application says of a span when it starts.
struct SpanStart {
  SpanIds ids;
  uint64_t request;  // The context of the request that it is part of, or 0 if it is one.
  int64_t atNanos;   // By the monotonic clock, like every time here.
  bool isSampled;    // By the tracer.
};

// What it says of a request when it ends.
struct SpanEnd {
  int64_t atNanos;
  int64_t durationNanos;
  uint32_t endpoint;
  bool hasFailed;
};

// What the agent's thread has found and decided. No other thread touches it.
struct SpanNotes {
  int64_t usedAtNanos;     // When a thread or a sample last referred to it.
  int64_t idsLostAtNanos;  // When a sample last went without its ids.
  bool isEndSeen;
  bool isSlow;      // Among its endpoint's slowest so far in this window.
  bool isFailure;   // Among its endpoint's slowest failures.
  bool isPicked;    // Among the sampled traces that are kept.
  bool isOpenKept;  // Was open at the end of a window, and within that budget.
  bool hasIds;      // They have been written, so its later samples get them too.
  bool isListed;    // In a window of requests.
};

struct Span {
  enum Phase : uint32_t { kFree, kOpen, kEnding, kEnded };

  Phase phase() const { return static_cast<Phase>(state & UINT32_MAX); }

  std::atomic<uint64_t> state;     // Its generation, then its phase.
  std::atomic<uint32_t> nextFree;  // A place + 1, or 0.
  SpanNotes notes;
  SpanStart start;  // Can be read from kOpen on.
  SpanEnd end;      // Can be read in kEnded.
};

// The spans that samples may refer to. The application's threads open and end them with no lock.
// Only the agent's thread reads and frees them, so a span never changes hands while it looks.
class SpanTable {
 public:
  explicit SpanTable(uint32_t capacity = 1U << context::kPlaceBits) : spans_(capacity) {}

  // Returns its context, or 0 if there is no room. Half of the room is for requests alone.
  uint64_t open(const SpanStart& start);
  // Does nothing to a span that has ended or been freed.
  void end(uint64_t spanContext, const SpanEnd& end);

  // Null if it has been freed.
  Span* find(uint64_t spanContext) const;
  uint64_t contextOf(const Span& span) const;
  // Does nothing to a span that is just ending.
  void free(Span& span);
  bool isEmpty() const { return inUse_ == 0; }
  bool isHalfFull() const { return inUse_ >= spans_.size() / 2; }

  template <typename Visit>
  void forEach(Visit visit) const {
    const uint32_t used = everUsed_;
    for (uint32_t place = 0; place < used; place++) {
      if (spans_[place].phase() != Span::kFree) visit(spans_[place]);
    }
  }

 private:
  Span* takeFree();

  LazyArray<Span> spans_;
  // A stack: a count of its changes, so that a stale exchange fails, then the top's place + 1.
  std::atomic<uint64_t> free_{0};
  std::atomic<uint32_t> everUsed_{0};
  std::atomic<uint32_t> inUse_{0};
};

}  // namespace fleetflame
