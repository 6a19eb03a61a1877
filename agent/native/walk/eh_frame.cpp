#include "walk/eh_frame.h"

#include "arch/arch.h"
#include "base/memory.h"

namespace fleetflame {
namespace {

using Base = UnwindRule::Base;

// Version 1, with the encodings that every linker uses: 32-bit offsets and a sorted table.
constexpr uint32_t kUsualHeader = 0x3b031b01;
constexpr uint64_t kLinkageExpressionBytes = 11;
constexpr int kMaxRememberedRules = 4;

struct Cursor {
  uintptr_t at;

  template <typename T>
  T take() {
    at += sizeof(T);
    return peek<T>(at - sizeof(T));
  }

  int64_t leb128(bool isSigned) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
      const uint64_t byte = take<uint8_t>();
      value |= (byte & 0x7fU) << shift;
      if (byte >= 0x80) continue;
      if (isSigned && byte >= 0x40) value |= ~uint64_t{0} << (shift + 7);
      break;
    }
    return static_cast<int64_t>(value);
  }
  uint64_t number() { return leb128(false); }
  int64_t signedNumber() { return leb128(true); }

  void skipBlock() {
    const uint64_t length = number();
    at += length;
  }
};

// Interprets the instructions of a function's entry, after those of the common entry it refers to.
class Program {
 public:
  Program(uintptr_t functionStart, uintptr_t pc) : location_(functionStart), pc_(pc) {}

  UnwindRule run(uintptr_t commonEntry, uintptr_t instructions, uintptr_t end) {
    Cursor common{commonEntry + 9};  // Past length, id and version.
    const bool hasAugmentation = peek<char>(common.at) == 'z';
    while (common.take<char>() != 0) {
    }
    codeAlignment_ = common.number();
    dataAlignment_ = common.signedNumber();
    returnRegister_ = common.number();
    Cursor own{instructions};
    if (hasAugmentation) {
      common.skipBlock();
      own.skipBlock();
    }
    if (!execute(common, commonEntry + 4 + peek<uint32_t>(commonEntry))) return {};
    initial_ = rule_;
    if (!execute(own, end)) return {};
    if (outermost_) return {Base::kOutermost};
    return rule_;
  }

 private:
  bool execute(Cursor code, uintptr_t end) {
    while (code.at < end && location_ <= pc_) {
      const auto opcode = code.take<uint8_t>();
      const unsigned operand = opcode & 0x3fU;
      if (opcode >= 0xc0) {
        restore(operand);
      } else if (opcode >= 0x80) {
        save(operand, static_cast<int64_t>(code.number()));
      } else if (opcode >= 0x40) {
        location_ += operand * codeAlignment_;
      } else if (!executeExtended(opcode, code)) {
        return false;
      }
    }
    return true;
  }

  bool executeExtended(uint8_t opcode, Cursor& code) {
    // These begin with a register.
    constexpr uint32_t kTakesRegister = 0x7733e0;
    const uint64_t reg = opcode < 32 && ((kTakesRegister >> opcode) & 1U) != 0 ? code.number() : 0;
    switch (opcode) {
      case 0x00:  // nop
      case 0x2d:  // negate_ra_state: plainAddress strips the signature anyway
        break;
      case 0x02:  // advance_loc1, 2 and 4
        location_ += code.take<uint8_t>() * codeAlignment_;
        break;
      case 0x03:
        location_ += code.take<uint16_t>() * codeAlignment_;
        break;
      case 0x04:
        location_ += code.take<uint32_t>() * codeAlignment_;
        break;
      case 0x05:  // offset_extended, and its signed form
      case 0x11:
        save(reg, code.leb128(opcode == 0x11));
        break;
      case 0x06:  // restore_extended
      case 0x08:  // same_value
        restore(reg);
        break;
      case 0x07:  // undefined
        outermost_ = outermost_ || reg == returnRegister_;
        break;
      case 0x09:  // register
      case 0x14:  // val_offset, and its signed form
      case 0x15:
      case 0x2e:  // GNU_args_size
        code.number();
        break;
      case 0x0a:  // remember_state
        if (remembered_ == kMaxRememberedRules) return false;
        stack_[remembered_++] = rule_;
        break;
      case 0x0b:  // restore_state
        if (remembered_ == 0) return false;
        rule_ = stack_[--remembered_];
        break;
      case 0x0c:  // def_cfa
        setBase(reg);
        rule_.baseOffset = static_cast<int32_t>(code.number());
        break;
      case 0x0d:  // def_cfa_register
        setBase(reg);
        break;
      case 0x0e:  // def_cfa_offset
        rule_.baseOffset = static_cast<int32_t>(code.number());
        break;
      case 0x0f:  // def_cfa_expression
        rule_.base =
            peek<uint8_t>(code.at) == kLinkageExpressionBytes ? Base::kFromSp : Base::kUnknown;
        rule_.baseOffset = static_cast<int32_t>(arch::linkageFrameBytes(pc_));
        code.skipBlock();
        break;
      case 0x10:  // expression, val_expression
      case 0x16:
        code.skipBlock();
        break;
      default:
        return false;
    }
    return true;
  }

  void setBase(uint64_t reg) {
    rule_.base = Base::kUnknown;
    if (reg == arch::kDwarfSp) rule_.base = Base::kFromSp;
    if (reg == arch::kDwarfFp) rule_.base = Base::kFromFp;
  }

  void save(uint64_t reg, int64_t factoredOffset) {
    const auto offset = static_cast<int32_t>(factoredOffset * dataAlignment_);
    if (reg == arch::kDwarfFp) rule_.fpOffset = offset;
    if (reg == returnRegister_) rule_.returnOffset = offset;
  }

  void restore(uint64_t reg) {
    if (reg == arch::kDwarfFp) rule_.fpOffset = initial_.fpOffset;
    if (reg == returnRegister_) rule_.returnOffset = initial_.returnOffset;
  }

  uintptr_t location_;
  uintptr_t pc_;
  uint64_t codeAlignment_ = 1;
  int64_t dataAlignment_ = 1;
  uint64_t returnRegister_ = 0;
  UnwindRule rule_;
  UnwindRule initial_;
  UnwindRule stack_[kMaxRememberedRules];
  int remembered_ = 0;
  bool outermost_ = false;
};

}  // namespace

UnwindRule findUnwindRule(uintptr_t ehFrameHeader, uintptr_t pc) {
  if (ehFrameHeader == 0 || peek<uint32_t>(ehFrameHeader) != kUsualHeader) return {};
  const auto column = [&](uintptr_t row, uintptr_t index) {
    return ehFrameHeader + peek<int32_t>(ehFrameHeader + 12 + row * 8 + index * 4);
  };
  uintptr_t low = 0;
  for (uintptr_t high = peek<uint32_t>(ehFrameHeader + 8); low < high;) {
    const uintptr_t middle = (low + high) / 2;
    if (column(middle, 0) <= pc) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return {};
  const uintptr_t start = column(low - 1, 0);
  const uintptr_t entry = column(low - 1, 1);
  // An entry is its length, the way back to its common entry, the function's start and its size.
  if (entry + 8 + peek<int32_t>(entry + 8) != start || pc - start >= peek<uint32_t>(entry + 12))
    return {};
  return Program(start, pc).run(entry + 4 - peek<uint32_t>(entry + 4), entry + 16,
                                entry + 4 + peek<uint32_t>(entry));
}

}  // namespace fleetflame
