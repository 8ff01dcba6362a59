// Runs a Program on the GPU. A thread takes a batch of elements through each instruction, which
// spreads the cost of decoding it and keeps many loads in flight. The latest result stays in the
// thread's own registers, and the program's registers are in shared memory.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/expression/functions.h"
#include "worker/device/array_kernels.h"

namespace tilewise::gpu {

// A cell holds the bits of any value that fits: it is a uint32_t, a uint64_t or a ulonglong2. Bits
// move by these intrinsics, because nvcc takes a memcpy apart into bytes.
__device__ inline uint32_t Bits(Bool x) { return x; }
__device__ inline uint32_t Bits(uint32_t x) { return x; }
__device__ inline uint32_t Bits(float x) { return __float_as_uint(x); }
__device__ inline uint64_t Bits(uint64_t x) { return x; }
__device__ inline uint64_t Bits(int64_t x) { return x; }
__device__ inline uint64_t Bits(double x) { return __double_as_longlong(x); }
__device__ inline uint64_t Bits(element::Complex<float> z) {
  return Bits(z.re) | uint64_t{Bits(z.im)} << 32;
}
__device__ inline ulonglong2 Bits(ulonglong2 x) { return x; }
__device__ inline ulonglong2 Bits(element::Wide z) { return {Bits(z.re), Bits(z.im)}; }

template <typename Cell, typename T>
__device__ Cell ToCell(T value) {
  if constexpr (sizeof(Cell) == 16 && sizeof(T) < 16) {
    return {Bits(value), 0};
  } else {
    return Bits(value);
  }
}

template <typename T, typename Cell>
__device__ T FromCell(Cell cell) {
  if constexpr (std::is_same_v<T, element::Wide>) {
    return {FromCell<double>(cell.x), FromCell<double>(cell.y)};
  } else if constexpr (sizeof(Cell) == 16 && sizeof(T) < 16) {
    return FromCell<T>(cell.x);
  } else if constexpr (std::is_same_v<T, element::Complex<float>>) {
    return {FromCell<float>(cell), FromCell<float>(cell >> 32)};
  } else if constexpr (std::is_same_v<T, double>) {
    return __longlong_as_double(cell);
  } else if constexpr (std::is_same_v<T, float>) {
    return __uint_as_float(cell);
  } else {
    return static_cast<T>(cell);
  }
}

// A batch of any cells takes the same room.
inline constexpr int kBatchBytes = 64;
template <typename Cell>
inline constexpr int kBatch = kBatchBytes / sizeof(Cell);
template <typename Cell>
using Batch = Cell[kBatch<Cell>];

// A matrix as a thread walks it. All steps are in bytes.
struct Walked {
  __device__ char* At(Index row, Index col) const { return data + row * row_step + col * col_step; }

  char* data;
  int64_t row_step;
  int64_t col_step;
  int64_t jump;  // between the elements of a batch
  int size;
  bool conjugate;
};

// A Program and its inputs, small enough to be a kernel's argument.
struct Code {
  static constexpr int kIndexBits = 6;
  static_assert(kMaxConstants <= 1 << kIndexBits);

  // An Instruction in eight bytes, which one load fetches.
  struct Line {
    enum Field { kFunction, kType, kResult, kArity, kTarget, kArguments };

    __device__ int operator[](int field) const { return static_cast<int>(bits >> 8 * field & 255); }

    uint64_t bits;
  };

  void Append(const Instruction& instruction) {
    uint64_t& bits = lines[length++].bits = 0;
    const auto set = [&](int field, auto value) {
      bits |= static_cast<uint64_t>(value) << 8 * field;
    };
    set(Line::kFunction, instruction.function);
    set(Line::kType, instruction.type);
    set(Line::kResult, instruction.result);
    set(Line::kArity, instruction.arity);
    set(Line::kTarget, instruction.target);
    for (int k = 0; k < instruction.arity; ++k) {
      const auto [kind, index] = instruction.arguments[k];
      set(Line::kArguments + k, static_cast<int>(kind) << kIndexBits | index);
    }
  }

