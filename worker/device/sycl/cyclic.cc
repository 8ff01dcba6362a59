// Cyclic BLAS, and the two passes of L-BFGS.
#include "worker/device/cyclic.h"

#include "worker/device/sycl/launch.h"

namespace tilewise::on_sycl {
namespace {

// A call's operands, by positions in the window.
template <typename E>
class Window {
 public:
  explicit Window(const CyclicCall& call) : call_(call), first_(call.ring.Slot(0)) {}

  auto& Element(auto view, Index i, Index col) const {
    return At<E>(view, Slot(i) * SlotStride(view, call_.ring), col);
  }
  // Of op(A), or of the Hermitian matrix.
  E Entry(Index i, Index j) const {
    const bool hermitian = call_.routine == CyclicRoutine::kHemv;
    const bool mirrored = hermitian ? i > j : call_.adjoint;
    const E value =
        mirrored ? Conj(At<E>(call_.a, Slot(j), Slot(i))) : At<E>(call_.a, Slot(i), Slot(j));
    return hermitian && i == j ? Make<E>(RealPart(value)) : value;
  }
  E Diagonal(Index i) const {
    if (TakesMatrix(call_.routine)) return Entry(i, i);
    return call_.adjoint ? Conj(Element(call_.a, i, 0)) : Element(call_.a, i, 0);
  }

  // The new y, but for trsv, which gets x.
  E Result(Index i, Index col) const {
    if (i >= call_.ring.size()) return call_.y.empty() ? E{} : Element(call_.y, i, col);
    const E value = call_.alpha == 0.0 ? E{} : Times(call_.alpha, Term(i, col));
    return call_.beta == 0.0 ? value : value + Times(call_.beta, Element(call_.y, i, col));
  }

  // In place. A row keeps its numerator until the end, so that each step needs only one barrier.
  void Substitute(const Team& team, Index col) const {
    const Index count = call_.ring.size();
    const auto x = [&](Index i) -> E& { return Element(call_.result, i, col); };
    for (Index step = 0; step < count; ++step) {
      const Index j = call_.adjoint ? step : count - 1 - step;
      const E solved = Quotient(x(j), Diagonal(j));
      const Index end = call_.adjoint ? count : j;
      for (Index i = (call_.adjoint ? j + 1 : 0) + team.member(); i < end; i += Team::kSize) {
        x(i) = x(i) - Entry(i, j) * solved;
      }
      team.Barrier();
    }
    for (Index i = team.member(); i < count; i += Team::kSize) x(i) = Quotient(x(i), Diagonal(i));
  }

 private:
  Index Slot(Index i) const {
    return first_ + i - (first_ + i < call_.ring.slots ? 0 : call_.ring.slots);
  }

  E Term(Index i, Index col) const {
    const E x = Element(call_.x, i, col);
    switch (call_.routine) {
      case CyclicRoutine::kAxpby:
      case CyclicRoutine::kTrsv:
        return x;
      case CyclicRoutine::kDmv:
        return Diagonal(i) * x;
      case CyclicRoutine::kDsv:
        return Quotient(x, Diagonal(i));
      case CyclicRoutine::kGemv:
      case CyclicRoutine::kHemv:
        break;
    }
    E sum{};
    for (Index j = 0; j < call_.ring.size(); ++j)
      sum = sum + Entry(i, j) * Element(call_.x, j, col);
    return sum;
  }

  const CyclicCall& call_;
  const Index first_;
};

double RealAt(ConstView view, Index row, Index col = 0) {
  return view.type == ScalarType::kFloat32 ? At<float>(view, row, col) : At<double>(view, row, col);
}

class SyclCyclic final : public CyclicKernels {
 public:
  explicit SyclCyclic(SyclStream& stream) : CyclicKernels(stream), stream_(stream) {}

 private:
  void RunApply(const CyclicCall& call) override {
    const ScalarType type = call.result.type;
    if (call.zero_pivot != nullptr) {
      ForEach(stream_, type, {1, 1}, [=]<typename E>(E zero, Index, Index) {
        const Window<E> window(call);
        Index i = 0;
        while (i < call.ring.size() && !(window.Diagonal(i) == zero)) ++i;
        if (i < call.ring.size()) *call.zero_pivot = i;
      });
    }
    const Index cols = ColumnCount(call.result, call.ring);
    ForEach(stream_, type, {call.ring.slots, cols}, [=]<typename E>(E, Index i, Index col) {
      const Window<E> window(call);
      window.Element(call.result, i, col) = window.Result(i, col);
    });
    if (call.routine != CyclicRoutine::kTrsv) return;
    WithFloating(type, [&]<typename E>(E) {
      ForEachTeam(stream_, cols,
                  [=](const Team& team, Index col) { Window<E>(call).Substitute(team, col); });
    });
  }

  // The window's columns are numbered s, y, s, y, and so on, oldest first.
  void RunProject(const PairColumns& pairs, std::span<const ConstView> vectors, View partials,
                  View products) override {
    constexpr Index kShortestPart = 4096;
    const Index rows = pairs.s.rows;
    const Index parts = std::clamp<Index>(rows / kShortestPart, 1, partials.cols);
    const Index length = CeilDiv(rows, parts);
    const Index columns = 2 * pairs.ring.size();
    const Index count = std::ssize(vectors);
    const auto add = [=, u = vectors.front(), v = vectors.back()](Index line, Index first,
                                                                  Index step) {
      const Index column = line % columns;
      const Index slot = pairs.ring.Slot(column / 2);
      const Index top = line / columns * length;
      Triple sums(0.0);
      for (Index i = top + first; i < std::min(top + length, rows); i += step) {
        const double value = RealAt(column % 2 == 0 ? pairs.s : pairs.y, i, slot);
        sums += Triple(value * RealAt(u, i), value * RealAt(v, i), 0.0);
      }
      return sums;
    };
    SumLines(stream_, columns * parts, length, /*adjacent=*/true, add,
             [=](Index line, Triple sums) {
               for (Index k = 0; k < count; ++k) {
                 At<double>(partials, line % columns * count + k, line / columns) = sums[k];
               }
             });
    ForEach(stream_, {columns, count}, [=](Index column, Index k) {
      double sum = 0;
      for (Index part = 0; part < parts; ++part)
        sum += At<double>(partials, column * count + k, part);
      At<double>(products, pairs.ring.Slot(column / 2), 2 * k + column % 2) = sum;
    });
  }

  void RunCombine(const PairColumns& pairs, const PairWeights& weights, ConstView v,
                  View result) override {
    const Index oldest = pairs.ring.Slot(0);
    ForEach(stream_, result.type, result.shape(), [=]<typename E>(E, Index i, Index) {
      double sum = weights.v_factor * RealAt(v, i);
      for (Index k = 0, slot = oldest; k < pairs.ring.size(); ++k) {
        sum += At<double>(weights.s_weights, slot) * RealAt(pairs.s, i, slot);
        sum += At<double>(weights.y_weights, slot) * weights.y_factor * RealAt(pairs.y, i, slot);
        if (++slot == pairs.ring.slots) slot = 0;
      }
      At<E>(result, i) = Make<E>(sum);
    });
  }

  SyclStream& stream_;
};

}  // namespace

std::unique_ptr<CyclicKernels> NewCyclic(SyclStream& stream) {
  return std::make_unique<SyclCyclic>(stream);
}

}  // namespace tilewise::on_sycl
