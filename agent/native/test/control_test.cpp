#include "control/desired_state.h"
#include "test/check.h"

namespace fleetflame {
namespace {

const char* const kOwn = "types=CPU + lock,interval=5ms,probe=a.B.*";

TEST(laysTheControlFileOverTheOptions) {
  const Options own = parseOptions(kOwn);
  CHECK(readDesiredState("", own, 1).settings == own.settings);
  const DesiredState desired = readDesiredState(
      "\xef\xbb\xbf Revision = 7\r\n\r\ntypes=wall\r\nalloc-interval=1m\nlater=x\nprobe=99  c.D.e",
      own, 1);
  CHECK(desired.revision == "7" && desired.sampling && desired.problems.empty());
  CHECK(desired.settings.types == Types().set(kWall));
  CHECK(desired.settings.intervals[kCpu] == 5 * kMillisecond &&
        desired.settings.intervals[kAlloc] == 1 << 20);
  CHECK(desired.probes.size() == 2 && desired.probes[0].expiresMs == 0);
  CHECK(desired.probes[1].pattern == "c.D.e" && desired.probes[1].expiresMs == 99);
}

TEST(aSignedListChangesTheTypesInForce) {
  const Options own = parseOptions(kOwn);
  CHECK(readDesiredState("types=+wall", own, 1).settings.types ==
        Types().set(kCpu).set(kLock).set(kWall));
  CHECK(readDesiredState("types= -lock + alloc", own, 1).settings.types ==
        Types().set(kCpu).set(kAlloc));
  const Settings changed = parseOptions("types=+lock-alloc").settings;
  CHECK(changed.types == Settings().types.reset(kAlloc) && changed.named == Types().set(kLock));
}

TEST(settingsExpireButAStopDoesNot) {
  const Options own = parseOptions(kOwn);
  CHECK(readDesiredState("expires=100\ntypes=wall", own, 99).settings.types[kWall]);
  CHECK(readDesiredState("expires=100\ntypes=wall", own, 100).settings == own.settings);
  CHECK(readDesiredState("expires=soon\ntypes=wall", own, 1).settings == own.settings);
  const DesiredState off = readDesiredState("sampling=OFF\nexpires=100\nprobe=999 c.D.e", own, 200);
  CHECK(!off.sampling && off.settings.types.none() && off.probes.empty());
}

TEST(skipsAndNamesABadControlLine) {
  const Options own = parseOptions(kOwn);
  for (const std::string line : {"types=heap", "types=+wall+", "types=cpu-alloc", "interval=0ms",
                                 "sampling=no", "probe=c.D.e", "probe=0 c.D.e", "oops"}) {
    const DesiredState desired = readDesiredState(line + "\nrevision=8", own, 1);
    CHECK(desired.revision == "8" && desired.settings == own.settings &&
          desired.probes.size() == 1);
    CHECK(desired.problems.size() == 1 && desired.problems[0].find(line) != std::string::npos);
  }
}

TEST(findsAServiceAmongTheStopped) {
  CHECK(listsService("cart\r\n shop \r\n", "shop") && listsService("*", ""));
  CHECK(!listsService("shopping\n\n", "shop") && !listsService("\n", ""));
}

}  // namespace
}  // namespace fleetflame
