#include <algorithm>
#include <map>
#include <vector>

#include "output/window_profile.h"
#include "test/check.h"

namespace fleetflame {
namespace {

uint64_t takeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    CHECK(!bytes.empty() && shift < 64);
    const uint64_t byte = static_cast<uint8_t>(bytes[0]);
    bytes.remove_prefix(1);
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return value;
  }
}

struct Message {
  std::map<uint64_t, uint64_t> numbers;
  std::map<uint64_t, std::vector<std::string_view>> parts;

  explicit Message(std::string_view bytes) {
    while (!bytes.empty()) {
      const uint64_t tag = takeVarint(bytes);
      const uint64_t value = takeVarint(bytes);
      if (tag % 8 == 0) {
        numbers[tag / 8] = value;
        continue;
      }
      CHECK(tag % 8 == 2 && value <= bytes.size());
      parts[tag / 8].push_back(bytes.substr(0, value));
      bytes.remove_prefix(value);
    }
  }

  // The writer numbers each table from 1, in order.
  Message row(uint64_t field, uint64_t id) {
    Message found(parts[field].at(id - 1));
    CHECK(found.numbers[1] == id);
    return found;
  }
};

using Totals = std::pair<uint64_t, uint64_t>;

// Each sample as "thread|[kind]name:line …", with its count and weight.
std::map<std::string, Totals> decode(const PprofWriter& writer) {
  Message profile(writer.bytes());
  const std::vector<std::string_view>& strings = profile.parts[6];
  CHECK(strings.at(0).empty());
  std::map<std::string, Totals> samples;
  for (const std::string_view bytes : profile.parts[2]) {
    Message sample(bytes);
    std::string text(sample.parts[3].empty() ? ""
                                             : strings.at(Message(sample.parts[3][0]).numbers[2]));
    text += '|';
    for (std::string_view ids = sample.parts[1].at(0); !ids.empty();) {
      Message location = profile.row(4, takeVarint(ids));
      Message line(location.parts[4].at(0));
      text.append(strings.at(profile.row(3, location.numbers[2]).numbers[5]))
          .append(strings.at(profile.row(5, line.numbers[1]).numbers[2]))
          .append(":" + std::to_string(line.numbers[2]) + " ");
    }
    std::string_view values = sample.parts[2].at(0);
    CHECK(samples.count(text) == 0);
    samples[text].first = takeVarint(values);
    samples[text].second = takeVarint(values);
  }
  return samples;
}

struct Namer : FrameNamer {
  int calls = 0;

  Function describe(const Frame& frame) override {
    calls++;
    if (frame.type != Frame::Type::kJava) return {FrameKind::kNative, "read", "libc.so.6", {}};
    return {
        FrameKind::kJava, "m" + std::to_string(frame.id), "M.java", {{10, 21}, {0, 20}, {30, 19}}};
  }
};

constexpr ProfileType kCpuNanos{"cpu", "nanoseconds"};

TEST(writesVarints) {
  std::string bytes;
  for (const uint64_t value : {uint64_t{0}, uint64_t{127}, uint64_t{300}, UINT64_MAX})
    appendVarint(bytes, value);
  CHECK(bytes == std::string("\0\x7f\xac\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 14));
}

TEST(writesTimeAndComments) {
  PprofWriter writer(kCpuNanos, 10000000);
  writer.addTime(1767225600000000000, 5);
  writer.addComment("mode", "async");
  Message profile(writer.bytes());
  CHECK(profile.numbers[9] == 1767225600000000000 && profile.numbers[10] == 5);
  CHECK(profile.numbers[12] == 10000000 &&
        profile.parts[6].at(profile.numbers[13]) == "mode=async");
  CHECK(profile.parts[6].at(Message(profile.parts[1].at(1)).numbers[2]) == "nanoseconds");
}

TEST(mergesStacksThatHaveTheSameNamesAndLines) {
  Namer namer;
  WindowProfile window(kCpuNanos, 10, namer);
  const Frame first[] = {Frame::native(500), Frame::java(1, 10), Frame::java(2, 99)};
  const Frame sameLines[] = {Frame::native(504), Frame::java(1, 29), Frame::java(2, 30)};
  const Frame otherLines[] = {Frame::java(1, 9), Frame::java(2, -1),
                              Frame::marker(marker::kTruncated)};
  window.add({"main", first, 3, 1, 10});
  window.add({"main", sameLines, 3, 2, int64_t{1} << 40U});
  window.add({"", otherLines, 3, 4, 40});
  const std::map<std::string, Totals> expected{
      {"main|[native]read:0 [java]m1:21 [java]m2:19 ", {3, (uint64_t{1} << 40U) + 10}},
      {"|[java]m1:20 [java]m2:0 [marker][truncated]:0 ", {4, 40}}};
  CHECK(decode(window.finish()) == expected);
  CHECK(namer.calls == 4);
}

TEST(givesInlinedSourceAFrameOfItsOwn) {
  struct : FrameNamer {
    Function describe(const Frame&) override {
      return {FrameKind::kJava, "m", "M.kt", {{0, 20}, {10, 21, 0, 7}}, {{"copy", "Other.kt"}}};
    }
  } namer;
  WindowProfile window(kCpuNanos, 10, namer);
  const Frame frames[] = {Frame::java(1, 10), Frame::java(1, 0)};
  window.add({"", frames, 2, 1, 10});
  const std::vector<Frame> deepest(FrameBuffer::kCapacity, frames[0]);
  window.add({"deep", deepest.data(), FrameBuffer::kCapacity, 1, 10});
  const std::map<std::string, Totals> samples = decode(window.finish());
  CHECK(samples.count("|[java]copy:7 [java]m:21 [java]m:20 ") == 1);
  const std::string& deep = samples.begin()->first;
  CHECK(std::count(deep.begin(), deep.end(), ' ') == FrameBuffer::kCapacity + 1024);
}

TEST(keepsAllWeightPastItsBudget) {
  constexpr size_t kBudget = 100000;
  Namer namer;
  WindowProfile window(kCpuNanos, 10, namer, kBudget);
  for (int round = 0; round < 2; round++) {
    for (int n = 1; n <= 5000; n++) {
      const Frame frame = Frame::java(n, 0);
      window.add({"t" + std::to_string(n), &frame, 1, 1, 10});
    }
  }
  const Frame unsampled = Frame::marker(marker::kUnsampled);
  window.add({"", &unsampled, 1, 0, 7});
  window.add({"", nullptr, 0, 3, 30});
  const PprofWriter& writer = window.finish();
  std::map<std::string, Totals> samples = decode(writer);
  uint64_t weight = 0;
  for (const auto& sample : samples) weight += sample.second.second;
  CHECK(weight == 100037 && window.count() == 10003 && writer.bytes().size() < kBudget);
  CHECK(samples["t1|[java]m1:20 "].first == 2 && samples["|[marker][unsampled]:0 "].second == 7);
  CHECK(window.overflowCount() > 9000);
  CHECK(samples["|[marker][stack table full]:0 "].first ==
        static_cast<uint64_t>(window.overflowCount()));
}

}  // namespace
}  // namespace fleetflame
