// Runs a Program on the GPU. A thread takes a batch of elements through each instruction, which
// spreads the cost of decoding it and keeps many loads in flight. The latest result stays in the
// thread's own registers, and the program's registers are in shared memory.
#pragma once

#include <cstring>

#include "core/expression/functions.h"
#include "worker/device/array_kernels.h"

namespace tilewise::gpu {

// Holds a value of any type that fits.
template <int kWords>
struct alignas(8 * kWords) Cell {
  template <typename T>
  __device__ T Get() const {
    T value;
    memcpy(&value, words, sizeof value);
    return value;
  }
  template <typename T>
  __device__ static Cell Of(T value) {
    Cell cell{};
    memcpy(cell.words, &value, sizeof value);
    return cell;
  }

  uint64_t words[kWords];
};

// A batch of any width takes the same room.
inline constexpr int kBatchBytes = 64;
template <int kWords>
inline constexpr int kBatch = kBatchBytes / sizeof(Cell<kWords>);
template <int kWords>
using Batch = Cell<kWords>[kBatch<kWords>];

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

  struct alignas(8) Line {
    Function function;
    uint8_t type;
    uint8_t result;
    uint8_t arity;
    uint8_t target;
    uint8_t arguments[3];  // a Source's kind above its index
  };

  void Append(const Instruction& instruction) {
    Line& line = lines[length++];
    line = {instruction.function, static_cast<uint8_t>(instruction.type),
            static_cast<uint8_t>(instruction.result), instruction.arity, instruction.target};
    for (int k = 0; k < instruction.arity; ++k) {
      const auto [kind, index] = instruction.arguments[k];
      line.arguments[k] = static_cast<int>(kind) << kIndexBits | index;
    }
  }

  int length;
  Walked inputs[kMaxOperands];
  Line lines[kMaxInstructions];
  Cell<2> constants[kMaxConstants];
};

// Calls visit(E{}) with the element of a type, if it fits a cell.
template <int kWords, typename Visitor>
__device__ __forceinline__ void WithElement(int type, Visitor visit) {
  if (type == static_cast<int>(ScalarType::kFloat64)) return visit(double{});
  if (type == static_cast<int>(ScalarType::kFloat32)) return visit(float{});
  if (type == static_cast<int>(ScalarType::kInt64)) return visit(int64_t{});
  if (type == static_cast<int>(ScalarType::kBool)) return visit(Bool{});
  if constexpr (kWords == 2) {
    if (type == static_cast<int>(ScalarType::kComplex128)) return visit(element::Wide{});
    visit(element::Complex<float>{});
  }
}

// Calls visit(W{}) with a type of so many bytes.
template <int kWords, typename Visitor>
__device__ __forceinline__ void WithWord(int size, Visitor visit) {
  if (size == 8) return visit(uint64_t{});
  if (size == 4) return visit(uint32_t{});
  if (size == 1) return visit(uint8_t{});
  if constexpr (kWords == 2) visit(ulonglong2{});
}

// One copy of a long formula serves the whole batch.
template <typename Row, typename E>
__device__ __noinline__ element::ResultOf<Row, E> ApplyLong(E a, E b) {
  return element::Apply<Row>(a, b, 0);
}

template <int kWords>
class Interpreter {
 public:
  using Value = Cell<kWords>;
  static constexpr int kCount = kBatch<kWords>;

  // `shared` has a batch for each register of each of the block's threads.
  __device__ Interpreter(const Code& code, void* shared)
      : code_(code),
        threads_(blockDim.x * blockDim.y),
        registers_(static_cast<Value*>(shared) + threadIdx.x + threadIdx.y * blockDim.x) {}

