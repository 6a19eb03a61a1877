#include "hotspot/layout.h"

#include "base/memory.h"
#include "base/refusal.h"

namespace fleetflame {
namespace {

using Names = std::initializer_list<std::string_view>;

// Looks up what the walkers cannot do without.
class Required {
 public:
  explicit Required(const VmStructs& vm) : vm_(vm) {}

  int operator()(Names fields) const { return check(vm_.offset(fields), *fields.begin()); }
  int size(std::string_view type) const { return check(vm_.size(type), type); }

  uintptr_t value(std::string_view staticField) const {
    const uintptr_t address = vm_.address({staticField});
    check(address == 0 ? VmStructs::kAbsent : 0, staticField);
    return peek(address);
  }

  // Needs `field` only if the alternative to it is absent.
  int unless(int alternative, Names fields) const {
    return alternative >= 0 ? VmStructs::kAbsent : (*this)(fields);
  }

 private:
  static int check(int found, std::string_view name) {
    if (found >= 0) return found;
    throw Refusal(Status::kUnsupported, "this JVM does not describe " + std::string(name));
  }

  const VmStructs& vm_;
};

void readThreads(const VmStructs& vm, const Required& need, Layout& layout) {
  layout.thread.anchor = need({"JavaThread::_anchor"});
  layout.thread.state = need({"JavaThread::_thread_state"});
  layout.thread.osThread = need({"JavaThread::_osthread", "Thread::_osthread"});
  layout.thread.stackBase = need({"JavaThread::_stack_base", "Thread::_stack_base"});
  layout.thread.deoptimizing = need({"JavaThread::_vframe_array_head"});
  layout.thread.tid = need({"OSThread::_thread_id"});
  layout.thread.pendingMonitor =
      vm.offset({"JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor"});
  layout.anchor.sp = need({"JavaFrameAnchor::_last_Java_sp"});
  layout.anchor.pc = need({"JavaFrameAnchor::_last_Java_pc"});
  layout.anchor.fp = need({"JavaFrameAnchor::_last_Java_fp"});
  layout.anchor.inCallWrapper = need({"JavaCallWrapper::_anchor"});
}

void readCodeCache(const VmStructs& vm, const Required& need, Layout& layout) {
  layout.heap.memory = need({"CodeHeap::_memory"});
  layout.heap.segmap = need({"CodeHeap::_segmap"});
  layout.heap.log2SegmentSize = need({"CodeHeap::_log2_segment_size"});
  layout.heap.low = need({"VirtualSpace::_low"});
  layout.heap.high = need({"VirtualSpace::_high"});
  layout.heap.blockUsed = need({"HeapBlock::Header::_used"});
  layout.heap.blockHeaderBytes = need.size("HeapBlock");
  if (vm.address({"CodeCache::_heaps"}) == 0) {
    layout.codeHeaps[0] = need.value("CodeCache::_heap");
  } else {
    const uintptr_t array = need.value("CodeCache::_heaps");
    const int count =
        peek<int>(array + need({"GrowableArrayBase::_len", "GenericGrowableArray::_len"}));
    const uintptr_t items = peek(array + need({"GrowableArray<int>::_data"}));
    for (int i = 0; i < count && i < Layout::kMaxCodeHeaps; i++) {
      layout.codeHeaps[i] = peek(items + i * kWord);
    }
  }
  const uintptr_t interpreter = need.value("AbstractInterpreter::_code");
  layout.interpreterStart = peek(interpreter + need({"StubQueue::_stub_buffer"}));
  layout.interpreterEnd =
      layout.interpreterStart + peek<int>(interpreter + need({"StubQueue::_buffer_limit"}));
  layout.callStubReturn = need.value("StubRoutines::_call_stub_return_address");
}

void readBlobs(const VmStructs& vm, const Required& need, Layout& layout) {
  auto& blob = layout.blob;
  blob.name = need({"CodeBlob::_name"});
  blob.size = need({"CodeBlob::_size"});
  blob.frameWords = need({"CodeBlob::_frame_size"});
  blob.frameComplete = need({"CodeBlob::_frame_complete_offset"});
  blob.codeBegin = vm.offset({"CodeBlob::_code_begin"});
  blob.codeOffset = need.unless(blob.codeBegin, {"CodeBlob::_code_offset"});
  blob.dataOffset = need({"CodeBlob::_data_offset"});
  blob.mutableData = vm.offset({"CodeBlob::_mutable_data"});
  blob.relocationSize =
      blob.mutableData < 0 ? VmStructs::kAbsent : need({"CodeBlob::_relocation_size"});

  auto& nmethod = layout.nmethod;
  nmethod.method = need({"nmethod::_method", "CompiledMethod::_method"});
  nmethod.compileId = need({"nmethod::_compile_id"});
  nmethod.stubOffset = need({"nmethod::_stub_offset"});
  nmethod.originalPcOffset = need({"nmethod::_orig_pc_offset"});
  nmethod.immutableData = vm.offset({"nmethod::_immutable_data"});
  nmethod.pcsOffset = need({"nmethod::_scopes_pcs_offset"});
  nmethod.pcsEndOffset = need({nmethod.immutableData < 0 ? "nmethod::_dependencies_offset"
                                                         : "nmethod::_scopes_data_offset"});
  nmethod.verifiedEntry = vm.offset({"nmethod::_verified_entry_point"});
  nmethod.verifiedEntryOffset =
      need.unless(nmethod.verifiedEntry, {"nmethod::_verified_entry_offset"});
  nmethod.scopesBegin = vm.offset({"CompiledMethod::_scopes_data_begin"});
  nmethod.scopesOffset = need.unless(nmethod.scopesBegin, {"nmethod::_scopes_data_offset"});
  nmethod.metadataOffset = need.unless(blob.mutableData, {"nmethod::_metadata_offset"});
}

void readMethods(const VmStructs& vm, const Required& need, Layout& layout) {
  layout.method.constMethod = need({"Method::_constMethod"});
  layout.method.constants = need({"ConstMethod::_constants"});
  layout.method.idNumber = need({"ConstMethod::_method_idnum"});
  layout.method.flags = need({"ConstMethod::_flags", "ConstMethod::_flags._flags"});
  layout.method.codeSize = need({"ConstMethod::_code_size"});
  layout.method.nameIndex = need({"ConstMethod::_name_index"});
  layout.method.headerBytes = need.size("ConstMethod");
  layout.method.bytes = vm.size("Method");
  layout.pool.holder = need({"ConstantPool::_pool_holder"});
  layout.pool.tags = need({"ConstantPool::_tags"});
  layout.pool.length = need({"ConstantPool::_length"});
  layout.pool.headerBytes = need.size("ConstantPool");
  layout.pool.sourceFileIndex = vm.offset({"ConstantPool::_source_file_name_index"});
  layout.klass.name = need({"Klass::_name"});
  layout.klass.constants = need({"InstanceKlass::_constants"});
  layout.klass.sourceMap = vm.offset({"InstanceKlass::_source_debug_extension"});
  layout.klass.layoutHelper = vm.offset({"Klass::_layout_helper"});
  layout.klass.methodIds = need({"InstanceKlass::_methods_jmethod_ids"});
  layout.klass.sourceFileIndex =
      need.unless(layout.pool.sourceFileIndex, {"InstanceKlass::_source_file_name_index"});
  layout.symbol.length = need({"Symbol::_length"});
  layout.symbol.body = need({"Symbol::_body"});
}

}  // namespace

Layout::Layout(const VmStructs& vm, int majorVersion) : javaVersion(majorVersion) {
  const Required need(vm);
  readThreads(vm, need, *this);
  readCodeCache(vm, need, *this);
  readBlobs(vm, need, *this);
  readMethods(vm, need, *this);
}

}  // namespace fleetflame
