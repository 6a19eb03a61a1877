#include "output/pprof_writer.h"

#include <functional>
#include <initializer_list>

namespace fleetflame {
namespace {

enum ProfileField {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
};

struct NumberField {
  unsigned field;
  uint64_t value;
};

void appendNumber(std::string& bytes, unsigned field, uint64_t value) {
  appendVarint(bytes, field << 3U);
  appendVarint(bytes, value);
}

void appendBytes(std::string& bytes, unsigned field, std::string_view value) {
  appendVarint(bytes, (field << 3U) | 2U);
  appendVarint(bytes, value.size());
  bytes += value;
}

std::string message(std::initializer_list<NumberField> fields) {
  std::string bytes;
  for (const NumberField& each : fields) {
    if (each.value != 0) appendNumber(bytes, each.field, each.value);
  }
  return bytes;
}

}  // namespace

void appendVarint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  bytes += static_cast<char>(value);
}

PprofWriter::PprofWriter(const ProfileType& type, int64_t period) {
  stringId("");
  appendBytes(bytes_, kSampleType, message({{1, stringId("samples")}, {2, stringId("count")}}));
  const std::string valueType = message({{1, stringId(type.name)}, {2, stringId(type.unit)}});
  appendBytes(bytes_, kSampleType, valueType);
  appendBytes(bytes_, kPeriodType, valueType);
  appendNumber(bytes_, kPeriod, period);
  uint64_t id = 0;
  for (const char* kind : {"[java]", "[native]", "[jvm]", "[marker]"}) {
    // Fields 7 to 9 say that names are complete, so that tools look for no binary.
    appendBytes(bytes_, kMapping,
                message({{1, ++id}, {5, stringId(kind)}, {7, 1}, {8, 1}, {9, 1}}));
  }
}

bool PprofWriter::holds(uint32_t stringId, std::string_view text) const {
  return bytes_.compare(strings_[stringId].start, strings_[stringId].bytes, text) == 0;
}

uint32_t PprofWriter::stringId(std::string_view text) {
  const uint64_t hash = std::hash<std::string_view>()(text);
  const auto write = [&] {
    appendBytes(bytes_, kStringTable, text);
    strings_.push_back(
        {static_cast<uint32_t>(bytes_.size() - text.size()), static_cast<uint32_t>(text.size())});
    return static_cast<uint32_t>(strings_.size());
  };
  for (uint32_t clashes = 0;; clashes++) {
    const uint32_t id = stringIds_.intern(hash, clashes, write) - 1;
    if (holds(id, text)) return id;
  }
}

uint32_t PprofWriter::findString(std::string_view text) {
  const uint64_t hash = std::hash<std::string_view>()(text);
  for (uint32_t clashes = 0;; clashes++) {
    const uint32_t id = stringIds_.idOf(hash, clashes) - 1;
    if (id == UINT32_MAX || holds(id, text)) return id;
  }
}

uint32_t PprofWriter::functionId(std::string_view name, std::string_view file) {
  const uint32_t nameId = stringId(name);
  const uint32_t fileId = stringId(file);
  return functions_.intern(nameId, fileId, [&] {
    const auto id = static_cast<uint32_t>(functions_.size() + 1);
    appendBytes(bytes_, kFunction, message({{1, id}, {2, nameId}, {4, fileId}}));
    return id;
  });
}

uint32_t PprofWriter::locationId(FrameKind kind, uint32_t function, int32_t line) {
  const auto mapping = static_cast<uint64_t>(kind);
  return locations_.intern((mapping << 32U) | function, line, [&] {
    const auto id = static_cast<uint32_t>(locations_.size() + 1);
    std::string location = message({{1, id}, {2, mapping}});
    appendBytes(location, 4, message({{1, function}, {2, static_cast<uint64_t>(line)}}));
    appendBytes(bytes_, kLocation, location);
    return id;
  });
}

void PprofWriter::addSample(std::string_view locations, const SampleLabels& labels, int64_t count,
                            int64_t weight, const RequestLabels& ofRequest) {
  std::string values;
  appendVarint(values, count);
  appendVarint(values, weight);
  std::string sample;
  sample.reserve(locations.size() + 48);
  appendBytes(sample, 1, locations);
  appendBytes(sample, 2, values);
  const auto appendLabel = [&](const LabelIds& label) {
    if (label.value != 0) appendBytes(sample, 3, message({{1, label.key}, {2, label.value}}));
  };
  for (const LabelIds& label : labels) appendLabel(label);
  for (const LabelIds& label : ofRequest) appendLabel(label);
  appendBytes(bytes_, kSample, sample);
}

void PprofWriter::addComment(std::string_view key, std::string_view value) {
  appendNumber(bytes_, kComment, stringId(std::string(key).append("=").append(value)));
}

void PprofWriter::addTime(int64_t startNanos, int64_t durationNanos) {
  appendNumber(bytes_, kTimeNanos, startNanos);
  appendNumber(bytes_, kDurationNanos, durationNanos);
}

}  // namespace fleetflame
