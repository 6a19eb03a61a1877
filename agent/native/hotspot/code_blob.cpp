#include "hotspot/code_blob.h"

#include "hotspot/compressed_stream.h"

namespace fleetflame {
namespace {

constexpr uintptr_t kPcDescBytes = 16;
constexpr uint8_t kFreeSegment = 0xff;
constexpr int kMaxInlining = 256;

// The first eight bytes of a blob's name, as a little-endian word.
constexpr uint64_t nameWord(const char* name) {
  uint64_t word = 0;
  for (int i = 7; i >= 0; i--) word = (word << 8U) | static_cast<uint8_t>(name[i]);
  return word;
}

uintptr_t heapHolding(const Layout& layout, uintptr_t pc) {
  for (const uintptr_t heap : layout.codeHeaps) {
    const uintptr_t memory = heap + layout.heap.memory;
    if (heap != 0 && pc >= peek(memory + layout.heap.low) && pc < peek(memory + layout.heap.high)) {
      return heap;
    }
  }
  return 0;
}

// The heap's segment map says, for each segment, how far to step back towards its block's start.
uintptr_t findBlob(const Layout& layout, uintptr_t pc) {
  const uintptr_t heap = heapHolding(layout, pc);
  if (heap == 0) return 0;
  const uintptr_t low = peek(heap + layout.heap.memory + layout.heap.low);
  const uintptr_t segmap = peek(heap + layout.heap.segmap + layout.heap.low);
  const auto shift = peek<uint32_t>(heap + layout.heap.log2SegmentSize);
  uintptr_t segment = (pc - low) >> shift;
  while (const auto back = peek<uint8_t>(segmap + segment)) {
    if (back == kFreeSegment || back > segment) return 0;
    segment -= back;
  }
  const uintptr_t block = low + (segment << shift);
  return peek<uint8_t>(block + layout.heap.blockUsed) != 0 ? block + layout.heap.blockHeaderBytes
                                                           : 0;
}

}  // namespace

bool CodeBlob::isInCodeCache(const Layout& layout, uintptr_t pc) {
  return heapHolding(layout, pc) != 0;
}

CodeBlob::CodeBlob(const Layout& layout, uintptr_t pc) : layout_(layout) {
  if (pc >= layout.interpreterStart && pc < layout.interpreterEnd) {
    kind_ = Kind::kInterpreter;
    return;
  }
  address_ = findBlob(layout, pc);
  if (address_ == 0 || pc < codeStart() || pc >= plusIntAt(address_, layout.blob.size)) return;
  const auto name = peek<uint64_t>(peek(address_ + layout.blob.name));
  if (name == nameWord("nmethod")) {
    kind_ = Kind::kCompiled;
  } else {
    kind_ = name == nameWord("native nmethod") ? Kind::kNativeWrapper : Kind::kStub;
  }
}

uintptr_t CodeBlob::codeStart() const {
  const auto& blob = layout_.blob;
  return blob.codeBegin >= 0 ? peek(address_ + blob.codeBegin)
                             : plusIntAt(address_, blob.codeOffset);
}

uintptr_t CodeBlob::frameBytes() const {
  const int words = peek<int>(address_ + layout_.blob.frameWords);
  return words > 0 ? words * kWord : 0;
}

FrameShape CodeBlob::shape() const {
  const auto& nmethod = layout_.nmethod;
  const uintptr_t entry =
      nmethod.verifiedEntry >= 0
          ? peek(address_ + nmethod.verifiedEntry)
          : codeStart() + peek<uint16_t>(address_ + nmethod.verifiedEntryOffset);
  return {entry, codeStart() + peek<int16_t>(address_ + layout_.blob.frameComplete), frameBytes()};
}

uintptr_t CodeBlob::originalPc(const MachineFrame& frame, const StackRange& stack) const {
  const uintptr_t handlers = plusIntAt(address_, layout_.nmethod.stubOffset);
  if (kind_ != Kind::kCompiled || frame.pc < handlers) return frame.pc;
  const uintptr_t saved = stack.read(plusIntAt(frame.sp, layout_.nmethod.originalPcOffset));
  return saved > codeStart() && saved <= handlers ? saved : frame.pc;
}

uintptr_t CodeBlob::debugData() const {
  const int field = layout_.nmethod.immutableData;
  return field >= 0 ? peek(address_ + field) : address_;
}

uintptr_t CodeBlob::metadata() const {
  const auto& blob = layout_.blob;
  if (blob.mutableData >= 0)
    return plusIntAt(peek(address_ + blob.mutableData), blob.relocationSize);
  if (layout_.nmethod.immutableData < 0) return plusIntAt(address_, layout_.nmethod.metadataOffset);
  return plusIntAt(address_, blob.dataOffset) +
         peek<uint16_t>(address_ + layout_.nmethod.metadataOffset);
}

// A record describes the code that ends at its offset, so the one wanted is the first past `pc`.
int CodeBlob::scopeAt(uintptr_t pc) const {
  const uintptr_t records = plusIntAt(debugData(), layout_.nmethod.pcsOffset);
  const uintptr_t count =
      (plusIntAt(debugData(), layout_.nmethod.pcsEndOffset) - records) / kPcDescBytes;
  const auto offset = static_cast<int>(pc - codeStart());
  uintptr_t low = 0;
  for (uintptr_t high = count; low < high;) {
    const uintptr_t middle = (low + high) / 2;
    if (peek<int>(records + middle * kPcDescBytes) <= offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low < count ? peek<int>(records + low * kPcDescBytes + sizeof(int)) : 0;
}

bool CodeBlob::pushFrames(uintptr_t pc, FrameCache& cache, FrameBuffer& out) const {
  const int compileId = peek<int>(address_ + layout_.nmethod.compileId);
  if (cache.pushTo(out, pc, compileId)) return true;
  const int start = out.depth();
  if (!decodeFrames(pc, out)) return false;
  cache.remember(pc, compileId, out.data() + start, out.depth() - start);
  return true;
}

bool CodeBlob::decodeFrames(uintptr_t pc, FrameBuffer& out) const {
  int scope = kind_ == Kind::kCompiled ? scopeAt(pc) : 0;
  if (scope <= 0) {
    if (!method().isValid()) return false;
    out.push(method().frame(-1));
    return true;
  }
  const auto& nmethod = layout_.nmethod;
  const uintptr_t scopes = nmethod.scopesBegin >= 0 ? peek(address_ + nmethod.scopesBegin)
                                                    : plusIntAt(debugData(), nmethod.scopesOffset);
  const uintptr_t methods = metadata();
  for (int level = 0; scope > 0 && level < kMaxInlining; level++) {
    CompressedStream stream(scopes + scope, layout_.javaVersion);
    scope = static_cast<int>(stream.number());
    const Method inlined(layout_, peek(methods + (stream.number() - 1) * kWord));
    const auto bci = static_cast<int32_t>(stream.number()) - 1;
    if (!inlined.isValid()) return false;
    out.push(inlined.frame(bci < 0 ? 0 : bci));  // -1 is the method's entry.
  }
  return scope == 0;
}

}  // namespace fleetflame
