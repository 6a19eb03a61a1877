#include "symbols/java_names.h"

#include <algorithm>

#include "base/hash.h"
#include "base/system.h"
#include "base/text.h"
#include "hotspot/compressed_stream.h"
#include "jvmti_support.h"
#include "symbols/class_file.h"
#include "walk/walk_scope.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxLines = 65536;
constexpr size_t kMaxJavaNameBytes = 1024;
constexpr size_t kMaxSourceMapBytes = size_t{256} << 10U;
constexpr size_t kMaxConstantBytes = size_t{4} << 20U;
constexpr size_t kMaxInlineMapBytes = size_t{1} << 20U;
constexpr unsigned kHasLineTable = 1;

// Copies no more than `into` has room for, so it never allocates.
void copySymbol(const Symbol& symbol, std::string& into) {
  into.resize(std::min(symbol.length(), into.capacity()));
  for (size_t i = 0; i < into.size(); i++) into[i] = peek<char>(symbol.bytes() + i);
}

// All method references of a class would otherwise share one name. `readConstants` is called only
// for those.
template <typename ReadConstants>
std::string functionName(std::string className, std::string_view method,
                         ReadConstants readConstants) {
  if (const size_t suffix = lambdaSuffixStart(className); suffix != std::string::npos) {
    const std::string target = referencedMethod(readConstants());
    if (!target.empty()) className.replace(suffix, std::string::npos, "$" + target);
  }
  std::string name = fromModifiedUtf8(className);
  std::replace(name.begin(), name.end(), '/', '.');
  // Inside the VM a hidden class's address follows a plus sign; JVMTI shows a dot.
  const size_t address = name.rfind("+0x");
  if (address != std::string::npos) name[address] = '.';
  return name.append(".").append(fromModifiedUtf8(method));
}

Constants constantsWithJvmti(jvmtiEnv* jvmti, jclass type) {
  Constants constants;
  jint count = 0;
  jint size = 0;
  JvmtiBuffer<unsigned char> bytes(jvmti);
  if (jvmti->GetConstantPool(type, &count, &size, bytes.out()) != JVMTI_ERROR_NONE)
    return constants;
  const ClassFilePool pool({reinterpret_cast<const char*>(bytes.get()), static_cast<size_t>(size)},
                           count);
  for (size_t i = 1; i < pool.count(); i++) {
    if (pool.tag(i) == constant::kUtf8) constants.texts.emplace_back(pool.text(i));
    if (pool.tag(i) == constant::kMethod || pool.tag(i) == constant::kInterfaceMethod) {
      constants.calls.push_back({std::string(pool.className(pool.first(i))),
                                 std::string(pool.text(pool.first(pool.second(i))))});
    }
  }
  return constants;
}

InlineMap inlineMapWithJvmti(jvmtiEnv* jvmti, jclass type) {
  JvmtiBuffer<char> text(jvmti);
  return jvmti->GetSourceDebugExtension(type, text.out()) == JVMTI_ERROR_NONE
             ? InlineMap(text.get())
             : InlineMap(constantsWithJvmti(jvmti, type));
}

std::vector<LineStart> linesWithJvmti(jvmtiEnv* jvmti, jmethodID method) {
  std::vector<LineStart> lines;
  JvmtiBuffer<jvmtiLineNumberEntry> table(jvmti);
  jint count = 0;
  if (jvmti->GetLineNumberTable(method, &count, table.out()) != JVMTI_ERROR_NONE) return lines;
  for (jint i = 0; i < count; i++) {
    lines.push_back(
        {static_cast<int32_t>(table.get()[i].start_location), table.get()[i].line_number});
  }
  return lines;
}

}  // namespace

void keepSourceMaps(jvmtiEnv* jvmti) {
  jvmtiCapabilities wanted{};
  wanted.can_get_source_debug_extension = 1;
  jvmti->AddCapabilities(&wanted);
}

VmMethodNames::VmMethodNames(const Layout& layout) : layout_(layout) {
  for (std::string* name : {&className_, &methodName_, &sourceFile_, &otherText_})
    name->reserve(kMaxJavaNameBytes);
  text_.reserve(kMaxSourceMapBytes);
  lines_.reserve(kMaxLines);
}

Function VmMethodNames::describe(uintptr_t frameId) {
  if (tid_ == 0) tid_ = currentTid();
  WalkScope scope(tid_);
  if (!scope.entered()) return Function::marker(marker::kUnknownMethod);
  if (!scope.guarded([&] { return read(frameId); }))
    return Function::marker(marker::kUnloadedMethod);
  Function function{FrameKind::kJava,
                    functionName(className_, methodName_, [&] { return readConstants(scope); }),
                    fromModifiedUtf8(sourceFile_), lines_};
  if (isKotlinFile(sourceFile_)) inlineMap(scope).applyTo(function);
  // Asked last, this shows that all that was read was real.
  return scope.guarded([&] { return isStillLoaded(frameId); })
             ? function
             : Function::marker(marker::kUnloadedMethod);
}