  // Computes the first `count` elements of the batch that starts at (row, col).
  __device__ __forceinline__ void Run(Index row, Index col, int count, Batch<kWords>& a) const {
    for (int at = 0; at < code_.length; ++at) {
      const Code::Line line = code_.lines[at];
      Batch<kWords> b = {};
      unsigned conditions = 0;
      if (line.arity > 2) {
        Fetch(line.arguments[2], row, col, count, a, b);
#pragma unroll
        for (int k = 0; k < kCount; ++k) conditions |= (b[k].template Get<Bool>() != 0) << k;
      }
      if (line.arity > 1) Fetch(line.arguments[1], row, col, count, a, b);
      Fetch(line.arguments[0], row, col, count, a, a);
      switch (line.function) {
#define TILEWISE_ROW(constant, ...)                              \
  case Function::constant:                                       \
    Apply<element::rows::constant>(line.type, a, b, conditions); \
    break;
        TILEWISE_FUNCTIONS(TILEWISE_ROW)
#undef TILEWISE_ROW
        default:
          if (line.type != line.result) Convert(line.type, line.result, a);
      }
      if (line.target == Instruction::kNoRegister) continue;
#pragma unroll
      for (int k = 0; k < kCount; ++k) registers_[(line.target * kCount + k) * threads_] = a[k];
    }
  }

 private:
  __device__ __forceinline__ void Fetch(int source, Index row, Index col, int count,
                                        const Batch<kWords>& latest, Batch<kWords>& to) const {
    const int index = source & ((1 << Code::kIndexBits) - 1);
    const auto kind = static_cast<Source::Kind>(source >> Code::kIndexBits);
    if (kind == Source::Kind::kOperand) return Load(code_.inputs[index], row, col, count, to);
    if (kind == Source::Kind::kLatest) {
#pragma unroll
      for (int k = 0; k < kCount; ++k) to[k] = latest[k];
    } else if (kind == Source::Kind::kConstant) {
      const Value constant = code_.constants[index].template Get<Value>();
#pragma unroll
      for (int k = 0; k < kCount; ++k) to[k] = constant;
    } else {
#pragma unroll
      for (int k = 0; k < kCount; ++k) to[k] = registers_[(index * kCount + k) * threads_];
    }
  }

  __device__ __forceinline__ static void Load(const Walked& input, Index row, Index col, int count,
                                              Batch<kWords>& to) {
    const char* from = input.At(row, col);
    const int64_t jump = input.jump;
    WithWord<kWords>(input.size, [&](auto word) {
#pragma unroll
      for (int k = 0; k < kCount; ++k, from += jump) {
        to[k] = Value::Of(k < count ? *reinterpret_cast<const decltype(word)*>(from) : word);
      }
    });
    if constexpr (kWords == 2) {
      if (!input.conjugate) return;
      // The imaginary part's sign is an element's last bit.
      const uint64_t sign = uint64_t{1} << 63;
#pragma unroll
      for (int k = 0; k < kCount; ++k) {
        to[k].words[0] ^= input.size == 8 ? sign : 0;
        to[k].words[1] ^= sign;
      }
    }
  }

  template <typename Row>
  __device__ __forceinline__ static void Apply(int type, Batch<kWords>& a, const Batch<kWords>& b,
                                               unsigned conditions) {
    WithElement<kWords>(type, [&](auto zero) {
      using E = decltype(zero);
      if constexpr (element::kComputes<Row, E>) {
#pragma unroll
        for (int k = 0; k < kCount; ++k) {
          const E x = a[k].template Get<E>();
          const E y = b[k].template Get<E>();
          if constexpr (kWords == 2 && Row::kDomain == Domain::kFloating) {
            a[k] = Value::Of(ApplyLong<Row>(x, y));
          } else {
            a[k] = Value::Of(element::Apply<Row>(x, y, static_cast<Bool>(conditions >> k & 1)));
          }
        }
      }
    });
  }

  __device__ __forceinline__ static void Convert(int from, int to, Batch<kWords>& a) {
    WithElement<kWords>(from, [&](auto old_zero) {
      using From = decltype(old_zero);
      WithElement<kWords>(to, [&](auto zero) {
#pragma unroll
        for (int k = 0; k < kCount; ++k) {
          a[k] = Value::Of(element::Convert<decltype(zero)>(a[k].template Get<From>()));
        }
      });
    });
  }

  const Code& code_;
  const int threads_;
  Value* const registers_;
};

}  // namespace tilewise::gpu