  int length;
  Walked inputs[kMaxInputs];
  Line lines[kMaxInstructions];
  ulonglong2 constants[kMaxConstants];
};

// Calls visit(E{}) with the element of a type. Only the widest cells take complex types.
template <typename Cell, typename Visitor>
__device__ __forceinline__ void WithElement(int type, Visitor visit) {
  if constexpr (sizeof(Cell) == 16) {
    if (type == static_cast<int>(ScalarType::kComplex128)) return visit(element::Wide{});
    if (type == static_cast<int>(ScalarType::kComplex64)) return visit(element::Complex<float>{});
  }
  if constexpr (sizeof(Cell) >= 8) {
    if (type == static_cast<int>(ScalarType::kFloat64)) return visit(double{});
    if (type == static_cast<int>(ScalarType::kInt64)) return visit(int64_t{});
  }
  if (type == static_cast<int>(ScalarType::kFloat32)) return visit(float{});
  visit(Bool{});
}

// Calls visit(W{}) with a type of so many bytes.
template <typename Cell, typename Visitor>
__device__ __forceinline__ void WithWord(int size, Visitor visit) {
  if (size == sizeof(Cell)) return visit(Cell{});
  if constexpr (sizeof(Cell) > 8) {
    if (size == 8) return visit(uint64_t{});
  }
  if constexpr (sizeof(Cell) > 4) {
    if (size == 4) return visit(uint32_t{});
  }
  visit(uint8_t{});
}

// One copy of a long formula serves the whole batch.
template <typename Row, typename E>
__device__ __noinline__ element::ResultOf<Row, E> ApplyLong(E a, E b) {
  return element::Apply<Row>(a, b, 0);
}

template <typename Cell>
__device__ __noinline__ Cell ApplyRare(int function, int type, Cell a, Cell b) {
  const auto apply = [&]<typename Row>(Row) {
    WithElement<Cell>(type, [&](auto zero) {
      using E = decltype(zero);
      if constexpr (element::kComputes<Row, E>) {
        a = ToCell<Cell>(element::Apply<Row>(FromCell<E>(a), FromCell<E>(b), 0));
      }
    });
  };
  switch (static_cast<Function>(function)) {
#define TILEWISE_ROW(constant, ...)   \
  case Function::constant:            \
    apply(element::rows::constant{}); \
    break;
    TILEWISE_RARE_FUNCTIONS(TILEWISE_ROW)
#undef TILEWISE_ROW
    default:
      break;
  }
  return a;
}

// Without `kFull` it lacks the rare functions.
template <typename Cell, bool kFull>
class Interpreter {
 public:
  using Line = Code::Line;
  static constexpr int kCount = kBatch<Cell>;

  // `shared` has a batch for each register of each of the block's threads.
  __device__ Interpreter(const Code& code, void* shared)
      : code_(code),
        threads_(blockDim.x * blockDim.y),
        registers_(static_cast<Cell*>(shared) + threadIdx.x + threadIdx.y * blockDim.x) {}

  // Computes the first `count` elements of the batch that starts at (row, col).
  __device__ __forceinline__ void Run(Index row, Index col, int count, Batch<Cell>& a) const {
    for (int at = 0; at < code_.length; ++at) {
      const Line line = code_.lines[at];
      Batch<Cell> b = {};
      unsigned conditions = 0;
      if (line[Line::kArity] > 2) {
        Fetch(line[Line::kArguments + 2], row, col, count, a, b);
#pragma unroll
        for (int k = 0; k < kCount; ++k) conditions |= (FromCell<Bool>(b[k]) != 0) << k;
      }
      if (line[Line::kArity] > 1) Fetch(line[Line::kArguments + 1], row, col, count, a, b);
      Fetch(line[Line::kArguments], row, col, count, a, a);
      switch (static_cast<Function>(line[Line::kFunction])) {
#define TILEWISE_ROW(constant, ...)                                      \
  case Function::constant:                                               \
    Apply<element::rows::constant>(line[Line::kType], a, b, conditions); \
    break;
        TILEWISE_COMMON_FUNCTIONS(TILEWISE_ROW)
#undef TILEWISE_ROW
        default:
          if constexpr (kFull) {
            if (line[Line::kFunction] != static_cast<int>(kConvert)) {
#pragma unroll
              for (int k = 0; k < kCount; ++k) {
                a[k] = ApplyRare(line[Line::kFunction], line[Line::kType], a[k], b[k]);
              }
              break;
            }
          }
          if (line[Line::kType] != line[Line::kResult]) {
            Convert(line[Line::kType], line[Line::kResult], a);
          }
      }
      if (line[Line::kTarget] == Instruction::kNoRegister) continue;
#pragma unroll
      for (int k = 0; k < kCount; ++k)
        registers_[(line[Line::kTarget] * kCount + k) * threads_] = a[k];
    }
  }

