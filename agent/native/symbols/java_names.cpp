#include "symbols/java_names.h"

#include <algorithm>

#include "base/system.h"
#include "base/text.h"
#include "hotspot/compressed_stream.h"
#include "hotspot/method.h"
#include "jvmti_support.h"
#include "walk/walk_scope.h"

namespace fleetflame {
namespace {

constexpr size_t kMaxLines = 65536;
constexpr unsigned kHasLineTable = 1;

Function javaFunction(std::string_view className, std::string_view method, std::string_view file,
                      std::vector<LineStart> lines) {
  std::string name = fromModifiedUtf8(className);
  std::replace(name.begin(), name.end(), '/', '.');
  // Inside the VM a hidden class's address follows a plus sign; JVMTI shows a dot.
  const size_t address = name.rfind("+0x");
  if (address != std::string::npos) name[address] = '.';
  name.append(".").append(fromModifiedUtf8(method));
  return {FrameKind::kJava, std::move(name), fromModifiedUtf8(file), std::move(lines)};
}

}  // namespace

VmMethodNames::VmMethodNames(const Layout& layout) : layout_(layout) {
  lines_.reserve(kMaxLines);
}

Function VmMethodNames::describe(uintptr_t methodId) {
  if (tid_ == 0) tid_ = currentTid();
  WalkScope scope(tid_);
  if (!scope.entered()) return Function::marker(marker::kUnknownMethod);
  if (!scope.guarded([&] { return read(methodId); }))
    return Function::marker(marker::kUnloadedMethod);
  const auto view = [](const Text& text) { return std::string_view(text.bytes, text.length); };
  return javaFunction(view(className_), view(methodName_), view(sourceFile_), lines_);
}

bool VmMethodNames::read(uintptr_t methodId) {
  const uintptr_t address = peek(methodId);
  const Method method(layout_, address);
  if (!method.isValid() || method.id() != methodId) return false;

  const auto constant = [&](uintptr_t indexAt) {
    const uintptr_t index = peek<uint16_t>(indexAt);
    return index == 0 ? 0 : peek(method.pool() + layout_.pool.headerBytes + index * kWord);
  };
  readSymbol(peek(method.holder() + layout_.klass.name), className_);
  readSymbol(constant(method.constMethod() + layout_.method.nameIndex), methodName_);
  readSymbol(
      constant(layout_.pool.sourceFileIndex >= 0 ? method.pool() + layout_.pool.sourceFileIndex
                                                 : method.holder() + layout_.klass.sourceFileIndex),
      sourceFile_);
  lines_.clear();
  if ((peek<uint16_t>(method.constMethod() + layout_.method.flags) & kHasLineTable) != 0) {
    readLines(method.bytecodes() + method.codeSize());
  }
  // Unloading clears the id before it frees the method, so this proves that all of it was real.
  return peek(methodId) != 0 && className_.length > 0 && methodName_.length > 0;
}

void VmMethodNames::readSymbol(uintptr_t symbol, Text& into) const {
  symbol &= ~uintptr_t{1};  // Older JDKs keep a flag there.
  into.length = symbol == 0 ? 0
                            : std::min<size_t>(peek<uint16_t>(symbol + layout_.symbol.length),
                                               sizeof(into.bytes));
  for (size_t i = 0; i < into.length; i++)
    into.bytes[i] = peek<char>(symbol + layout_.symbol.body + i);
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

Function describeWithJvmti(jvmtiEnv* jvmti, JNIEnv* jni, jmethodID method) {
  JvmtiBuffer<char> name(jvmti);
  JvmtiBuffer<char> signature(jvmti);
  JvmtiBuffer<char> file(jvmti);
  jclass holder = nullptr;
  if (jvmti->GetMethodDeclaringClass(method, &holder) == JVMTI_ERROR_NONE) {
    jvmti->GetClassSignature(holder, signature.out(), nullptr);
    jvmti->GetSourceFileName(holder, file.out());
    jni->DeleteLocalRef(holder);
    jvmti->GetMethodName(method, name.out(), nullptr, nullptr);
  }
  if (name.get() == nullptr || signature.get() == nullptr)
    return Function::marker(marker::kUnloadedMethod);

  std::vector<LineStart> lines;
  JvmtiBuffer<jvmtiLineNumberEntry> table(jvmti);
  jint count = 0;
  if (jvmti->GetLineNumberTable(method, &count, table.out()) == JVMTI_ERROR_NONE) {
    for (jint i = 0; i < count; i++) {
      lines.push_back(
          {static_cast<int32_t>(table.get()[i].start_location), table.get()[i].line_number});
    }
  }
  const std::string_view descriptor = signature.get();  // Lpkg/Name;
  return javaFunction(descriptor.substr(1, descriptor.size() - 2), name.get(),
                      file.get() != nullptr ? file.get() : "", std::move(lines));
}

}  // namespace fleetflame
