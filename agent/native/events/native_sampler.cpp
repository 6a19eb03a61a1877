#include "events/native_sampler.h"

#include <cerrno>
#include <vector>

#include "base/hash.h"
#include "output/heaviest.h"

namespace fleetflame {
namespace {

// The agent's own walker is cheap, and most sampled blocks are soon freed and show nowhere.
constexpr int64_t kBudgetShares = 64;
// A sample's system calls and tables, in frames.
constexpr int kExtraCost = 20;
// Past this many blocks, the interval doubles with each further few, so the table never fills.
constexpr int kUsualBlocks = 8192;
constexpr int kBlocksPerDoubling = 1024;
constexpr int kMaxDoublings = 24;
constexpr size_t kMaxStackBytes = size_t{4} << 20U;
constexpr size_t kRoomyStackBytes = kMaxStackBytes / 4 * 3;
constexpr size_t kStackOverheadBytes = 128;

[[maybe_unused]] const bool kIsRegistered = registerSampler<NativeSampler>(kLiveNative);

}  // namespace

NativeSampler::NativeSampler(const SamplerParts& parts)
    : EventSampler(parts.vm, kBudgetShares),
      sampler_(parts.sampler),
      walker_(*sampler_.callerWalker()),
      kept_(sampler_) {
  const uint64_t seed = clockNanos(CLOCK_REALTIME);
  for (size_t i = 0; i < randomStates_.size(); i++)
    randomStates_[i].state = mixHash(mixHash(seed, i), i);
}

void NativeSampler::start(JNIEnv* /*jni*/, int64_t intervalBytes) {
  intervalBytes_ = intervalBytes;
  budget_.setInterval(intervalBytes);
  if (isOn_) return;
  blocks_.clear();  // Nobody saw which of them were freed meanwhile.
  hooks_.start(*this);
  isOn_ = true;
}

void NativeSampler::stop() {
  hooks_.stop();
  isOn_ = false;
}

std::string NativeSampler::problem() const {
  if (!hooks_.areInPlace()) return "live_native has stopped: another tool has taken the JVM's free";
  std::string names;
  for (const std::string& name : hooks_.leftOut()) names += (names.empty() ? "" : ", ") + name;
  return names.empty() ? "" : "live_native leaves out libraries with another allocator: " + names;
}

// A block is sampled with a chance of its size over the step, and then stands for a whole step.
void NativeSampler::onAllocation(uintptr_t block, size_t bytes) noexcept {
  // If it is there, it was freed in a way that no hook saw, as through a pointer from dlsym.
  blocks_.remove(block);
  const int doublings =
      std::clamp((blocks_.size() - kUsualBlocks) / kBlocksPerDoubling, 0, kMaxDoublings);
  const auto step = static_cast<uint64_t>(
      std::max(budget_.step(), intervalBytes_.load(std::memory_order_relaxed) << doublings));
  if (bytes < step) {
    // The address of its stack tells a thread from the others. A race only repeats a throw.
    const auto stack = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
    std::atomic<uint64_t>& state = randomStates_[mixHash(0, stack >> 16U) % 1024].state;
    const uint64_t next =
        state.load(std::memory_order_relaxed) * 6364136223846793005U + 1442695040888963407U;
    state.store(next, std::memory_order_relaxed);
    if (static_cast<uint64_t>(static_cast<__uint128_t>(next) * step >> 64U) >= bytes) return;
  }
  recordBlock(block, static_cast<int64_t>(std::max<uint64_t>(bytes, step)));
}

[[gnu::noinline]] void NativeSampler::recordBlock(uintptr_t block, int64_t weight) noexcept {
  const int savedErrno = errno;
  {
    CallerStack stack(walker_);
    budget_.charge(stack.sample().depth + kExtraCost);
    keep(stack.sample());
    if (!blocks_.add(block, {weight, hashOf(stack.sample())})) countFailure();
  }
  errno = savedErrno;
}

void NativeSampler::collect(const StackTable::Visitor& /*add*/) {
  if (isOn_ && hooks_.areInPlace()) hooks_.keepUp();
  collections_++;
  // The blocks are read first, since a block's stack goes in before it does.
  totals_.clear();
  blocks_.forEach([&](const BlockTable::Block& block) {
    Totals& totals = totals_[block.stack];
    totals.count++;
    totals.weight += block.weight;
  });
  for (const auto& entry : totals_) {
    if (const auto stack = stacks_.find(entry.first); stack != stacks_.end())
      stack->second.lastSeen = collections_;
  }
  // A thread may be stalled between putting in a stack and its block.
  forgetStacksBefore(collections_ - 1);
  if (heldBytes() > kRoomyStackBytes) kept_.forgetUnusedNames();
  sampler_.refreshLibraries();
  EventSampler::collect([&](const Sample& sample) { keepStack(sample); });
}

void NativeSampler::keepStack(const Sample& sample) {
  if (sample.depth == 0) return;
  const uint64_t hash = hashOf(sample);
  if (const auto known = stacks_.find(hash); known != stacks_.end()) {
    known->second.lastSeen = collections_;
    return;
  }
  // Stacks that seem to have no block left must not crowd out those that have.
  if (heldBytes() > (totals_.count(hash) != 0 ? kMaxStackBytes : kRoomyStackBytes)) return;
  stacks_.emplace(hash, Stack{std::string(sample.thread), kept_.keep(sample), collections_});
}

size_t NativeSampler::heldBytes() const {
  return kept_.heldBytes() + stacks_.size() * kStackOverheadBytes;
}

void NativeSampler::forgetStacksBefore(int64_t collection) {
  for (auto entry = stacks_.begin(); entry != stacks_.end();) {
    if (entry->second.lastSeen >= collection) {
      ++entry;
      continue;
    }
    kept_.release(entry->second.kept);
    entry = stacks_.erase(entry);
  }
}

bool NativeSampler::snapshot(const StackTable::Visitor& add) {
  // With releases unseen, every block would pass for a leak.
  const bool isTrue = hooks_.areInPlace();
  if (!isTrue) totals_.clear();
  std::vector<Sample> samples;
  for (const auto& [hash, totals] : totals_) {
    Sample sample{{}, nullptr, 0, totals.count, totals.weight};
    if (const auto stack = stacks_.find(hash); stack != stacks_.end()) {
      sample.thread = stack->second.thread;
      sample.frames = stack->second.kept->frames.data();
      sample.depth = static_cast<int>(stack->second.kept->frames.size());
    }
    samples.push_back(sample);
  }
  keepHeaviest(samples);
  for (const Sample& sample : samples) add(sample);
  if (!isOn_) forgetStacksBefore(INT64_MAX);
  kept_.forgetUnusedNames();
  return isTrue;
}

}  // namespace fleetflame