bool VmMethodNames::read(uintptr_t frameId) {
  if (!isStillLoaded(frameId)) return false;
  const Method method = Method::ofFrame(layout_, frameId);
  copySymbol(method.className(), className_);
  copySymbol(method.name(), methodName_);
  copySymbol(method.sourceFile(), sourceFile_);
  pool_ = method.pool();
  sourceMap_ = layout_.klass.sourceMap < 0 ? 0 : peek(method.holder() + layout_.klass.sourceMap);
  lines_.clear();
  if ((peek<uint16_t>(method.constMethod() + layout_.method.flags) & kHasLineTable) != 0) {
    readLines(method.bytecodes() + method.codeSize());
  }
  return !className_.empty() && !methodName_.empty();
}

// Unloading clears a jmethodID before it frees the method.
bool VmMethodNames::isStillLoaded(uintptr_t frameId) const {
  const Method method = Method::ofFrame(layout_, frameId);
  return method.isValid() && (Method::isKey(frameId) ? method.key() : method.id()) == frameId;
}

// Each entry is a step from the one before: in one byte, or after 0xff in two numbers.
void VmMethodNames::readLines(uintptr_t table) {
  CompressedStream stream(table, layout_.javaVersion);
  uint32_t bci = 0;
  uint32_t line = 0;
  for (uint8_t step = stream.byte(); step != 0 && lines_.size() < kMaxLines; step = stream.byte()) {
    bci += step == 0xff ? stream.signedNumber() : step >> 3U;
    line += step == 0xff ? stream.signedNumber() : step & 7U;
    lines_.push_back({static_cast<int32_t>(bci), static_cast<uint16_t>(line)});
  }
}

Constants VmMethodNames::readConstants(WalkScope& scope) {
  const ConstantPool pool(layout_, pool_);
  Constants constants;
  size_t bytes = 0;
  for (size_t i = 1; bytes < kMaxConstantBytes; i++) {
    uint8_t tag = 0;
    const bool isRead = scope.guarded([&] {
      if (i >= pool.count()) return false;
      tag = pool.tag(i);
      if (tag == constant::kUtf8) copySymbol(pool.text(i), text_);
      if (tag == constant::kMethod || tag == constant::kInterfaceMethod) {
        copySymbol(pool.className(pool.first(i)), text_);
        copySymbol(pool.text(pool.first(pool.second(i))), otherText_);
      }
      return true;
    });
    if (!isRead) break;
    if (tag == constant::kUtf8) {
      constants.texts.push_back(text_);
    } else if (tag == constant::kMethod || tag == constant::kInterfaceMethod) {
      constants.calls.push_back({text_, otherText_});
    } else {
      continue;
    }
    bytes += text_.size();
  }
  return constants;
}

const InlineMap& VmMethodNames::inlineMap(WalkScope& scope) {
  const uint64_t key = mixHash(mixHash(hashText(className_), pool_), sourceMap_);
  if (const auto known = inlineMaps_.find(key); known != inlineMaps_.end()) return known->second;
  if (inlineMapBytes_ > kMaxInlineMapBytes) {
    inlineMaps_.clear();
    inlineMapBytes_ = 0;
  }
  const bool hasText = sourceMap_ != 0 && scope.guarded([&] {
    for (text_.clear(); text_.size() < text_.capacity();) {
      const char letter = peek<char>(sourceMap_ + text_.size());
      if (letter == 0) return true;
      text_.push_back(letter);
    }
    return false;
  });
  const InlineMap& map =
      inlineMaps_.emplace(key, hasText ? InlineMap(text_) : InlineMap(readConstants(scope)))
          .first->second;
  inlineMapBytes_ += map.heldBytes();
  return map;
}

void addNamingCapabilities(jvmtiEnv* jvmti) {
  jvmtiCapabilities wanted{};
  wanted.can_get_line_numbers = 1;
  wanted.can_get_source_file_name = 1;
  jvmti->AddCapabilities(&wanted);
  // Apart, since a JVM that lacks one capability of a request grants none.
  wanted.can_get_constant_pool = 1;
  jvmti->AddCapabilities(&wanted);
}

Function describeWithJvmti(jvmtiEnv* jvmti, JNIEnv* jni, jmethodID method) {
  const LocalFrame locals(jni);
  JvmtiBuffer<char> name(jvmti);
  JvmtiBuffer<char> signature(jvmti);
  JvmtiBuffer<char> file(jvmti);
  jclass holder = nullptr;
  if (jvmti->GetMethodDeclaringClass(method, &holder) == JVMTI_ERROR_NONE) {
    jvmti->GetClassSignature(holder, signature.out(), nullptr);
    jvmti->GetSourceFileName(holder, file.out());
    jvmti->GetMethodName(method, name.out(), nullptr, nullptr);
  }
  if (name.get() == nullptr || signature.get() == nullptr)
    return Function::marker(marker::kUnloadedMethod);

  const std::string_view descriptor = signature.get();  // Lpkg/Name;
  Function function{FrameKind::kJava,
                    functionName(std::string(descriptor.substr(1, descriptor.size() - 2)),
                                 name.get(), [&] { return constantsWithJvmti(jvmti, holder); }),
                    fromModifiedUtf8(file.get() != nullptr ? file.get() : ""),
                    linesWithJvmti(jvmti, method)};
  if (isKotlinFile(function.file)) inlineMapWithJvmti(jvmti, holder).applyTo(function);
  return function;
}

}  // namespace fleetflame
