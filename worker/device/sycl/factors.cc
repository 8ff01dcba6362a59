// The panels of Cholesky and LU, and the kernels on a matrix's rows.
#include "worker/device/factor_kernels.h"
#include "worker/device/sycl/cholesky.h"
#include "worker/device/sycl/mkl.h"

namespace tilewise::on_sycl {
namespace {

class SyclFactors final : public FactorKernels {
 public:
  explicit SyclFactors(SyclStream& stream)
      : FactorKernels(stream), stream_(stream), rows_(stream), scratchpad_(stream) {}

  // By halves. oneMKL's potrf does not say what a bad pivot leaves on the diagonal.
  void FactorCholesky(View square) override {
    if (square.empty()) return;
    if (square.rows <= Team::kSize) {
      return WithFloating(square.type, [&]<typename E>(E) {
        ForEachTeam(stream_, 1, [=](const Team& team, Index) {
          FactorLower(team, indexing::Writing<E>(square), square.rows);
        });
      });
    }
    const Index head = CeilDiv(square.rows, 2 * Team::kSize) * Team::kSize;
    const Index tail = square.rows - head;
    const View first = square.Sub({0, 0, head, head});
    const View below = square.Sub({head, 0, tail, head});
    const View last = square.Sub({head, head, tail, tail});
    FactorCholesky(first);
    TrsmRightLowerAdjoint(first, below);
    stream_.RankK(Uplo::kLower, Op::kNone, Op::kAdjoint, -1, below, 1, last);
    FactorCholesky(last);
  }

  void FactorLu(View panel, Index first, View pivots) override {
    if (panel.empty()) return;
    const View rows = rows_.Reserve(ScalarType::kInt64, {panel.cols, 1});
    on_sycl::FactorLu(stream_, panel, rows, scratchpad_);
    // A search among NaN may name any row.
    ForEach(stream_, rows.shape(), [=](Index i, Index) {
      const Index row = std::min(std::max(At<int64_t>(rows, i) - 1, i), panel.rows - 1);
      At<double>(pivots, i) = static_cast<double>(first + row);
    });
  }

  void SwapRows(ConstView pivots, Index first, View a) override {
    if (a.empty()) return;
    ForEach(stream_, a.type, {a.cols, 1}, [=]<typename E>(E, Index j, Index) {
      for (Index i = 0; i < pivots.rows; ++i) {
        std::swap(At<E>(a, i, j), At<E>(a, static_cast<Index>(At<double>(pivots, i)) - first, j));
      }
    });
  }

  void CopyRows(ConstView from, ConstView from_rows, View to, ConstView to_rows) override {
    if (from.empty() || to.empty()) return;
    const Shape shape{from_rows.empty() ? from.rows : from_rows.rows, to.cols};
    ForEach(stream_, to.type, shape, [=]<typename E>(E, Index i, Index j) {
      const auto row = [i](ConstView list) { return list.empty() ? i : At<int64_t>(list, i); };
      At<E>(to, row(to_rows), j) = At<E>(from, row(from_rows), j);
    });
  }

  void MultiplyMagnitudes(Op op, ConstView a, ConstView x, View y) override {
    if (a.empty()) return stream_.Fill(0, y);
    const auto add = [=](Index line, Index first, Index step) {
      double sum = 0;
      WithFloating(a.type, [&]<typename E>(E) {
        for (Index k = first; k < x.rows; k += step) {
          const auto value =
              element::In<double>(op == Op::kNone ? At<E>(a, line, k) : At<E>(a, k, line));
          sum += (std::fabs(RealPart(value)) + std::fabs(ImagPart(value))) * At<double>(x, k);
        }
      });
      return Triple(sum, 0.0, 0.0);
    };
    SumLines(stream_, y.rows, x.rows, op != Op::kNone, add,
             [=](Index line, Triple sums) { At<double>(y, line) = sums[0]; });
  }

  void ScaleLines(ConstView rows, ConstView cols, View a) override {
    ForEach(stream_, a.type, a.shape(), [=]<typename E>(E, Index i, Index j) {
      const double down = At<double>(rows, i);
      const double across = cols.empty() ? 1 : At<double>(cols, j);
      E& value = At<E>(a, i, j);
      value = Make<E>(RealPart(value) * down * across, ImagPart(value) * down * across);
    });
  }

  void Mirror(Op op, View square) override {
    ForEach(stream_, square.type, square.shape(), [=]<typename E>(E, Index i, Index j) {
      if (i > j) return;
      const E source = At<E>(square, j, i);
      const E adjoint = i == j ? Make<E>(RealPart(source)) : Conj(source);
      At<E>(square, i, j) = op == Op::kAdjoint ? adjoint : source;
    });
  }

 private:
  SyclStream& stream_;
  Workspace rows_;
  Workspace scratchpad_;
};

}  // namespace

std::unique_ptr<FactorKernels> NewFactors(SyclStream& stream) {
  return std::make_unique<SyclFactors>(stream);
}

}  // namespace tilewise::on_sycl
