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

[[noreturn]] void refuse(std::string_view option, const std::string& advice) {
  throw Refusal(Status::kBadOptions,
                "bad option '" + std::string(cutText(option, 100)) + "': " + advice);
}

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string decodeValue(std::string_view option, std::string_view value) {
  std::string decoded;
  for (size_t i = 0; i < value.size(); i++) {
    auto byte = static_cast<uint8_t>(value[i]);
    if (byte == '%') {
      const char* digits = value.data() + i + 1;
      if (i + 2 >= value.size() ||
          std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2 || byte == 0) {
        refuse(option, "'%' starts a byte in hex, such as %2C for a comma or %25 for itself");
      }
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  if (decoded.size() > kMaxValueBytes) refuse(option, "a value has at most 1024 bytes");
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

bool isLabelName(std::string_view name) {
  const auto allowed = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
  };
  const std::string lower = lowerCase(name);
  return !lower.empty() && lower.size() <= 128 && lower[0] > '9' &&
         std::all_of(lower.begin(), lower.end(), allowed);
}

Mode parseMode(std::string_view option, const std::string& name) {
  if (name == "auto") return Mode::kAuto;
  if (name == "async") return Mode::kAsync;
  if (name == "safepoint") return Mode::kSafepoint;
  refuse(option, "use auto, async or safepoint");
}

void applyOption(std::string_view option, Options& options) {
  const size_t equals = option.find('=');
  if (equals == std::string_view::npos)
    refuse(option, "write KEY=VALUE, with commas between options");
  const std::string_view spelled = trim(option.substr(0, equals));
  const std::string key = lowerCase(spelled);
  const std::string value = decodeValue(option, trim(option.substr(equals + 1)));
  const auto within = [&](int64_t amount, int64_t least, int64_t most, const char* advice) {
    if (amount < least || amount > most) refuse(option, advice);
    return amount;
  };

  if (startsWith(key, "label.")) {
    const std::string_view name = spelled.substr(6);
    if (!isLabelName(name))
      refuse(option, "a label's name is letters, digits and '_', no digit first");
    // An unset shell variable gives an empty value, which selectors treat as no label.
    if (!value.empty()) options.labels[std::string(name)] = value;
    if (options.labels.size() > kMaxLabels) refuse(option, "there can be at most 32 labels");
  } else if (value.empty()) {
    refuse(option, "the value is empty");
  } else if (key == "service") {
    options.service = value;
  } else if (key == "spool") {
    options.spool = value;
  } else if (key == "spool-limit") {
    options.spoolLimitBytes =
        within(parseQuantity(value, {{"k", 1 << 10}, {"m", 1 << 20}, {"g", 1 << 30}}), 16 << 10,
               int64_t{16} << 30U, "give a size from 16k to 16g, such as 64m");
  } else if (key == "interval") {
    options.intervalNanos = within(parseDuration(value), kMillisecond, kSecond,
                                   "give a time from 1ms to 1s, such as 10ms");
  } else if (key == "window") {
    options.windowNanos = within(parseDuration(value), 100 * kMillisecond, 600 * kSecond,
                                 "give a time from 100ms to 10m, such as 10s");
  } else if (key == "mode") {
    options.mode = parseMode(option, lowerCase(value));
  } else if (key == "reason") {
    options.reason = value;
  } else if (key == "walker") {
    options.useAgct = lowerCase(value) == "agct";
    if (!options.useAgct && lowerCase(value) != "vm") refuse(option, "use agct or vm");
  } else {
    refuse(option,
           "the options are service, spool, spool-limit, interval, window, mode, reason, "
           "walker and label.KEY");
  }
}

}  // namespace

Options parseOptions(std::string_view text) {
  if (text.size() > kMaxOptionsBytes) refuse(text, "all options together have at most 16 KiB");
  Options options;
  while (!text.empty()) {
    const std::string_view option = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), option.size() + 1));
    if (!trim(option).empty()) applyOption(trim(option), options);
  }
  return options;
}

}  // namespace fleetflame
