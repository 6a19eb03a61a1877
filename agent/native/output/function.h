#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "output/pprof_writer.h"
#include "table/frame.h"

namespace fleetflame {

struct LineStart {
  int32_t bci;
  int32_t line;
};

// What a frame turns out to be.
struct Function {
  FrameKind kind;
  std::string name;
  std::string file;
  std::vector<LineStart> lines;

  static Function marker(const char* text) { return {FrameKind::kMarker, text, "", {}}; }
};

class FrameNamer {
 public:
  virtual ~FrameNamer() = default;
  virtual Function describe(const Frame& frame) = 0;
};

}  // namespace fleetflame
