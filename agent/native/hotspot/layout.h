#pragma once

#include <cstdint>

#include "hotspot/vm_structs.h"

namespace fleetflame {

// Byte offsets into HotSpot's objects. Those marked optional are negative where the JDK lacks them.
struct Layout {
  // Throws a Refusal that names the first field missing.
  Layout(const VmStructs& vm, int majorVersion);

  int javaVersion;

  struct {
    int anchor, state, osThread, stackBase, deoptimizing, tid;
    int pendingMonitor;  // Optional.
  } thread{};
  struct {
    int sp, pc, fp, inCallWrapper;
  } anchor{};
  struct {
    int memory, segmap, log2SegmentSize, low, high, blockUsed, blockHeaderBytes;
  } heap{};
  struct {
    int name, size, frameWords, frameComplete;
    int codeOffset, codeBegin;                    // One of the two.
    int dataOffset, mutableData, relocationSize;  // Optional.
  } blob{};
  struct {
    int method, compileId, stubOffset, originalPcOffset, pcsOffset, pcsEndOffset;
    int verifiedEntry, verifiedEntryOffset;  // One of the two.
    int scopesOffset, scopesBegin;           // One of the two.
    int immutableData, metadataOffset;       // Optional.
  } nmethod{};
  struct {
    int constMethod, constants, idNumber, flags, codeSize, nameIndex, headerBytes;
    int bytes;  // Optional.
  } method{};
  struct {
    int holder, tags, length, headerBytes;
    int sourceFileIndex;  // Optional: in the class before JDK 15.
  } pool{};
  struct {
    int name, constants, methodIds;
    int sourceFileIndex, sourceMap, layoutHelper;  // Optional.
  } klass{};
  struct {
    int length, body;
  } symbol{};

  // The addresses of CodeHeap objects; unused entries are 0.
  static constexpr int kMaxCodeHeaps = 4;
  uintptr_t codeHeaps[kMaxCodeHeaps]{};
  uintptr_t interpreterStart = 0;
  uintptr_t interpreterEnd = 0;
  uintptr_t callStubReturn = 0;
  uintptr_t methodSignature = 0;  // See Method::signature.
};

}  // namespace fleetflame
