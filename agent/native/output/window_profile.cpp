#include "output/window_profile.h"

#include <cstring>

#include "base/text.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxNameBytes = 1024;
constexpr size_t kEntryOverheadBytes = 96;

// A class file need not list its lines in order.
int32_t lineAt(const std::vector<LineStart>& lines, int32_t bci) {
  LineStart best{-1, 0};
  for (const LineStart& start : lines) {
    if (start.bci <= bci && start.bci > best.bci) best = start;
  }
  return best.line;
}

}  // namespace

WindowProfile::WindowProfile(const ProfileType& type, int64_t period, FrameNamer& namer,
                             size_t budgetBytes)
    : writer_(type, period), namer_(namer), budgetBytes_(budgetBytes) {}

void WindowProfile::add(const Sample& sample) {
  count_ += sample.count;
  // A lone marker with no thread, such as [unsampled], is always let in: there are only a few.
  const bool isMarker =
      sample.depth == 1 && sample.thread.empty() && sample.frames[0].type == Frame::Type::kMarker;
  if (sample.depth > 0 && tryAdd(sample, isMarker || withinBudget())) return;
  const Frame full = Frame::marker(marker::kTableFull);
  tryAdd({{}, &full, 1, sample.count, sample.weight}, true);
  overflowCount_ += sample.count;
}

bool WindowProfile::tryAdd(const Sample& sample, bool mayGrow) {
  const auto idOf = [&](std::string_view text) {
    if (text.empty()) return uint32_t{0};
    return mayGrow ? writer_.stringId(text) : writer_.findString(text);
  };
  const uint32_t labels[] = {idOf(sample.thread), idOf(sample.className)};
  key_.assign(reinterpret_cast<const char*>(labels), sizeof(labels));
  for (int i = 0; i < sample.depth; i++) {
    const Frame& frame = sample.frames[i];
    appendVarint(
        key_, mayGrow ? locations_.intern(frame.id, frame.bci, [&] { return newLocation(frame); })
                      : locations_.idOf(frame.id, frame.bci));
  }
  auto entry = stacks_.find(key_);
  if (entry == stacks_.end()) {
    if (!mayGrow) return false;
    entry = stacks_.emplace(key_, Totals{}).first;
    heldBytes_ += key_.size() + kEntryOverheadBytes;
  }
  entry->second.count += sample.count;
  entry->second.weight += sample.weight;
  return true;
}

uint32_t WindowProfile::newLocation(const Frame& frame) {
  auto known = functions_.find(frame.id);
  if (known == functions_.end()) {
    Function function = frame.type == Frame::Type::kMarker
                            ? Function::marker(reinterpret_cast<const char*>(frame.id))
                            : namer_.describe(frame);
    const uint32_t id = writer_.functionId(cutText(function.name, kMaxNameBytes),
                                           cutText(function.file, kMaxNameBytes));
    heldBytes_ += 2 * kEntryOverheadBytes + function.lines.size() * sizeof(LineStart);
    known =
        functions_.emplace(frame.id, KnownFunction{function.kind, id, std::move(function.lines)})
            .first;
  }
  heldBytes_ += kEntryOverheadBytes;
  const KnownFunction& function = known->second;
  return writer_.locationId(function.kind, function.id, lineAt(function.lines, frame.bci));
}

bool WindowProfile::withinBudget() const {
  // Each string is held twice: encoded, and as the key to its id.
  return heldBytes_ + 2 * writer_.bytes().size() < budgetBytes_;
}

PprofWriter& WindowProfile::finish() {
  for (const auto& [key, totals] : stacks_) {
    uint32_t labels[2] = {};
    memcpy(labels, key.data(), sizeof(labels));
    writer_.addSample(std::string_view(key).substr(sizeof(labels)), labels[0], totals.count,
                      totals.weight, labels[1]);
  }
  return writer_;
}

}  // namespace fleetflame
