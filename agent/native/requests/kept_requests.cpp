#include "requests/kept_requests.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/hash.h"
#include "requests/thread_contexts.h"

namespace fleetflame {
namespace {

// Samples are collected once a second, so by then the last that refer to a span have arrived.
constexpr int64_t kUnusedNanos = 1500 * kMillisecond;
// When room is short, an open span that no thread has worked for in this long counts as forgotten.
constexpr int64_t kForgottenNanos = 600 * kSecond;
// Work that outlasts its request keeps the ids for this long, and then only the endpoint.
constexpr int64_t kIdsOutlastNanos = 60 * kSecond;

bool isSlower(const Span* a, const Span* b) {
  return a->end.durationNanos > b->end.durationNanos;
}

// The same in every JVM, so that the services of one trace tend to keep it together.
bool isLuckier(const Span* a, const Span* b) {
  return mixHash(kHashSeed, a->start.ids.traceLow) < mixHash(kHashSeed, b->start.ids.traceLow);
}

// A request that has lost the ids of more than its first tenth would seem to have done too little.
bool isWhole(const Span& request, int64_t durationNanos) {
  const int64_t lostAt = request.notes.idsLostAtNanos;
  return lostAt == 0 || lostAt - request.start.atNanos <= durationNanos / 10;
}

// Keeps the first `limit` in that order, and `isIn` true for just those.
template <typename Order>
void offer(std::vector<Span*>& chosen, size_t limit, Order isBefore, bool SpanNotes::*isIn,
           Span& request) {
  if (chosen.size() == limit && !isBefore(&request, chosen.back())) return;
  chosen.insert(std::upper_bound(chosen.begin(), chosen.end(), &request, isBefore), &request);
  request.notes.*isIn = true;
  if (chosen.size() <= limit) return;
  chosen.back()->notes.*isIn = false;
  chosen.pop_back();
}

bool awaitsEndOfWindow(const SpanNotes& notes) {
  return notes.isSlow || notes.isFailure || notes.isPicked || (notes.hasIds && !notes.isListed);
}

}  // namespace

KeptRequests::Found KeptRequests::use(uint64_t sampleContext) {
  Span* span = spans_.find(sampleContext);
  if (span == nullptr) return {nullptr, nullptr, context::endpoint(sampleContext)};
  span->notes.usedAtNanos = now_;
  if (span->start.request == 0) return {span, span, 0};
  Span* request = spans_.find(span->start.request);
  if (request != nullptr) request->notes.usedAtNanos = now_;
  return {span, request, context::endpoint(span->start.request)};
}

void KeptRequests::sweep(int64_t now) {
  // Uses are dated by the sweep before them, so this holds even if the agent's thread was stalled.
  const int64_t unusedBefore = std::exchange(now_, now) - kUnusedNanos;
  if (spans_.isEmpty()) return;
  forEachContextInUse([this](uint64_t inUse) { use(inUse); });
  const bool isCrowded = spans_.isHalfFull();
  spans_.forEach([&](Span& span) {
    SpanNotes& notes = span.notes;
    if (span.phase() != Span::kEnded) {
      if (span.start.request != 0) use(span.start.request);
      if (isCrowded && now - std::max(notes.usedAtNanos, span.start.atNanos) > kForgottenNanos)
        spans_.free(span);
    } else if (!notes.isEndSeen) {
      notes.usedAtNanos = now;
      if (span.start.request == 0) noteEnd(span);
      notes.isEndSeen = true;
    } else if (notes.usedAtNanos < unusedBefore && !awaitsEndOfWindow(notes)) {
      spans_.free(span);
    }
  });
}

void KeptRequests::noteEnd(Span& request) {
  if (request.notes.hasIds) keptWhileOpen_.push_back(&request);
  if (request.end.endpoint == 0 || !isWhole(request, request.end.durationNanos)) return;
  Ranking& ranking = rankings_[request.end.endpoint];
  offer(ranking.slowest, kMaxPerEndpoint, isSlower, &SpanNotes::isSlow, request);
  if (request.end.hasFailed)
    offer(ranking.failures, kMaxPerEndpoint, isSlower, &SpanNotes::isFailure, request);
}

// Only requests that have samples come here, as the ids of the others would lead to nothing.
void KeptRequests::pick(Span& request) {
  if (request.start.isSampled && request.end.endpoint != 0 &&
      isWhole(request, request.end.durationNanos))
    offer(picked_, kMaxEnded, isLuckier, &SpanNotes::isPicked, request);
}

uint64_t KeptRequests::lasting(uint64_t sampleContext) {
  const Found found = use(sampleContext);
  if (found.request == nullptr) return found.endpoint;
  Span& request = *found.request;
  SpanNotes& notes = request.notes;
  if (!notes.isEndSeen) return sampleContext;
  if (notes.isListed)
    return now_ - request.end.atNanos < kIdsOutlastNanos ? sampleContext : request.end.endpoint;
  if (!awaitsEndOfWindow(notes)) pick(request);
  if (awaitsEndOfWindow(notes)) return sampleContext;
  notes.idsLostAtNanos = INT64_MAX;
  return request.end.endpoint;
}

// Every endpoint's slowest request and slowest failure, then every endpoint's second, and so on.
std::vector<Span*> KeptRequests::rankedInTurn() const {
  std::vector<Span*> ranked;
  for (size_t rank = 0; rank < kMaxPerEndpoint; rank++) {
    const auto turnStart = static_cast<ptrdiff_t>(ranked.size());
    for (const auto& [endpoint, ranking] : rankings_) {
      if (rank < ranking.slowest.size()) ranked.push_back(ranking.slowest[rank]);
      if (rank < ranking.failures.size()) ranked.push_back(ranking.failures[rank]);
    }
    std::sort(ranked.begin() + turnStart, ranked.end(), isSlower);
  }
  return ranked;
}

std::vector<KeptRequest> KeptRequests::endWindow() {
  const std::vector<Span*> ranked = rankedInTurn();
  std::vector<KeptRequest> kept;
  kept.reserve(kMaxEnded + keptWhileOpen_.size());
  const auto keep = [&](Span* request) {
    if (request->notes.isListed) return;
    request->notes.isListed = request->notes.hasIds = true;
    kept.push_back({request->start.ids, request->end, request->notes.isSlow});
  };
  for (Span* request : ranked) {
    if (kept.size() < kMaxEnded) keep(request);
  }
  for (Span* request : keptWhileOpen_) keep(request);
  for (Span* request : picked_) {
    if (kept.size() < kMaxEnded) keep(request);
    request->notes.isPicked = false;
  }
  for (Span* request : ranked) request->notes.isSlow = request->notes.isFailure = false;
  rankings_.clear();
  picked_.clear();
  keptWhileOpen_.clear();
  keepOldestOpen();
  return kept;
}

// Whether a request will turn out slow is not known yet. The oldest have the most to lose.
void KeptRequests::keepOldestOpen() {
  std::vector<Span*> oldest;
  const auto isOlder = [](const Span* a, const Span* b) {
    return a->start.atNanos < b->start.atNanos;
  };
  spans_.forEach([&](Span& span) {
    span.notes.isOpenKept = false;
    // One that no thread has worked for lately, such as an idle stream, has no samples.
    const bool isBusy = now_ - std::max(span.notes.usedAtNanos, span.start.atNanos) < kUnusedNanos;
    if (span.start.request == 0 && !span.notes.isEndSeen && isBusy &&
        isWhole(span, now_ - span.start.atNanos)) {
      offer(oldest, kMaxOpen, isOlder, &SpanNotes::isOpenKept, span);
    }
  });
}

SampleOwner KeptRequests::ownerOf(uint64_t sampleContext, bool mayHaveIds) {
  const Found found = use(sampleContext);
  if (found.request == nullptr) return {found.endpoint};
  Span& request = *found.request;
  SampleOwner owner;
  if (request.phase() == Span::kEnded) {
    owner.endpoint = request.end.endpoint;
  } else {
    owner.endpoint = context::endpoint(sampleContext);
    owner.openRequest = spans_.contextOf(request);
  }
  SpanNotes& notes = request.notes;
  if (mayHaveIds && (notes.hasIds || (notes.isOpenKept && !notes.isEndSeen))) {
    notes.hasIds = true;
    owner.request = &request;
    owner.span = found.span;
  } else {
    notes.idsLostAtNanos = std::max(notes.idsLostAtNanos, now_);
  }
  return owner;
}

}  // namespace fleetflame
