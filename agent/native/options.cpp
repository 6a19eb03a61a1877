#include "options.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "base/refusal.h"
#include "base/text.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxOptionsBytes = 16384;
constexpr size_t kMaxValueBytes = 1024;
constexpr size_t kMaxLabels = 32;

struct Unit {
  std::string_view suffix;
  int64_t scale;
};

std::string decodeValue(std::string_view option, std::string_view value) {
  std::string decoded;
  for (size_t i = 0; i < value.size(); i++) {
    auto byte = static_cast<uint8_t>(value[i]);
    if (byte == '%') {
      const char* digits = value.data() + i + 1;
      if (i + 2 >= value.size() ||
          std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2 || byte == 0) {
        refuseOption(option, "'%' starts a byte in hex, such as %2C for a comma or %25 for itself");
      }
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  if (decoded.size() > kMaxValueBytes) refuseOption(option, "a value has at most 1024 bytes");
  return decoded;
}

// Returns -1 unless `text` is a whole number followed by one of the units.
int64_t parseQuantity(const std::string& text, std::initializer_list<Unit> units) {
  int32_t count = 0;
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), count);
  if (parsed.ec != std::errc() || count < 0 || count > 100000000) return -1;
  const std::string suffix = lowerCase(trim(parsed.ptr));
  for (const Unit& unit : units) {
    if (suffix == unit.suffix) return count * unit.scale;
  }
  return -1;
}

int64_t parseDuration(const std::string& text) {
  return parseQuantity(text,
                       {{"us", 1000}, {"ms", kMillisecond}, {"s", kSecond}, {"m", 60 * kSecond}});
}

int64_t parseSize(const std::string& text) {
  return parseQuantity(text, {{"k", 1 << 10}, {"m", 1 << 20}, {"g", 1 << 30}});
}

int64_t within(std::string_view option, int64_t amount, int64_t least, int64_t most,
               const char* advice) {
  if (amount < least || amount > most) refuseOption(option, advice);
  return amount;
}

Types parseTypes(std::string_view option, std::string_view names) {
  Types types;
  for (size_t start = 0; start <= names.size();) {
    const size_t end = std::min(names.find('+', start), names.size());
    const std::string name = lowerCase(trim(names.substr(start, end - start)));
    const auto* type = std::find_if(kAllTypes.begin(), kAllTypes.end(),
                                    [&](Type each) { return name == kProfileTypes[each].name; });
    if (type == kAllTypes.end()) {
      refuseOption(option, name == "calls"
                               ? "calls come from probe=PATTERN, whatever the types"
                               : "join cpu, wall, alloc or lock with '+', such as cpu+wall");
    }
    types.set(*type);
    start = end + 1;
  }
  return types;
}

bool isLabelName(std::string_view name) {
  const auto allowed = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_' ||
           letter == '.';
  };
  const std::string lower = lowerCase(name);
  return !lower.empty() && lower.size() <= 128 && lower[0] > '9' && lower.rfind("__", 0) != 0 &&
         std::all_of(lower.begin(), lower.end(), allowed);
}

Mode parseMode(std::string_view option, const std::string& name) {
  if (name == "auto") return Mode::kAuto;
  if (name == "async") return Mode::kAsync;
  if (name == "safepoint") return Mode::kSafepoint;
  refuseOption(option, "use auto, async or safepoint");
}

void applyOption(std::string_view option, Options& options) {
  const size_t equals = option.find('=');
  if (equals == std::string_view::npos)
    refuseOption(option, "write KEY=VALUE, with commas between options");
  const std::string_view spelled = trim(option.substr(0, equals));
  const std::string key = lowerCase(spelled);
  const std::string value = decodeValue(option, trim(option.substr(equals + 1)));

  if (startsWith(key, "label.")) {
    const std::string_view name = spelled.substr(6);
    if (!isLabelName(name))
      refuseOption(
          option,
          "a label's name is letters, digits, '_' and '.', with no digit, '.' or '__' first");
    // An unset shell variable gives an empty value, which selectors treat as no label.
    if (!value.empty()) options.labels[std::string(name)] = value;
    if (options.labels.size() > kMaxLabels) refuseOption(option, "there can be at most 32 labels");
  } else if (value.empty()) {
    refuseOption(option, "the value is empty");
  } else if (key == "service") {
    options.service = value;
  } else if (key == "spool") {
    options.spool = value;
  } else if (key == "spool-limit") {
    options.spoolLimitBytes = within(option, parseSize(value), 16 << 10, int64_t{16} << 30U,
                                     "give a size from 16k to 16g, such as 64m");
  } else if (key == "probe") {
    options.probes.push_back(value);
    if (options.probes.size() > kMaxProbePatterns)
      refuseOption(option, "there can be at most 32 probes");
  } else if (key == "window") {
    options.windowNanos = within(option, parseDuration(value), 100 * kMillisecond, 600 * kSecond,
                                 "give a time from 100ms to 10m, such as 10s");
  } else if (key == "mode") {
    options.mode = parseMode(option, lowerCase(value));
  } else if (key == "reason") {
    options.reason = value;
  } else if (key == "walker") {
    options.useAgct = lowerCase(value) == "agct";
    if (!options.useAgct && lowerCase(value) != "vm") refuseOption(option, "use agct or vm");
  } else if (!applySetting(option, key, value, options.settings)) {
    refuseOption(
        option,
        "the options are service, spool, spool-limit, types, interval, wall-interval, "
        "alloc-interval, lock-interval, probe, window, mode, reason, walker and label.KEY");
  }
}

}  // namespace

void refuseOption(std::string_view option, const std::string& advice) {
  throw Refusal(Status::kBadOptions,
                "bad option '" + std::string(cutText(option, 100)) + "': " + advice);
}

bool applySetting(std::string_view option, const std::string& key, const std::string& value,
                  Settings& settings) {
  if (key == "types") {
    settings.types = parseTypes(option, value);
    settings.typesWereNamed = true;
  } else if (key == "interval") {
    settings.intervals[kCpu] = within(option, parseDuration(value), kMillisecond, kSecond,
                                      "give a time from 1ms to 1s, such as 10ms");
  } else if (key == "wall-interval") {
    settings.intervals[kWall] = within(option, parseDuration(value), kMillisecond, 10 * kSecond,
                                       "give a time from 1ms to 10s, such as 20ms");
  } else if (key == "alloc-interval") {
    settings.intervals[kAlloc] = within(option, parseSize(value), 1 << 10, 1 << 30,
                                        "give a size from 1k to 1g, such as 512k");
  } else if (key == "lock-interval") {
    settings.intervals[kLock] = within(option, parseDuration(value), 1000, kSecond,
                                       "give a time from 1us to 1s, such as 100us");
  } else {
    return false;
  }
  return true;
}

Options parseOptions(std::string_view text) {
  if (text.size() > kMaxOptionsBytes)
    refuseOption(text, "all options together have at most 16 KiB");
  Options options;
  while (!text.empty()) {
    const std::string_view option = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), option.size() + 1));
    if (!trim(option).empty()) applyOption(trim(option), options);
  }
  return options;
}

}  // namespace fleetflame
