#pragma once

#include <cstdint>

namespace fleetflame {

// How to get from one native frame to its caller. The frame's base is the caller's sp.
struct UnwindRule {
  enum class Base : uint8_t { kUnknown, kFromSp, kFromFp, kOutermost };

  Base base = Base::kUnknown;
  int32_t baseOffset = 0;
  int32_t fpOffset = 0;      // From the base to the saved fp; 0 if fp is unchanged.
  int32_t returnOffset = 0;  // From the base to the return address; 0 if in the link register.
};

// Runs a library's DWARF call frame information for `pc`, straight from its mapped .eh_frame_hdr:
// no table is built. Safe in a signal handler. Faults if the library has been unloaded.
UnwindRule findUnwindRule(uintptr_t ehFrameHeader, uintptr_t pc);

}  // namespace fleetflame