 private:
  __device__ __forceinline__ void Fetch(int source, Index row, Index col, int count,
                                        const Batch<Cell>& latest, Batch<Cell>& to) const {
    const int index = source & ((1 << Code::kIndexBits) - 1);
    const auto kind = static_cast<Source::Kind>(source >> Code::kIndexBits);
    if (kind == Source::Kind::kOperand) return Load(code_.inputs[index], row, col, count, to);
    if (kind == Source::Kind::kLatest) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) to[k] = latest[k];
    } else if (kind == Source::Kind::kConstant) {
      const Cell constant = FromCell<Cell>(code_.constants[index]);
#pragma unroll
      for (int k = 0; k < kCount; ++k) to[k] = constant;
    } else {
#pragma unroll
      for (int k = 0; k < kCount; ++k) to[k] = registers_[(index * kCount + k) * threads_];
    }
  }

  __device__ __forceinline__ static void Load(const Walked& input, Index row, Index col, int count,
                                              Batch<Cell>& to) {
    const char* from = input.At(row, col);
    const int64_t jump = input.jump;
    WithWord<Cell>(input.size, [&](auto word) {
#pragma unroll
      for (int k = 0; k < kCount; ++k, from += jump) {
        to[k] = ToCell<Cell>(k < count ? *reinterpret_cast<const decltype(word)*>(from) : word);
      }
    });
    if constexpr (sizeof(Cell) == 16) {
      if (!input.conjugate) return;
      // The imaginary part's sign is an element's last bit.
      const uint64_t sign = uint64_t{1} << 63;
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        to[k].x ^= input.size == 8 ? sign : 0;
        to[k].y ^= sign;
      }
    }
  }

  template <typename Row>
  __device__ __forceinline__ static void Apply(int type, Batch<Cell>& a, const Batch<Cell>& b,
                                               unsigned conditions) {
    WithElement<Cell>(type, [&](auto zero) {
      using E = decltype(zero);
      if constexpr (element::kComputes<Row, E>) {
#pragma unroll
        for (int k = 0; k < kCount; ++k) {
          const E x = FromCell<E>(a[k]);
          const E y = FromCell<E>(b[k]);
          if constexpr (sizeof(Cell) == 16 && Row::kDomain == Domain::kFloating) {
            a[k] = ToCell<Cell>(ApplyLong<Row>(x, y));
          } else {
            a[k] = ToCell<Cell>(element::Apply<Row>(x, y, static_cast<Bool>(conditions >> k & 1)));
          }
        }
      }
    });
  }

  __device__ __forceinline__ static void Convert(int from, int to, Batch<Cell>& a) {
    WithElement<Cell>(from, [&](auto old_zero) {
      using From = decltype(old_zero);
      WithElement<Cell>(to, [&](auto zero) {
#pragma unroll
        for (int k = 0; k < kCount; ++k) {
          a[k] = ToCell<Cell>(element::Convert<decltype(zero)>(FromCell<From>(a[k])));
        }
      });
    });
  }

  const Code& code_;
  const int threads_;
  Cell* const registers_;
};

}  // namespace tilewise::gpu
