// Runs a Program in a kernel, one element at a time.
#pragma once

#include "core/expression/functions.h"
#include "worker/device/sycl/launch.h"

namespace tilewise::on_sycl {

// The bits of any value of up to so many words.
template <int kWords>
struct Bits {
  template <typename Value>
  static Bits Of(Value value) {
    static_assert(sizeof(Value) <= sizeof(Bits));
    Bits bits{};
    __builtin_memcpy(bits.words, &value, sizeof value);
    return bits;
  }

  template <typename Value>
  Value As() const {
    Value value;
    __builtin_memcpy(&value, words, sizeof value);
    return value;
  }

  uint64_t words[kWords];
};

// An element of any type.
using Cell = Bits<2>;

// The program whose value is its input.
struct Input {
  Cell operator()(Index row, Index col) const {
    return WithElement(
        input.type, [&]<typename E>(E) { return Cell::Of(indexing::Reading<E>(input)(row, col)); });
  }

  Strided input;
};

// Without `kRare` it lacks the rare functions, and is much quicker to compile.
template <bool kRare>
struct Interpreter {
  Cell operator()(Index row, Index col) const {
    Cell registers[kMaxRegisters];
    Cell latest{};
    for (int at = 0; at < length; ++at) {
      const Instruction& instruction = code[at];
      Cell a{};
      Cell b{};
      Cell condition{};
      for (int k = 0; k < instruction.arity; ++k) {
        const auto [kind, index] = instruction.arguments[k];
        const Cell value = kind == Source::Kind::kLatest     ? latest
                           : kind == Source::Kind::kRegister ? registers[index]
                           : kind == Source::Kind::kConstant ? constants[index]
                                                             : Input{inputs[index]}(row, col);
        if (k == 0) a = value;
        if (k == 1) b = value;
        if (k == 2) condition = value;
      }
      latest = instruction.function == kConvert ? Convert(instruction, a)
                                                : Apply(instruction, a, b, condition.As<Bool>());
      if (instruction.target != Instruction::kNoRegister) registers[instruction.target] = latest;
    }
    return latest;
  }

  static Cell Convert(const Instruction& instruction, Cell a) {
    if (instruction.type == instruction.result) return a;
    return WithElement(instruction.type, [&]<typename From>(From) {
      return WithElement(instruction.result, [&]<typename To>(To) {
        return Cell::Of(element::Convert<To>(a.As<From>()));
      });
    });
  }

  static Cell Apply(const Instruction& instruction, Cell a, Cell b, Bool condition) {
    Cell result{};
    element::DispatchRow(instruction.function, instruction.type, [&]<typename Row, typename E>() {
      if constexpr (kRare || !Row::kRare) {
        result = Cell::Of(element::Apply<Row>(a.As<E>(), b.As<E>(), condition));
      }
    });
    return result;
  }

  // All in device memory.
  const Strided* inputs;
  const Cell* constants;
  const Instruction* code;
  int length;
};

}  // namespace tilewise::on_sycl
