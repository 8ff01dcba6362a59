// The three shapes of kernel: an item for each element, a team for each task, and sums.
//
// Each kernel is compiled on the user's machine at its first use. So that there are few, most take
// views as they are and choose the type of their elements as they run.
#pragma once

#include <algorithm>
#include <bit>
#include <sycl/sycl.hpp>

#include "core/expression/element_math.h"
#include "worker/device/index_math.h"
#include "worker/device/sycl/stream.h"

namespace tilewise::on_sycl {

using element::Conj;
using element::ImagPart;
using element::RealPart;
using indexing::WithElement;

// WithElement for the four floating types.
void WithFloating(ScalarType type, auto visit) {
  Dispatch(type, [&]<Scalar T>() { visit(element::Of<T>{}); });
}

// The type of E's real part.
template <typename E>
using Part = decltype(RealPart(E{}));

template <typename E>
inline constexpr int kParts = element::kIsReal<E> ? 1 : 2;

template <typename E>
E& At(View view, Index row, Index col = 0) {
  return reinterpret_cast<E*>(view.data)[row + col * view.ld];
}

template <typename E>
const E& At(ConstView view, Index row, Index col = 0) {
  return reinterpret_cast<const E*>(view.data)[row + col * view.ld];
}

// Rounds each part to E's precision. A real E drops the second.
template <typename E>
E Make(auto re, auto im) {
  return element::Convert<E>(
      element::Complex<Part<E>>{static_cast<Part<E>>(re), static_cast<Part<E>>(im)});
}

template <typename E>
E Make(auto re) {
  return Make<E>(re, 0);
}

template <typename E>
E Scaled(Part<E> factor, E x) {
  return Make<E>(factor * RealPart(x), factor * ImagPart(x));
}

// A factor of 1 keeps every bit, and a real one scales each part by itself.
template <typename E>
E Times(Coefficient factor, E x) {
  if (factor.imag() != 0) return Make<E>(factor.real(), factor.imag()) * x;
  return factor.real() == 1 ? x : Scaled<E>(static_cast<Part<E>>(factor.real()), x);
}

template <typename E>
E Quotient(E x, E y) {
  if constexpr (element::kIsReal<E>) {
    return x / y;
  } else {
    return element::In<Part<E>>(element::In<double>(x) / element::In<double>(y));
  }
}

template <typename E>
Part<E> SquaredMagnitude(E x) {
  return RealPart(Conj(x) * x);
}

// The larger magnitude of x's parts.
template <typename E>
double LargestPart(E x) {
  return std::fmax(std::fabs(RealPart(x)), std::fabs(ImagPart(x)));
}

template <typename Integer>
using Atomic = sycl::atomic_ref<Integer, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                sycl::access::address_space::global_space>;

// Raises `largest` to `size`, among many items. Magnitudes are ordered like their bits.
inline void RaiseMagnitude(double& largest, double size) {
  const Atomic<int64_t> found(reinterpret_cast<int64_t&>(largest));
  if (const auto bits = sycl::bit_cast<int64_t>(size); bits > found.load()) found.fetch_max(bits);
}

// Every driver takes a launch of so many items.
inline constexpr Index kMaxItems = Index{1} << 30;

// Calls visit(row, col) once for each element. Short columns share a work-group.
void ForEach(SyclStream& stream, Shape shape, auto visit) {
  constexpr Index kGroup = 256;
  if (shape.empty()) return;
  const Index down = std::bit_ceil<uint64_t>(std::min(shape.rows, kGroup));
  const Index across = std::min<Index>(kGroup / down, std::bit_ceil<uint64_t>(shape.cols));
  const Index rows = std::min(CeilDiv(shape.rows, down) * down, kMaxItems);
  const Index most_cols = kMaxItems / rows / across * across;
  for (Index left = 0; left < shape.cols; left += most_cols) {
    const Index cols = std::min(CeilDiv(shape.cols - left, across) * across, most_cols);
    const sycl::nd_range<2> items(sycl::range<2>(cols, rows), sycl::range<2>(across, down));
    for (Index top = 0; top < shape.rows; top += rows) {
      stream.Submit("a kernel", [&](sycl::queue& queue) {
        return queue.parallel_for(items, [=](sycl::nd_item<2> item) {
          const Index row = top + static_cast<Index>(item.get_global_id(1));
          const Index col = left + static_cast<Index>(item.get_global_id(0));
          if (row < shape.rows && col < shape.cols) visit(row, col);
        });
      });
    }
  }
}

// Calls visit(E{}, row, col), where E holds elements of the floating `type`.
void ForEach(SyclStream& stream, ScalarType type, Shape shape, auto visit) {
  ForEach(stream, shape, [=](Index row, Index col) {
    WithFloating(type, [&](auto zero) { visit(zero, row, col); });
  });
}

// A work-group. Nothing here depends on the size of a sub-group. All members must make the same
// calls of Barrier, Merge and Sum.
class Team {
 public:
  // One member for each column of QR's leaves, and for each row of the eigensolver's band.
  static constexpr Index kSize = 64;
  static constexpr Index kVectors = 3;
  // Room for any element, or for three sums.
  struct alignas(16) Slot {
    std::byte bytes[32];
  };
  static constexpr Index kSlots = (kVectors + 1) * kSize + 1;

