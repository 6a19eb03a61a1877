#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "output/pprof_writer.h"
#include "table/frame.h"

namespace fleetflame {

// Code that a compiler has copied into a method, and that gets a frame of its own above it.
struct InlinedSource {
  std::string name;
  std::string file;
};

struct LineStart {
  int32_t bci;
  int32_t line;
  int32_t inlinedSource = -1;  // An index into the function's, if the code here was copied.
  int32_t inlinedLine = 0;
};

// What a frame turns out to be.
struct Function {
  FrameKind kind;
  std::string name;
  std::string file;
  std::vector<LineStart> lines;
  std::vector<InlinedSource> inlinedSources{};

  static Function marker(const char* text) { return {FrameKind::kMarker, text, "", {}}; }
};

class FrameNamer {
 public:
  virtual ~FrameNamer() = default;
  virtual Function describe(const Frame& frame) = 0;
};

}  // namespace fleetflame
