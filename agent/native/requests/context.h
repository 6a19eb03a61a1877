#pragma once

#include <cstdint>

// What a thread works for fits in one word, so that it is switched and read in one step:
//   bits 32-63  the generation of a place in the SpanTable, or 0 if there is no span
//   bit  30     set by the Java API on its own requests; only the jars read it
//   bits 12-29  that place
//   bits  0-11  the endpoint, once it is known for certain
// Work from `Work.start` is an endpoint alone, and so is a request whose ids are dropped.
namespace fleetflame::context {

constexpr unsigned kEndpointBits = 12;
constexpr unsigned kPlaceBits = 18;

constexpr uint64_t ofSpan(uint32_t generation, uint32_t place) {
  return (uint64_t{generation} << 32U) | (place << kEndpointBits);
}
constexpr uint32_t generation(uint64_t context) {
  return context >> 32U;
}
constexpr uint32_t place(uint64_t context) {
  return (context >> kEndpointBits) & ((1U << kPlaceBits) - 1);
}
constexpr uint32_t endpoint(uint64_t context) {
  return context & ((1U << kEndpointBits) - 1);
}
constexpr bool hasSpan(uint64_t context) {
  return generation(context) != 0;
}

}  // namespace fleetflame::context
