#pragma once

#include <algorithm>
#include <cmath>

// How many bytes one of the JVM's allocation samples stands for. All sizes here are in intervals.
namespace fleetflame::alloc_weight {

// The JVM draws the distance to its next sample from an exponential distribution, so it picks an
// object with a chance that grows with its size. Dividing by that chance has no bias for any size.
inline double of(double size) {
  return size / -std::expm1(-size);
}

// The mean of such a distance, given that it is below `limit`.
inline double meanBelow(double limit) {
  return 1 - limit / std::expm1(limit);
}

// JDK 11 shortens the distance by what was left of the thread's previous sampled object, if it is
// longer than that. Uncorrected, objects about an interval in size would weigh a fifth too much.
inline double onJdk11(double size, double previousSize) {
  if (previousSize == 0) return size;  // It also samples every thread's first object.
  if (previousSize < 0.001) return of(size);
  const double leftOver = previousSize - meanBelow(previousSize);
  const double chanceOfLonger = std::exp(-leftOver);
  const double ifShorter = std::clamp(meanBelow(leftOver) + size / 2, size, of(size));
  return chanceOfLonger * of(size) + (1 - chanceOfLonger) * ifShorter;
}

}  // namespace fleetflame::alloc_weight
