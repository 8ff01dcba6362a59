// An element-wise expression as the devices' interpreters run it. Expression compiles one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/scalar.h"

namespace tilewise {

inline constexpr int kMaxOperands = 8;
inline constexpr int kMaxTerms = 32;
// A step may add an input of its own to the operands.
inline constexpr int kMaxInputs = kMaxOperands + 1;
// What so many terms can need. A function comes with at most four conversions, and a constant is
// kept once for each type that it is used in.
inline constexpr int kMaxInstructions = 5 * kMaxTerms;
inline constexpr int kMaxConstants = 2 * kMaxTerms;
inline constexpr int kMaxRegisters = 24;

// A row of the table in functions.h, or kConvert.
enum class Function : uint8_t;
inline constexpr Function kConvert{255};

// Where an argument comes from.
struct Source {
  // kLatest is the result of the instruction before.
  enum class Kind : uint8_t { kOperand, kConstant, kRegister, kLatest };

  Kind kind = Kind::kOperand;
  uint8_t index = 0;
};

struct Instruction {
  static constexpr uint8_t kNoRegister = 255;

  Function function = kConvert;
  // Of the first two arguments. A third is a bool.
  ScalarType type = ScalarType::kFloat64;
  ScalarType result = ScalarType::kFloat64;
  uint8_t arity = 1;
  // Keeps the result for those after the next instruction. It is none of the arguments.
  uint8_t target = kNoRegister;
  Source arguments[3];
};

// One element of any type.
struct Constant {
  ScalarType type = ScalarType::kFloat64;
  alignas(16) std::array<std::byte, 16> bytes{};
};

// Its value is the result of its last instruction.
struct Program {
  // The program whose value is its first operand, converted.
  static Program Converting(ScalarType from, ScalarType to) { return {{{kConvert, from, to}}}; }

  ScalarType type() const { return code.back().result; }
  // Whether the value is the first operand as it is.
  bool copies() const {
    const Instruction& last = code.back();
    return last.function == kConvert && last.type == last.result &&
           last.arguments[0].kind == Source::Kind::kOperand && last.arguments[0].index == 0;
  }

  std::vector<Instruction> code;
  std::vector<Constant> constants;
  int registers = 0;
};

}  // namespace tilewise
