#include "output/window_profile.h"

#include <cstring>

#include "base/text.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxNameBytes = 1024;
constexpr size_t kEntryOverheadBytes = 96;
constexpr uint32_t kInlinedMark = 1U << 31U;
// In one stack. With more, the deepest stacks would pass what the daemon takes.
constexpr int kMaxInlinedFrames = 1024;

// A class file need not list its lines in order.
LineStart lineAt(const std::vector<LineStart>& lines, int32_t bci) {
  LineStart best{-1, 0};
  for (const LineStart& start : lines) {
    if (start.bci <= bci && start.bci > best.bci) best = start;
  }
  return best;
}

}  // namespace

WindowProfile::WindowProfile(const ProfileType& type, int64_t period, FrameNamer& namer,
                             size_t budgetBytes, RequestTagger* tagger)
    : writer_(type, period),
      namer_(namer),
      budgetBytes_(budgetBytes),
      threadKey_(writer_.stringId("thread")),
      classKey_(writer_.stringId("class")) {
  if (tagger != nullptr) byRequest_.emplace(*tagger);
}

void WindowProfile::add(const Sample& sample) {
  count_ += sample.count;
  // A lone marker with no thread, such as [unsampled], is always let in: there are only a few.
  const bool isMarker =
      sample.depth == 1 && sample.thread.empty() && sample.frames[0].type == Frame::Type::kMarker;
  if (sample.depth > 0 && tryAdd(sample, isMarker || withinBudget())) return;
  const Frame full = Frame::marker(marker::kTableFull);
  tryAdd({{}, &full, 1, sample.count, sample.weight, {}, nullptr, sample.context}, true);
  overflowCount_ += sample.count;
}

bool WindowProfile::tryAdd(const Sample& sample, bool mayGrow) {
  const auto idOf = [&](std::string_view text) {
    if (text.empty()) return uint32_t{0};
    return mayGrow ? writer_.stringId(text) : writer_.findString(text);
  };
  const Label label = sample.label != nullptr ? *sample.label : Label{"", ""};
  const SampleLabels labels{{{threadKey_, idOf(sample.thread)},
                             {classKey_, idOf(sample.className)},
                             {idOf(label.key), idOf(label.value)}}};
  key_.assign(reinterpret_cast<const char*>(&labels), sizeof(labels));
  int inlinedFrames = 0;
  for (int i = 0; i < sample.depth; i++) {
    const Frame& frame = sample.frames[i];
    uint32_t location =
        mayGrow ? locations_.intern(frame.id, frame.bci, [&] { return newLocation(frame); })
                : locations_.idOf(frame.id, frame.bci);
    if ((location & kInlinedMark) != 0) {
      const InlinedLocation& inlined = inlinedLocations_[location & ~kInlinedMark];
      if (inlinedFrames++ < kMaxInlinedFrames) appendVarint(key_, inlined.copy);
      location = inlined.caller;
    }
    appendVarint(key_, location);
  }
  auto entry = stacks_.find(key_);
  if (entry == stacks_.end()) {
    if (!mayGrow) return false;
    entry = stacks_.emplace(key_, SampleTotals{}).first;
    heldBytes_ += key_.size() + kEntryOverheadBytes;
  }
  if (sample.context != 0 && byRequest_ &&
      byRequest_->add(&entry->first, sample.context, {sample.count, sample.weight})) {
    return true;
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
    heldBytes_ += 2 * kEntryOverheadBytes * (1 + function.inlinedSources.size()) +
                  function.lines.size() * sizeof(LineStart);
    KnownFunction named{function.kind, functionId(function.name, function.file),
                        std::move(function.lines), std::move(function.inlinedSources)};
    known = functions_.emplace(frame.id, std::move(named)).first;
  }
  heldBytes_ += kEntryOverheadBytes;
  const KnownFunction& function = known->second;
  const LineStart start = lineAt(function.lines, frame.bci);
  const uint32_t location = writer_.locationId(function.kind, function.id, start.line);
  if (start.inlinedSource < 0) return location;
  const InlinedSource& source = function.inlinedSources[start.inlinedSource];
  inlinedLocations_.push_back(
      {writer_.locationId(function.kind, functionId(source.name, source.file), start.inlinedLine),
       location});
  return kInlinedMark | static_cast<uint32_t>(inlinedLocations_.size() - 1);
}

uint32_t WindowProfile::functionId(std::string_view name, std::string_view file) {
  return writer_.functionId(cutText(name, kMaxNameBytes), cutText(file, kMaxNameBytes));
}

bool WindowProfile::withinBudget() const {
  // What is encoded may have as much room again to grow into.
  return heldBytes_ + 2 * writer_.bytes().size() < budgetBytes_;
}

PprofWriter& WindowProfile::finish() {
  const auto write = [this](const std::string* key, const RequestLabels& ofRequest,
                            const SampleTotals& totals) {
    SampleLabels labels{};
    memcpy(&labels, key->data(), sizeof(labels));
    writer_.addSample(std::string_view(*key).substr(sizeof(labels)), labels, totals.count,
                      totals.weight, ofRequest);
  };
  for (const auto& [key, totals] : stacks_) {
    if (totals.count != 0 || totals.weight != 0) write(&key, {}, totals);
  }
  if (byRequest_) byRequest_->finish(writer_, write);
  return writer_;
}

}  // namespace fleetflame
