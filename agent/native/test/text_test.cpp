#include "base/text.h"

#include "base/refusal.h"
#include "options.h"
#include "symbols/demangle.h"
#include "test/check.h"

namespace fleetflame {
namespace {

bool isRefusedByName(const std::string& option) {
  try {
    parseOptions("service=shop," + option);
  } catch (const Refusal& refusal) {
    return std::string_view(refusal.what()).find("'" + option.substr(0, 100) + "'") !=
           std::string_view::npos;
  }
  return false;
}

TEST(readsOptionsAsPeopleWriteThem) {
  const Options options = parseOptions(
      " Service = a%2Cb=c ,,interval=2 "
      "MS,window=1m,MODE=Safepoint,spool-limit=1g,label.Env=prod,label.unset=,\r\n");
  CHECK(options.service == "a,b=c" && options.mode == Mode::kSafepoint);
  CHECK(options.settings.intervals[kCpu] == 2 * kMillisecond &&
        options.windowNanos == 60 * kSecond);
  CHECK(options.spoolLimitBytes == 1 << 30 && options.labels.size() == 1 &&
        options.labels.at("Env") == "prod");
}

TEST(readsFractionsAndTheUsualUnits) {
  const Options options = parseOptions(
      "interval=1.5ms,alloc-interval=512kb,spool-limit=64MB,lock-interval=50\u00b5s,window=2 min");
  CHECK(options.settings.intervals[kCpu] == 1500000 && options.settings.intervals[kLock] == 50000);
  CHECK(options.settings.intervals[kAlloc] == 512 << 10 && options.spoolLimitBytes == 64 << 20);
  CHECK(options.windowNanos == 120 * kSecond);
}

TEST(splitsListsAndDropsQuotes) {
  for (const char* text : {"service=my shop;interval=20ms;probe=a.B.c;",
                           "service=my shop interval = 20ms\r\nprobe=a.B.c",
                           "'service=\"my shop\"; interval=20ms,probe=\u201ca.B.c\u201d'"}) {
    const Options options = parseOptions(text);
    CHECK(options.service == "my shop" && options.settings.intervals[kCpu] == 20 * kMillisecond);
    CHECK(options.probes == std::vector<std::string>{"a.B.c"});
  }
  CHECK(parseOptions("service=a;b,label.x=c%3Bd=e").labels.at("x") == "c;d=e");
}

TEST(namesABadOption) {
  for (const char* option : {"servce=x",
                             "service",
                             "spool=",
                             "interval=10",
                             "interval=0ms",
                             "interval=-5ms",
                             "interval=1.5.1ms",
                             "interval=.ms",
                             "window=1 s sec",
                             "alloc-interval=4096",
                             "window=99999999999999999999s",
                             "window=11m",
                             "mode=fast",
                             "walker=x",
                             "label.=x",
                             "label.a-b=x",
                             "label.1a=x",
                             "reason=50%",
                             "reason=%2",
                             "reason=%zz",
                             "reason=%00",
                             "spool-limit=1k",
                             "types=heap",
                             "types=cpu+",
                             "types=calls",
                             "wall-interval=11s",
                             "alloc-interval=512",
                             "lock-interval=2s",
                             "exceptions-interval=0",
                             "exceptions-interval=1.5",
                             "exceptions-interval=10ms",
                             "probe="}) {
    CHECK(isRefusedByName(option));
  }
  CHECK(isRefusedByName("reason=" + std::string(1025, 'x')));
}

TEST(handlesText) {
  CHECK(fromModifiedUtf8("a\xed\xa0\xbd\xed\xb4\xa5z") == "a\U0001F525z");
  CHECK(fromModifiedUtf8("\xed\x95\x9c\xc0\x80") == "\uD55C\uFFFD");
  CHECK(cutText("a\u00e9", 2) == "a" && cutText("a\u00e9", 3) == "a\u00e9");
  CHECK(JsonObject().text("k", "\"\\\n").number("n", -1).str() ==
        R"({"k":"\u0022\u005c\u000a","n":-1})");
}

TEST(namesJavaTypes) {
  CHECK(javaTypeName("[B") == "byte[]" && javaTypeName("[[J") == "long[][]");
  CHECK(javaTypeName("Ljava/util/Map$Entry;") == "java.util.Map$Entry");
  CHECK(javaTypeName("[LB;") == "B[]" && javaTypeName("").empty());
}

TEST(shortensNativeNames) {
  CHECK(readableName("_ZNK2ns4TypeIiE3runEi") == "ns::Type::run");
  CHECK(readableName("_Z3maxIiET_S0_S0_.part.0") == "max");
  CHECK(readableName("_ZN12_GLOBAL__N_14scanEv") == "scan");
  CHECK(readableName("_ZN4NodeltERKS_") == "Node::operator<");
  CHECK(readableName("_ZN4NodeclEi") == "Node::operator()");
  CHECK(readableName("memcpy@@GLIBC_2.14") == "memcpy" && readableName("_Zbroken") == "_Zbroken");
}

}  // namespace
}  // namespace fleetflame
