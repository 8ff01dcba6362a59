// The stages of the Hermitian eigensolver.
#include "worker/device/spectral_kernels.h"
#include "worker/device/sycl/chase.h"
#include "worker/device/sycl/mkl.h"

namespace tilewise::on_sycl {
namespace {

// For MergeRow: each row has one item.
struct Alone {
  static Sums Sum(int begin, int end, auto term) {
    Sums total;
    for (int i = begin; i < end; ++i) {
      const auto [a, b, c] = term(i);
      total = {total.a + a, total.b + b, total.c + c};
    }
    return total;
  }

  static double Product(int begin, int end, auto factor) {
    double total = 1;
    for (int i = begin; i < end; ++i) total *= factor(i);
    return total;
  }
};

MergeTable<const double> TableOf(ConstView table) { return {table.as<double>(), table.rows}; }

class SyclSpectral final : public SpectralKernels {
 public:
  explicit SyclSpectral(SyclStream& stream)
      : SpectralKernels(stream), stream_(stream), workspace_(stream) {}

  absl::StatusOr<int64_t> DenseWorkspaceBytes(View a, bool vectors, View /*w*/) override {
    return EigenWorkspaceBytes(stream_, a, vectors);
  }

  bool SolveDense(View a, bool vectors, View w, View workspace) override {
    stream_.TakeBreakdown();
    SolveEigenproblem(stream_, a, vectors, w, workspace);
    return !stream_.TakeBreakdown() && stream_.status().ok();
  }

  // A launch runs one step of each sweep that is under way, two steps behind the sweep before. So
  // no team waits for another, which SYCL does not promise to allow.
  void ChaseSweeps(View band, Index first, Index count, const ChaseLayout& layout, View kept,
                   View /*progress*/) override {
    const Index width = layout.width;
    const Index steps = CeilDiv(layout.order - first - 1, width);
    const View reflectors = workspace_.Reserve(band.type, {width, count});
    WithFloating(band.type, [&]<typename E>(E) {
      for (Index tick = 0; tick < steps + 2 * (count - 1); ++tick) {
        const Index oldest = std::max<Index>(0, CeilDiv(tick - steps + 1, 2));
        const Index end = std::min(count, tick / 2 + 1);
        ForEachTeam(stream_, end - oldest, [=](const Team& team, Index task) {
          const Index turn = oldest + task;
          const Index sweep = first + turn;
          const Index step = tick - 2 * turn;
          if (sweep + 1 + step * width >= layout.order) return;
          const bool keeps = !kept.empty() && layout.Owner(step / 2) == layout.rank;
          const Index column = layout.ColumnsBefore(step / 2) + sweep + 1;
          Chase<E>(team, band)
              .Step(sweep, step, &At<E>(reflectors, 0, turn),
                    keeps ? &At<E>(kept, step % 2 * width, column) : nullptr);
        });
      }
    });
  }

  void ChaseStep(View band, Index sweep, Index step, View reflector, View kept) override {
    WithFloating(band.type, [&]<typename E>(E) {
      ForEachTeam(stream_, 1, [=](const Team& team, Index) {
        Chase<E>(team, band)
            .Step(sweep, step, &At<E>(reflector, 0), kept.empty() ? nullptr : &At<E>(kept, 0));
      });
    });
  }

  // An item takes a row of y through all reflectors, the last sweep first.
  void UndoChase(ConstView group, View y, View /*workspace*/) override {
    const Index width = group.rows / 2;
    ForEach(stream_, y.type, {y.rows, 1}, [=]<typename E>(E, Index row, Index) {
      for (Index c = group.cols - 1; c >= 0; --c) {
        for (Index top = 0; top < group.rows && c + top < y.cols; top += width) {
          const E* const stored = &At<E>(group, top, c);
          const auto v = [&](Index k) { return k == 0 ? Make<E>(1) : stored[k]; };
          const auto x = [&](Index k) -> E& { return At<E>(y, row, c + top + k); };
          const Index length = std::min(width, y.cols - c - top);
          E sum{};
          for (Index k = 0; k < length; ++k) sum = sum + x(k) * v(k);
          sum = sum * Conj(stored[0]);
          for (Index k = 0; k < length; ++k) x(k) = x(k) - sum * Conj(v(k));
        }
      }
    });
  }

