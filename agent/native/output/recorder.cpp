#include "output/recorder.h"

#include <utility>

namespace fleetflame {
namespace {

constexpr size_t kCommentBytes = 1280;

}  // namespace

Recorder::Recorder(const ProfileType& type, FrameNamer& namer, RequestTagger& tagger,
                   RunFolder& folder, std::string mode, size_t budgetBytes)
    : type_(type),
      namer_(&namer),
      tagger_(tagger),
      folder_(folder),
      mode_(std::move(mode)),
      budgetBytes_(budgetBytes) {
  folder_.droppedSamplesOf(type_.name);  // Makes its counter now: `abandon` must not allocate.
}

WindowProfile& Recorder::window() {
  if (!window_)
    window_ = std::make_unique<WindowProfile>(type_, period_, *namer_, budgetBytes_, &tagger_);
  return *window_;
}

void Recorder::write(const WindowSpan& span, const std::vector<Comment>& comments) {
  PprofWriter& pprof = window().finish();
  folder_.makeRoom(pprof.bytes().size() + kCommentBytes);
  const auto comment = [&](const char* key, int64_t value) {
    pprof.addComment(key, std::to_string(value));
  };
  pprof.addTime(span.startNanos, span.durationNanos);
  pprof.addComment("mode", mode_);
  for (const Comment& each : comments) comment(each.key, each.value);
  comment("overflow_samples", window().overflowCount());
  comment("dropped_windows", folder_.droppedWindows());
  comment("dropped_samples", folder_.droppedSamples());
  comment("dropped_samples_of_type", folder_.droppedSamplesOf(type_.name));
  folder_.writeWindow(sequence_++, type_.name, pprof.bytes(), window().count());
  window_.reset();
}

void Recorder::abandon() {
  if (window_) folder_.countDropped(type_.name, window_->count());
  window_.reset();
}

}  // namespace fleetflame
