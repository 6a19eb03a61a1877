#pragma once

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "events/event_sampler.h"
#include "events/heap_sampler.h"
#include "live/allocation_sites.h"
#include "live/collector.h"
#include "live/live_objects.h"
#include "live/stack_allowance.h"

namespace fleetflame {

// Heap bytes that have survived a collection and are not yet collected. It holds a weak reference
// to each sampled object, which is cheap, and spends its stacks where objects survive.
class LiveSampler : public EventSampler, private HeapSampler::Listener, private ObjectWatcher {
 public:
  // Throws a Refusal.
  explicit LiveSampler(const SamplerParts& parts);

  void start(JNIEnv* jni, int64_t intervalBytes) override;
  void stop() override;
  bool missesEarlierEvents() const override { return true; }
  std::string problem() const override { return collector_.problem(); }
  void collect(const StackTable::Visitor& add) override;
  bool snapshot(const StackTable::Visitor& add) override;
  FrameNamer* keptNames() override { return &objects_.stacks(); }

 private:
  // An object that the agent's thread has not yet seen.
  struct Arrival {
    LiveObject object;
    std::vector<Frame> frames;
    std::string className;
  };

  void onObject(JNIEnv* jni, const SampledObject& sampled) noexcept override;
  int64_t weigh(EventBudget& budget, int64_t bytes);
  bool replacesWaiting(JNIEnv* jni, LiveObject& object);
  void takeStackIfDue(jclass type, Arrival& arrival);
  void admitArrivals();
  void sweep();
  void forgetAll();

  bool isCollected(void* reference) override;
  void release(void* reference) override;
  void onFirstSurvival(uint64_t site) override { sites_.noteSurvivor(site); }

  JNIEnv* jni_;  // The agent thread's.
  const int javaVersion_;
  HeapSampler& heap_;
  const Collector collector_;
  AllocationSites sites_;
  LiveObjects objects_;
  // Chooses the objects of promising families, and `budget_` the others. So a leak is sampled
  // finely however much garbage there is beside it.
  EventBudget promisingBudget_;
  // These allow stacks, at about a microsecond a frame: where a site has had survivors, where it is
  // new, and anywhere else.
  StackAllowance survivorStacks_{300, 20000};
  StackAllowance wantedStacks_{300, 60000};
  StackAllowance otherStacks_{100, 10000};
  std::atomic<int64_t> intervalBytes_{1};
  std::mutex arrivalsLock_;  // Never held during a call into the JVM.
  std::vector<Arrival> arrivals_;
  // Of the arrivals that are large and pinned: their size, and the place of each site's last.
  int64_t bulkyBytes_ = 0;
  std::unordered_map<uint64_t, size_t> bulkyPlaces_;
  std::atomic<size_t> arrivalCount_{0};
  std::atomic<uint64_t> floodBytes_{0};
  bool isOn_ = false;
  CollectionCounts sweptAt_;
  int64_t refilledAt_;
  int64_t cpuAtRefill_ = 0;
};

}  // namespace fleetflame
