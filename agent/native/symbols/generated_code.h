#pragma once

// Says what source code stands behind the classes and lines that compilers make up.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "output/function.h"

namespace fleetflame {

// The parts of a class's constant pool that help to name its code, in the JVM's own spelling.
struct Constants {
  struct Call {
    std::string className;
    std::string method;
  };

  std::vector<std::string> texts;
  std::vector<Call> calls;
};

// Where the part that differs from run to run begins, as after "Feed$$Lambda"; or npos if the JVM
// did not make this class for a lambda or a method reference.
size_t lambdaSuffixStart(std::string_view className);

// What the class of a method reference calls, such as "String$trim" or "ArrayList$new". Empty if
// that is in doubt, or is the body of a lambda, which has a frame and lines of its own.
std::string referencedMethod(const Constants& constants);

bool isKotlinFile(std::string_view file);

// Kotlin copies an inline function into its caller, and numbers the copy's lines past the end of
// the caller's file. The class's SourceDebugExtension (JSR 45) says where they came from.
class InlineMap {
 public:
  explicit InlineMap(std::string_view sourceDebugExtension);

  // For a class whose attribute the JVM has dropped. Kotlin 1.8 and later repeat it in an
  // annotation, whose text stays among the constants.
  explicit InlineMap(const Constants& constants);

  // Gives copied code the line of its call, and a frame of its own at its real file and line.
  void applyTo(Function& function) const;

  size_t heldBytes() const { return heldBytes_; }

 private:
  struct Range {
    int64_t firstOutputLine, outputLines, firstInputLine, outputsPerInput, fileId;
  };
  struct File {
    int64_t id;
    InlinedSource source;
  };

  void parse(std::string_view text);
  static Range parseRange(std::string_view line, int64_t previousFileId);
  static const Range* rangeOf(const std::vector<Range>& ranges, int32_t outputLine);

  std::vector<File> files_;
  std::vector<Range> origins_;
  std::vector<Range> callSites_;
  bool isLost_ = false;  // The class has copied code, and nothing says which lines those are.
  size_t heldBytes_ = 128;
};

}  // namespace fleetflame