  // oneMKL has no routine for tridiagonal matrices, so each leaf is solved as a dense one.
  void SolveLeaves(ConstView diagonals, Index leaves, Share share, View solved) override {
    for (Index leaf = share.rank; leaf < leaves; leaf += share.ranks) {
      const Index start = PartStart(diagonals.rows, leaves, leaf);
      const Index order = PartStart(diagonals.rows, leaves, leaf + 1) - start;
      if (order > 0) SolveLeaf(diagonals.Rows(start, order), solved.Rows(start, order));
    }
  }

  void RunMergePass(MergePass pass, Share share, View table) override {
    if (share.rank >= table.rows) return;
    ForEach(stream_, {CeilDiv(table.rows - share.rank, share.ranks), 1}, [=](Index i, Index) {
      MergeRow<Alone>({table.as<double>(), table.rows}, share.rank + i * share.ranks).Run(pass);
    });
  }

  void MergeVectors(ConstView table, ConstView rows, Index first, View to) override {
    const MergeTable<const double> merges = TableOf(table);
    ForEach(stream_, to.type, to.shape(), [=]<typename E>(E, Index v, Index c) {
      const Index row = rows.empty() ? v : static_cast<Index>(At<double>(rows, v));
      const Index start = merges.At(kMergeStart, row);
      const Index entry = start + first + c;
      if (std::max(row, entry) >= start + merges.At(kMergeActive, row)) {
        At<E>(to, v, c) = Make<E>(row == entry ? 1 : 0);
        return;
      }
      const double distance = (merges[kPole][entry] - merges[kOrigin][row]) - merges[kOffset][row];
      At<E>(to, v, c) = Make<E>(merges[kExactWeight][entry] * merges[kScale][row] / distance);
    });
  }

  // An item follows one chain of rotations, from the row that none links to.
  void UndoDeflation(ConstView table, ConstView from, View to) override {
    const MergeTable<const double> merges = TableOf(table);
    ForEach(stream_, to.type, to.shape(), [=]<typename E>(E, Index v, Index head) {
      if (merges.At(kLinked, head) != 0) return;
      double passed = RealPart(At<E>(from, v, head));
      for (Index row = head; row >= 0; row = merges.At(kLink, row)) {
        double kept = passed;
        if (const Index link = merges.At(kLink, row); link >= 0) {
          const double deflated = RealPart(At<E>(from, v, link));
          kept = merges[kSine][row] * deflated + merges[kCosine][row] * passed;
          passed = merges[kCosine][row] * deflated - merges[kSine][row] * passed;
        }
        At<E>(to, v, merges.At(kTarget, row)) = Make<E>(kept);
      }
    });
  }

 private:
  void SolveLeaf(ConstView diagonals, View solved) {
    const Index order = solved.rows;
    const View vectors = solved.Cols(kLeafVectors, order);
    const View values = solved.Cols(kLeafValue, 1);
    ForEach(stream_, vectors.shape(), [=](Index i, Index j) {
      At<double>(vectors, i, j) = i == j || i == j + 1 ? At<double>(diagonals, j, i - j) : 0;
    });
    const absl::StatusOr<int64_t> bytes = EigenWorkspaceBytes(stream_, vectors, /*vectors=*/true);
    if (!bytes.ok()) return stream_.Fail(bytes.status());
    const View scratchpad = workspace_.Reserve(ScalarType::kBool, {*bytes, 1});
    if (!SolveDense(vectors, /*vectors=*/true, values, scratchpad)) stream_.Fill(NAN, values);
    stream_.Copy(Op::kTranspose, vectors.Rows(0, 1), solved.Cols(kLeafFirst, 1));
    stream_.Copy(Op::kTranspose, vectors.Rows(order - 1, 1), solved.Cols(kLeafLast, 1));
  }

  SyclStream& stream_;
  Workspace workspace_;
};

}  // namespace

std::unique_ptr<SpectralKernels> NewSpectral(SyclStream& stream) {
  return std::make_unique<SyclSpectral>(stream);
}

}  // namespace tilewise::on_sycl
