#include "output/cpu_recorder.h"

#include <utility>

#include "base/clock.h"

namespace fleetflame {
namespace {

constexpr ProfileType kCpu{"cpu", "nanoseconds"};
constexpr size_t kCommentBytes = 512;

}  // namespace

CpuRecorder::CpuRecorder(Sampler& sampler, RunFolder& folder, std::string mode,
                         int64_t intervalNanos, int64_t cpuBeforeNanos)
    : sampler_(sampler),
      folder_(folder),
      mode_(std::move(mode)),
      intervalNanos_(intervalNanos),
      accountedNanos_(cpuBeforeNanos) {}

WindowProfile& CpuRecorder::window() {
  if (!window_) window_ = std::make_unique<WindowProfile>(kCpu, intervalNanos_, sampler_);
  return *window_;
}

int64_t CpuRecorder::collect() {
  return sampler_.collect([this](const Sample& sample) {
    accountedNanos_ += sample.weight;
    window().add(sample);
  });
}

void CpuRecorder::writeWindow(int64_t sequence, int64_t startNanos, int64_t durationNanos,
                              int64_t evictedWindows) {
  // The clock is read first, so that samples taken meanwhile are not counted twice. Samples can
  // run a little ahead of it; later windows then make up for that.
  const int64_t processNanos = clockNanos(CLOCK_PROCESS_CPUTIME_ID);
  collect();
  if (processNanos > accountedNanos_ && !sampler_.isBehind()) {
    const Frame unsampled = Frame::marker(marker::kUnsampled);
    window().add({{}, &unsampled, 1, 0, processNanos - accountedNanos_});
    accountedNanos_ = processNanos;
  }
  const SamplerCounts counts = sampler_.endWindow();
  PprofWriter& pprof = window().finish();
  folder_.makeRoom(pprof.bytes().size() + kCommentBytes);

  const int64_t ownCpuBefore = std::exchange(ownCpuNanos_, clockNanos(CLOCK_THREAD_CPUTIME_ID));
  const auto comment = [&](const char* key, int64_t value) {
    pprof.addComment(key, std::to_string(value));
  };
  pprof.addTime(startNanos, durationNanos);
  pprof.addComment("mode", mode_);
  comment("failed_samples", counts.failedSamples);
  comment("overflow_samples", window().overflowCount());
  comment("untimed_threads", counts.untimedThreads);
  comment("agent_cpu_nanos", counts.handlerNanos + ownCpuNanos_ - ownCpuBefore);
  comment("dropped_windows", folder_.droppedWindows());
  comment("dropped_samples", folder_.droppedSamples());
  comment("evicted_windows", evictedWindows);
  folder_.writeWindow(sequence, kCpu.name, pprof.bytes(), window().count());
  window_.reset();
}

void CpuRecorder::abandonWindow() {
  folder_.countDropped(window_ ? window_->count() : 0);
  window_.reset();
}

}  // namespace fleetflame