  Team(sycl::nd_item<1> item, Slot* slots) : item_(item), slots_(slots) {}

  Index member() const { return static_cast<Index>(item_.get_local_id(0)); }
  // What any member has written before it, every member can read after it.
  void Barrier() const { sycl::group_barrier(item_.get_group()); }
  // kSize elements that the members share.
  template <typename E>
  E* Vector(Index number) const {
    return reinterpret_cast<E*>(slots_ + number * kSize);
  }

  // Joins the members' values in order, and gives all of them the result. Also a barrier.
  template <typename Value>
  Value Merge(Value mine, auto join) const {
    static_assert(sizeof(Value) <= sizeof(Slot));
    Value* const values = Vector<Value>(kVectors);
    values[member()] = mine;
    Barrier();
    if (member() == 0) {
      for (Index k = 1; k < kSize; ++k) mine = join(mine, values[k]);
      values[kSize] = mine;
    }
    Barrier();
    const Value all = values[kSize];
    Barrier();
    return all;
  }
  template <typename Value>
  Value Sum(Value mine) const {
    return Merge(mine, [](Value x, Value y) { return x + y; });
  }

 private:
  sycl::nd_item<1> item_;
  Slot* slots_;
};

// Every member of a team calls work(team, task), with a team for each task.
void ForEachTeam(SyclStream& stream, Index tasks, auto work) {
  constexpr Index kMaxTeams = kMaxItems / Team::kSize;
  for (Index first = 0; first < tasks; first += kMaxTeams) {
    const sycl::nd_range<1> items(std::min(tasks - first, kMaxTeams) * Team::kSize, Team::kSize);
    stream.Submit("a kernel", [&](sycl::queue& queue) {
      return queue.submit([&](sycl::handler& handler) {
        const sycl::local_accessor<Team::Slot> slots(Team::kSlots, handler);
        handler.parallel_for(items, [=](sycl::nd_item<1> item) {
          work(Team(item, &slots[0]), first + static_cast<Index>(item.get_group(0)));
        });
      });
    });
  }
}

// Up to three sums that are taken together.
using Triple = sycl::marray<double, 3>;

// Calls store(line, sums) for each line, where sum(line, first, step) gives the Triple of its terms
// first, first + step, and so on. Lines that are long, and few or `adjacent` in memory, get teams.
void SumLines(SyclStream& stream, Index lines, Index length, bool adjacent, auto sum, auto store) {
  if (length < 4 * Team::kSize || (!adjacent && lines >= length)) {
    return ForEach(stream, {lines, 1}, [=](Index line, Index) { store(line, sum(line, 0, 1)); });
  }
  ForEachTeam(stream, lines, [=](const Team& team, Index line) {
    const Triple sums = team.Sum(sum(line, team.member(), Team::kSize));
    if (team.member() == 0) store(line, sums);
  });
}

}  // namespace tilewise::on_sycl
