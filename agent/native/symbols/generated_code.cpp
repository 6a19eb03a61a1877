#include "symbols/generated_code.h"

#include <algorithm>
#include <iterator>

#include "base/text.h"

namespace fleetflame {
namespace {

// The line of code that Kotlin writes for itself is in this file.
constexpr std::string_view kNoRealFile = "kotlin.jvm.internal.FakeKt.<inlined>";

bool hasPart(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool hasEnding(std::string_view text, std::string_view ending) {
  return text.size() >= ending.size() && text.substr(text.size() - ending.size()) == ending;
}

// A lambda's class constructs and serialises itself.
bool isUpkeep(const Constants::Call& call) {
  return call.className == "java/lang/invoke/SerializedLambda" ||
         call.className == "java/io/NotSerializableException" ||
         (call.className == "java/lang/Object" && call.method == "<init>") ||
         lambdaSuffixStart(call.className) != std::string_view::npos;
}

bool isBoxing(const Constants::Call& call) {
  constexpr std::string_view kBoxes[] = {
      "java/lang/Boolean", "java/lang/Byte",    "java/lang/Character",
      "java/lang/Short",   "java/lang/Integer", "java/lang/Long",
      "java/lang/Float",   "java/lang/Double",  "java/lang/Number"};
  return (call.method == "valueOf" || hasEnding(call.method, "Value")) &&
         std::find(std::begin(kBoxes), std::end(kBoxes), call.className) != std::end(kBoxes);
}

// As javac, Kotlin and Scala name them.
bool isLambdaBody(std::string_view method) {
  return startsWith(method, "lambda$") || hasPart(method, "$lambda") || hasPart(method, "$anonfun");
}

std::string_view takeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return trim(line);
}

// Takes `prefix` and the number after it. If the text does not start so, returns `otherwise`.
int64_t takeNumber(std::string_view& text, std::string_view prefix, int64_t otherwise) {
  if (!startsWith(text, prefix)) return otherwise;
  text.remove_prefix(prefix.size());
  int64_t number = 0;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1))
    number = std::min<int64_t>(number * 10 + (text[0] - '0'), INT32_MAX / 2);
  return number;
}

}  // namespace

size_t lambdaSuffixStart(std::string_view className) {
  constexpr std::string_view kMark = "$$Lambda";
  const size_t mark = className.rfind(kMark);
  if (mark == std::string_view::npos) return mark;
  const size_t start = mark + kMark.size();
  return className.find_first_not_of("$./+x0123456789abcdef", start) == std::string_view::npos
             ? start
             : std::string_view::npos;
}

std::string referencedMethod(const Constants& constants) {
  std::vector<const Constants::Call*> boxing;
  std::vector<const Constants::Call*> others;
  for (const Constants::Call& call : constants.calls) {
    if (!isUpkeep(call)) (isBoxing(call) ? boxing : others).push_back(&call);
  }
  const auto& candidates = others.empty() ? boxing : others;
  if (candidates.size() != 1) return "";
  const auto& [className, method] = *candidates[0];
  // A protected method of another package is called through a handle, which does not name it.
  if (isLambdaBody(method) || className == "java/lang/invoke/MethodHandle") return "";
  return className.substr(className.rfind('/') + 1) + "$" + (method == "<init>" ? "new" : method);
}

bool isKotlinFile(std::string_view file) {
  return hasEnding(file, ".kt") || hasEnding(file, ".kts");
}

InlineMap::InlineMap(std::string_view sourceDebugExtension) {
  parse(sourceDebugExtension);
}

InlineMap::InlineMap(const Constants& constants) {
  // The attribute's name is a constant of every class that has one.
  const auto& texts = constants.texts;
  if (std::find(texts.begin(), texts.end(), "SourceDebugExtension") == texts.end()) return;
  const auto found = std::find_if(texts.begin(), texts.end(), [](std::string_view text) {
    return startsWith(text, "SMAP\n") && hasEnding(text, "*E\n");
  });
  isLost_ = found == texts.end();
  if (!isLost_) parse(*found);
}

void InlineMap::parse(std::string_view text) {
  std::string_view stratum;
  std::string_view section;
  while (!text.empty()) {
    std::string_view line = takeLine(text);
    if (startsWith(line, "*")) {
      section = line;
      if (startsWith(line, "*S ")) stratum = line.substr(3);
    } else if (section == "*F" && stratum == "Kotlin" && startsWith(line, "+ ")) {
      // "+ 2 Util.kt", and on the next line its class.
      const int64_t id = takeNumber(line, "+ ", 0);
      std::string name = fromModifiedUtf8(takeLine(text)) + ".<inlined>";
      std::replace(name.begin(), name.end(), '/', '.');
      heldBytes_ += sizeof(File) + name.size() + line.size();
      files_.push_back({id, {std::move(name), fromModifiedUtf8(trim(line))}});
    } else if (section == "*L" && (stratum == "Kotlin" || stratum == "KotlinDebug")) {
      std::vector<Range>& ranges = stratum == "Kotlin" ? origins_ : callSites_;
      ranges.push_back(parseRange(line, ranges.empty() ? 0 : ranges.back().fileId));
      heldBytes_ += sizeof(Range);
    }
  }
}

// INPUT[#FILE][,INPUT_LINES]:OUTPUT[,OUTPUTS_PER_INPUT]
InlineMap::Range InlineMap::parseRange(std::string_view line, int64_t previousFileId) {
  Range range{};
  range.firstInputLine = takeNumber(line, "", 0);
  range.fileId = takeNumber(line, "#", previousFileId);
  const int64_t inputLines = takeNumber(line, ",", 1);
  range.firstOutputLine = takeNumber(line, ":", 0);
  range.outputsPerInput = takeNumber(line, ",", 1);
  range.outputLines = range.firstOutputLine == 0 ? 0 : inputLines * range.outputsPerInput;
  return range;
}

const InlineMap::Range* InlineMap::rangeOf(const std::vector<Range>& ranges, int32_t outputLine) {
  const auto found = std::find_if(ranges.begin(), ranges.end(), [&](const Range& range) {
    return outputLine >= range.firstOutputLine &&
           outputLine - range.firstOutputLine < range.outputLines;
  });
  return found != ranges.end() ? &*found : nullptr;
}

void InlineMap::applyTo(Function& function) const {
  if (isLost_) function.lines.clear();
  for (LineStart& start : function.lines) {
    const Range* origin = rangeOf(origins_, start.line);
    if (origin == nullptr) continue;
    const auto line = static_cast<int32_t>(
        origin->firstInputLine + (start.line - origin->firstOutputLine) / origin->outputsPerInput);
    const auto file = std::find_if(files_.begin(), files_.end(),
                                   [&](const File& each) { return each.id == origin->fileId; });
    if (file == files_.begin() && line == start.line) continue;  // The class's own code.

    const Range* callSite = rangeOf(callSites_, start.line);
    start.line = callSite != nullptr ? static_cast<int32_t>(callSite->firstInputLine) : 0;
    if (file == files_.end() || file->source.name == kNoRealFile) continue;
    auto& sources = function.inlinedSources;
    const auto known = std::find_if(sources.begin(), sources.end(), [&](const InlinedSource& each) {
      return each.name == file->source.name && each.file == file->source.file;
    });
    start.inlinedSource = static_cast<int32_t>(known - sources.begin());
    start.inlinedLine = line;
    if (known == sources.end()) sources.push_back(file->source);
  }
}

}  // namespace fleetflame
