#include "worker/device/cpu/element_loops.h"

#include <cstring>

#include "core/expression/functions.h"
#include "worker/device/cpu/vector_loops.h"

namespace tilewise {
namespace {

template <typename Row, typename E>
void FunctionLoop(Index count, const std::byte* a, const std::byte* b, const std::byte* condition,
                  std::byte* to) {
  const auto loop = [count, x = reinterpret_cast<const E*>(a), y = reinterpret_cast<const E*>(b),
                     conditions = reinterpret_cast<const Bool*>(condition),
                     results = reinterpret_cast<element::ResultOf<Row, E>*>(to)] {
    for (Index i = 0; i < count; ++i) {
      results[i] = element::Apply<Row>(x[i], Row::kArity > 1 ? y[i] : E{},
                                       Row::kArity > 2 ? conditions[i] : Bool{});
    }
  };
  if constexpr (element::kIsReal<E> || (!Row::kRare && Row::kDomain != Domain::kFloating)) {
    WithWideVectors(loop);
  } else {
    loop();  // These are too long to gain from vectors.
  }
}

template <typename From, typename To>
void ConvertLoop(Index count, const std::byte* a, const std::byte*, const std::byte*,
                 std::byte* to) {
  if constexpr (std::is_same_v<From, To>) {
    std::memmove(to, a, count * sizeof(To));
  } else {
    WithWideVectors(
        [count, x = reinterpret_cast<const From*>(a), results = reinterpret_cast<To*>(to)] {
          for (Index i = 0; i < count; ++i) results[i] = element::Convert<To>(x[i]);
        });
  }
}

}  // namespace

ElementLoop LoopOf(const Instruction& instruction) {
  ElementLoop loop = nullptr;
  if (instruction.function == kConvert) {
    DispatchStored(instruction.type, [&]<Stored From>() {
      DispatchStored(instruction.result,
                     [&]<Stored To>() { loop = ConvertLoop<element::Of<From>, element::Of<To>>; });
    });
  } else {
    element::DispatchRow(instruction.function, instruction.type,
                         [&]<typename Row, typename E>() { loop = FunctionLoop<Row, E>; });
  }
  return loop;
}

}  // namespace tilewise
