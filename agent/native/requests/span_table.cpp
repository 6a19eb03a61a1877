#include "requests/span_table.h"

namespace fleetflame {
namespace {

uint64_t stateOf(uint32_t generation, Span::Phase phase) {
  return (uint64_t{generation} << 32U) | phase;
}

uint64_t withTop(uint64_t stack, uint32_t top) {
  return (((stack >> 32U) + 1) << 32U) | top;
}

}  // namespace

Span* SpanTable::takeFree() {
  for (uint64_t stack = free_; (stack & UINT32_MAX) != 0;) {
    Span& top = spans_[(stack & UINT32_MAX) - 1];
    if (free_.compare_exchange_weak(stack, withTop(stack, top.nextFree))) return &top;
  }
  for (uint32_t used = everUsed_; used < spans_.size();) {
    if (everUsed_.compare_exchange_weak(used, used + 1)) return &spans_[used];
  }
  return nullptr;
}

uint64_t SpanTable::open(const SpanStart& start) {
  Span* span = start.request != 0 && isHalfFull() ? nullptr : takeFree();
  if (span == nullptr) return 0;
  inUse_++;
  span->start = start;
  const uint32_t generation = context::generation(span->state) % UINT32_MAX + 1;
  span->state.store(stateOf(generation, Span::kOpen), std::memory_order_release);
  return context::ofSpan(generation, span - spans_.data());
}

void SpanTable::end(uint64_t spanContext, const SpanEnd& end) {
  if (!context::hasSpan(spanContext) || context::place(spanContext) >= everUsed_) return;
  Span& span = spans_[context::place(spanContext)];
  const uint32_t generation = context::generation(spanContext);
  uint64_t open = stateOf(generation, Span::kOpen);
  if (!span.state.compare_exchange_strong(open, stateOf(generation, Span::kEnding))) return;
  span.end = end;
  span.state.store(stateOf(generation, Span::kEnded), std::memory_order_release);
}

Span* SpanTable::find(uint64_t spanContext) const {
  if (!context::hasSpan(spanContext) || context::place(spanContext) >= everUsed_) return nullptr;
  Span& span = spans_[context::place(spanContext)];
  const uint64_t state = span.state;
  const bool isSame = context::generation(state) == context::generation(spanContext);
  return isSame && (state & UINT32_MAX) != Span::kFree ? &span : nullptr;
}

uint64_t SpanTable::contextOf(const Span& span) const {
  return context::ofSpan(context::generation(span.state), &span - spans_.data());
}

void SpanTable::free(Span& span) {
  uint64_t state = span.state;
  if ((state & UINT32_MAX) == Span::kEnding ||
      !span.state.compare_exchange_strong(state,
                                          stateOf(context::generation(state), Span::kFree))) {
    return;
  }
  span.notes = {};
  inUse_--;
  uint64_t stack = free_;
  do {
    span.nextFree.store(stack & UINT32_MAX, std::memory_order_relaxed);
  } while (!free_.compare_exchange_weak(stack, withTop(stack, &span - spans_.data() + 1)));
}

}  // namespace fleetflame
