#include "symbols/generated_code.h"

#include "base/text.h"
#include "symbols/class_file.h"
#include "test/check.h"

namespace fleetflame {
namespace {

std::string targetAmong(std::vector<Constants::Call> calls) {
  calls.push_back({"java/lang/Object", "<init>"});
  calls.push_back({"shop/Feed$$Lambda$3", "<init>"});
  return referencedMethod({{}, calls});
}

TEST(findsWhatAMethodReferenceCalls) {
  const Constants::Call box{"java/lang/Integer", "valueOf"};
  const Constants::Call unbox{"java/lang/Number", "intValue"};
  CHECK(targetAmong({unbox, {"shop/Feed$Item", "parse"}, box}) == "Feed$Item$parse");
  CHECK(targetAmong({{"Feed", "<init>"}, {"java/lang/invoke/SerializedLambda", "<init>"}}) ==
        "Feed$new");
  CHECK(targetAmong({box}) == "Integer$valueOf");
  CHECK(targetAmong({unbox, box}).empty());
  CHECK(targetAmong({{"java/lang/invoke/MethodHandle", "invokeExact"}, box}).empty());
  for (const char* body : {"lambda$main$0", "main$lambda$0", "$anonfun$main$1"})
    CHECK(targetAmong({{"shop/Feed", body}, box}).empty());
}

TEST(knowsTheClassesOfLambdas) {
  for (const char* name : {"F$$Lambda$1", "F$$Lambda$1/834600351", "F$$Lambda+0x00007f3a0c000a00"})
    CHECK(lambdaSuffixStart(name) == 9);
  for (const char* name : {"F", "F$$LambdaTest", "F$$Lambda$Tool"})
    CHECK(lambdaSuffixStart(name) == std::string_view::npos);
}

constexpr std::string_view kSourceMap =
    "SMAP\nCart.kt\nKotlin\n*S Kotlin\n*F\n+ 1 Cart.kt\nshop/Cart\n+ 2 Sums.kt\nshop/SumsKt\n"
    "+ 3 fake.kt\nkotlin/jvm/internal/FakeKt\n*L\n1#1,20:1\n4#1,2:24\n7#2,3:21\n1#3:26\n"
    "*S KotlinDebug\n*F\n+ 1 Cart.kt\nshop/Cart\n*L\n12#1:21,3\n15#1,2:24\n*E\n";

// Where some lines from 20 to 26 are said to be.
std::string placesBy(const InlineMap& map) {
  Function function{FrameKind::kJava, "shop.Cart.sum", "Cart.kt", {}};
  for (const int32_t line : {20, 21, 23, 25, 26}) function.lines.push_back({line, line});
  map.applyTo(function);
  std::string places;
  for (const LineStart& start : function.lines) {
    places += std::to_string(start.line);
    if (start.inlinedSource >= 0) {
      const InlinedSource& source = function.inlinedSources.at(start.inlinedSource);
      places += " " + source.name + " " + source.file + ":" + std::to_string(start.inlinedLine);
    }
    places += ", ";
  }
  return places;
}

TEST(mapsKotlinsInlinedLines) {
  const std::string expected =
      "20, 12 shop.SumsKt.<inlined> Sums.kt:7, 12 shop.SumsKt.<inlined> Sums.kt:9, "
      "15 shop.Cart.<inlined> Cart.kt:5, 0, ";
  CHECK(placesBy(InlineMap(kSourceMap)) == expected);
  CHECK(placesBy(InlineMap(Constants{{std::string(kSourceMap), "SourceDebugExtension"}, {}})) ==
        expected);
  CHECK(placesBy(InlineMap(Constants{{"Code"}, {}})) == "20, 21, 23, 25, 26, ");
  CHECK(placesBy(InlineMap(Constants{{"SourceDebugExtension"}, {}})).empty());
}

TEST(survivesDamagedSourceMapsAndClassFiles) {
  for (size_t end = 0; end < kSourceMap.size(); end++)
    CHECK(startsWith(placesBy(InlineMap(kSourceMap.substr(0, end))), "20, "));
  CHECK(placesBy(InlineMap("*S Kotlin\n*L\n1:20,0\n1,99999999999999999999:21,99999999999\n")) ==
        "20, 0, 0, 0, 0, ");

  using std::string_view_literals::operator""sv;
  const auto file = "\xca\xfe\xba\xbe\0\0\0\x34\0\5\5LONGLONG\1\0\4Shop\7\0\3\0\x21\0\4"sv;
  CHECK(ClassFilePool::nameOfClass(file) == "Shop");
  for (size_t end = 0; end < file.size(); end++)
    CHECK(ClassFilePool::nameOfClass(file.substr(0, end)).empty());
}

}  // namespace
}  // namespace fleetflame
