#include "options.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <utility>

#include "base/refusal.h"
#include "base/text.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxOptionsBytes = 16384;
constexpr size_t kMaxValueBytes = 1024;
constexpr size_t kMaxLabels = 32;

struct Unit {
  std::string_view spellings;  // With a space before and after each.
  int64_t scale;
};

// Without the space and the pair of quotes that a file of variables or a chat leaves around it.
std::string_view unwrapped(std::string_view text) {
  using Quotes = std::pair<std::string_view, std::string_view>;
  text = trim(text);
  for (const auto& [open, close] :
       {Quotes{"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}}) {
    if (!startsWith(text, open)) continue;
    const std::string_view rest = text.substr(open.size());
    const size_t end = rest.find(close);
    if (end != std::string_view::npos && end + close.size() == rest.size())
      return trim(rest.substr(0, end));
  }
  return text;
}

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

// Returns -1 unless `text` is a number, such as 20 or 1.5, followed by one of the units.
int64_t parseQuantity(std::string_view text, std::initializer_list<Unit> units) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string_view number = text.substr(0, digits);
  const size_t point = number.find('.');
  if (number.empty() || number.size() > 18 || point != number.rfind('.')) return -1;
  int64_t count = 0;
  int64_t divisor = 1;
  for (size_t i = 0; i < number.size(); i++) {
    if (i != point) count = count * 10 + (number[i] - '0');
    if (i > point) divisor *= 10;
  }
  const std::string suffix = lowerCase(trim(text.substr(digits)));
  if (suffix.find(' ') != std::string::npos) return -1;
  for (const Unit& unit : units) {
    if (unit.spellings.find(' ' + suffix + ' ') == std::string_view::npos) continue;
    return __builtin_mul_overflow(count, unit.scale, &count) ? -1 : count / divisor;
  }
  return -1;
}

int64_t parseDuration(const std::string& text) {
  return parseQuantity(text, {{" us \u00b5s \u03bcs micros microsecond microseconds ", 1000},
                              {" ms millis millisecond milliseconds ", kMillisecond},
                              {" s sec secs second seconds ", kSecond},
                              {" m min mins minute minutes ", 60 * kSecond}});
}

int64_t parseSize(const std::string& text) {
  return parseQuantity(text, {{" b ", 1},
                              {" k kb ki kib ", 1 << 10},
                              {" m mb mi mib ", 1 << 20},
                              {" g gb gi gib ", 1 << 30}});
}

int64_t parseInterval(std::string_view unit, const std::string& text) {
  if (unit == "bytes") return parseSize(text);
  if (unit != "count") return parseDuration(text);
  return text.find('.') == std::string::npos ? parseQuantity(text, {{"  ", 1}}) : -1;
}

int64_t within(std::string_view option, int64_t amount, int64_t least, int64_t most,
               const char* advice) {
  if (amount < least || amount > most) refuseOption(option, advice);
  return amount;
}

// Such as "cpu, wall", from one field of each type.
template <typename Field>
std::string listOfTypes(Field field) {
  std::string list;
  for (const SampledType& type : kProfileTypes)
    list.append(list.empty() ? "" : ", ").append(field(type));
  return list;
}

Type parseType(std::string_view option, const std::string& name) {
  for (const Type type : kAllTypes) {
    if (name == kProfileTypes[type].name) return type;
  }
  if (name == "calls") refuseOption(option, "calls come from probe=PATTERN, whatever the types");
  refuseOption(option, "write all the types, as in cpu+wall, or changes, as in +wall-alloc, from " +
                           listOfTypes([](const SampledType& type) { return type.name; }));
}

// A list that starts with a sign changes the types in force. Any other replaces them.
void applyTypes(std::string_view option, std::string_view list, Settings& settings) {
  const bool isChange = list.find_first_of("+-") == 0;
  Types types = isChange ? settings.types : Types();
  Types named = isChange ? settings.named : Types();
  for (size_t start = isChange ? 1 : 0; start <= list.size();) {
    const size_t end = std::min(list.find_first_of(isChange ? "+-" : "+", start), list.size());
    const Type type = parseType(option, lowerCase(trim(list.substr(start, end - start))));
    named[type] = types[type] = start == 0 || list[start - 1] == '+';
    start = end + 1;
  }
  settings.types = types;
  settings.named = named;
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

// docs/agent-options.md is made of the comments on the options, here and in settings.h.
void applyOption(std::string_view option, Options& options) {
  const size_t equals = option.find('=');
  if (equals == std::string_view::npos)
    refuseOption(option, "write KEY=VALUE, with commas between options");
  const std::string_view spelled = trim(option.substr(0, equals));
  const std::string key = lowerCase(spelled);
  const std::string value = decodeValue(option, unwrapped(option.substr(equals + 1)));

  if (startsWith(key, "label.")) {
    // label.KEY=VALUE: A label for this JVM, of up to 32. Keys are letters, digits, `_` and `.`. An
    // empty value is no label.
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
    // service=NAME: The service that this JVM belongs to. Without it, the daemon works out a name.
    options.service = value;
  } else if (key == "spool") {
    // spool=DIR (/tmp/fleetflame-<uid>): Where windows wait for the daemon. For several users to
    // share one, create it with mode 1777.
    options.spool = value;
  } else if (key == "spool-limit") {
    // spool-limit=SIZE (64m): Past it, this JVM's oldest uncollected windows are dropped. At start,
    // the windows of the oldest ended runs are deleted until the rest fit the same limit. Both
    // losses are [recorded](daemon.md#records-of-loss).
    options.spoolLimitBytes = within(option, parseSize(value), 16 << 10, int64_t{16} << 30U,
                                     "give a size from 16k to 16g, such as 64m");
  } else if (key == "probe") {
    // probe=PATTERN: [Counts and times](probes.md) the calls of these methods. Repeat it for up to
    // 16. Further ones are refused, and past 32 so is the whole option.
    options.probes.push_back(value);
    if (options.probes.size() > kMaxProbePatterns)
      refuseOption(option, "there can be at most 32 probes");
  } else if (key == "window") {
    // window=TIME (10s): How often a profile is written.
    options.windowNanos = within(option, parseDuration(value), 100 * kMillisecond, 600 * kSecond,
                                 "give a time from 100ms to 10m, such as 10s");
  } else if (key == "mode") {
    // mode=auto|async|safepoint (auto): [How stacks are taken](sampler.md#modes).
    options.mode = parseMode(option, lowerCase(value));
  } else if (key == "reason") {
    // reason=TEXT: Why this mode was chosen. It is shown with the profile.
    options.reason = value;
  } else if (key == "walker") {
    // walker=agct|vm (agct): With `vm`, the agent never calls AsyncGetCallTrace.
    options.useAgct = lowerCase(value) == "agct";
    if (!options.useAgct && lowerCase(value) != "vm") refuseOption(option, "use agct or vm");
  } else if (!applySetting(option, key, value, options.settings)) {
    refuseOption(option,
                 "the options are service, spool, spool-limit, types, " +
                     listOfTypes([](const SampledType& type) { return type.interval.option; }) +
                     ", probe, window, mode, reason, walker and label.KEY");
  }
}

// An option ends at a comma. After a value, it also ends at a ';' or white space that another key
// or nothing follows. splitAgentOptions in profile/control/settings.ts does the same.
size_t optionLength(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  constexpr std::string_view kSeparators = "; \t\r\n";
  constexpr std::string_view kKeyLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
  const std::string_view option = text.substr(0, text.find(','));
  const size_t value = option.find_first_not_of(kSpace, option.find('=') + 1);
  for (size_t end = option.find_first_of(kSeparators, value); end != std::string_view::npos;) {
    const size_t key = option.find_first_not_of(kSeparators, end);
    if (key == std::string_view::npos) return end;
    const size_t next =
        option.find_first_not_of(kSpace, option.find_first_not_of(kKeyLetters, key));
    if (next != key && next != std::string_view::npos && option[next] == '=') return end;
    end = option.find_first_of(kSeparators, key);
  }
  return option.size();
}

}  // namespace

void refuseOption(std::string_view option, const std::string& advice) {
  throw Refusal(Status::kBadOptions,
                "bad option '" + std::string(cutText(option, 100)) + "': " + advice);
}

bool applySetting(std::string_view option, const std::string& key, const std::string& value,
                  Settings& settings) {
  if (key == "types") {
    // types=A+B (cpu+wall+alloc+lock): All the [types](sampler.md#types) to sample.
    // `types=-wall` takes away from the default, and `types=+live` adds to it. Join changes
    // as in `+live-alloc`.
    applyTypes(option, value, settings);
    return true;
  }
  for (const Type type : kAllTypes) {
    const Interval& interval = kProfileTypes[type].interval;
    if (key != interval.option) continue;
    settings.intervals[type] = within(option, parseInterval(kProfileTypes[type].unit, value),
                                      interval.least, interval.most, interval.advice);
    return true;
  }
  return false;
}

Options parseOptions(std::string_view text) {
  if (text.size() > kMaxOptionsBytes)
    refuseOption(text, "all options together have at most 16 KiB");
  Options options;
  text = unwrapped(text);
  while (true) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(",; \t\r\n")));
    if (text.empty()) break;
    const std::string_view option = text.substr(0, optionLength(text));
    text.remove_prefix(option.size());
    applyOption(trim(option), options);
  }
  return options;
}

}  // namespace fleetflame
