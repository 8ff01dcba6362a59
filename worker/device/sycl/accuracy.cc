// Careful sums, and the products with probe vectors.
#include "worker/device/accuracy_kernels.h"
#include "worker/device/probe_terms.h"
#include "worker/device/sycl/launch.h"

namespace tilewise::on_sycl {
namespace {

using verify::Piece;

class SyclProbes final : public verify::ProbeKernels {
 public:
  explicit SyclProbes(SyclStream& stream) : ProbeKernels(stream), stream_(stream) {}

  void FillProbe(GlobalIndices indices, double scale, View x) override {
    ForEach(stream_, {x.rows, 1}, [=](Index i, Index) {
      At<double>(x, i, 0) = scale * verify::ProbeEntry(indices(i));
      At<double>(x, i, 1) = 0;
      At<double>(x, i, 2) = std::fabs(At<double>(x, i, 0));
    });
  }

  void AddProduct(Coefficient alpha, const Piece& a, ConstView x, View y) override {
    AddRows(a, y, [=, type = a.stored.type]<typename E>(E) {
      return verify::ProductSum<kParts<E>>(alpha, type, x);
    });
  }

  void AddRowSquares(const Piece& a, ConstView x, View y) override {
    AddRows(a, y, [=]<typename E>(E) { return verify::SquareSum<kParts<E>>(x); });
  }

  void FindWorst(ConstView y, View worst) override {
    using Found = std::array<double, 2>;  // a ratio and its row
    ForEachTeam(stream_, 1, [=](const Team& team, Index) {
      const auto worse = [](Found a, Found b) {
        return b[0] > a[0] || (b[0] == a[0] && b[1] > a[1]) ? b : a;
      };
      Found found{0, 0};
      for (Index i = team.member(); i < y.rows; i += Team::kSize) {
        const double ratio =
            verify::RatioToBound({At<double>(y, i, 0), At<double>(y, i, 1)}, At<double>(y, i, 2));
        found = worse(found, {ratio, static_cast<double>(i)});
      }
      found = team.Merge(found, worse);
      if (team.member() < 2) At<double>(worst, team.member()) = found[team.member()];
    });
  }

 private:
  // sum_for(E{}) gives a ProductSum or a SquareSum.
  void AddRows(Piece a, View y, auto sum_for) {
    const Index length = a.reading.transposed ? a.stored.rows : a.stored.cols;
    const auto add = [=](Index row, Index first, Index step) {
      verify::Share share{};
      WithFloating(a.stored.type, [&]<typename E>(E zero) {
        const auto sum = sum_for(zero);
        typename decltype(sum)::State state{};
        const auto read = [&](const auto& entries) {
          const verify::Crossing crossing = entries.CrossingOf(row);
          for (Index k = first; k < length; k += step) {
            sum.Add(entries.Read(entries.Load(row, k), crossing, k), k, state);
          }
        };
        a.reading.transposed ? read(verify::Entries<Part<E>, kParts<E>, true>(a))
                             : read(verify::Entries<Part<E>, kParts<E>, false>(a));
        share = sum.Finish(state);
      });
      return Triple(share.columns[0], share.columns[1], share.columns[2]);
    };
    SumLines(stream_, y.rows, length, a.reading.transposed, add, [=](Index row, Triple sums) {
      for (Index j = 0; j < y.cols; ++j) At<double>(y, row, j) += sums[j];
    });
  }

  SyclStream& stream_;
};

class SyclAccuracy final : public AccuracyKernels {
 public:
  explicit SyclAccuracy(SyclStream& stream)
      : AccuracyKernels(stream), stream_(stream), probes_(stream) {}

  void SumSquares(ConstView a, View sums) override {
    const Index slices = sums.rows / 3;
    const Index length = CeilDiv(a.rows, slices);
    const auto add = [=](Index line, Index first, Index step) {
      const Index top = line % slices * length;
      SquareSums sum;
      WithFloating(a.type, [&]<typename E>(E) {
        for (Index i = top + first; i < std::min(top + length, a.rows); i += step) {
          const E value = At<E>(a, i, line / slices);
          sum.Add(RealPart(value));
          if constexpr (kParts<E> == 2) sum.Add(value.im);
        }
      });
      return Triple(sum.small, sum.middle, sum.large);
    };
    SumLines(stream_, slices * a.cols, length, /*adjacent=*/true, add, [=](Index line, Triple sum) {
      for (Index k = 0; k < 3; ++k) At<double>(sums, line % slices * 3 + k, line / slices) = sum[k];
    });
  }

  void DivideColumns(ConstView divisors, View a) override {
    ForEach(stream_, a.type, a.shape(), [=]<typename E>(E, Index i, Index j) {
      E& value = At<E>(a, i, j);
      value = element::In<Part<E>>(element::In<double>(value) / At<double>(divisors, j));
    });
  }

  void DoubledProduct(Op op, ConstView a, ConstView x, View terms) override {
    const Index slices = terms.cols / (2 * x.cols);
    const Index length = CeilDiv(x.rows, slices);
    const bool adjoint = op == Op::kAdjoint;
    ForEach(
        stream_, a.type, {terms.rows, slices * x.cols}, [=]<typename E>(E, Index i, Index task) {
          const Index slice = task / x.cols;
          const Index j = task % x.cols;
          const auto in = [](const E& value) { return reinterpret_cast<const Part<E>*>(&value); };
          const auto out = [&](Index block) {
            return reinterpret_cast<Part<E>*>(&At<E>(terms, i, block * x.cols + j));
          };
          DoubledDot<kParts<E>> sum;
          for (Index k = slice * length; k < std::min((slice + 1) * length, x.rows); ++k) {
            sum.AddProduct(in(adjoint ? At<E>(a, k, i) : At<E>(a, i, k)), adjoint,
                           in(At<E>(x, k, j)));
          }
          sum.Split(out(2 * slice), out(2 * slice + 1));
        });
  }

  verify::ProbeKernels& probes() override { return probes_; }

 private:
  SyclStream& stream_;
  SyclProbes probes_;
};

}  // namespace

std::unique_ptr<AccuracyKernels> NewAccuracy(SyclStream& stream) {
  return std::make_unique<SyclAccuracy>(stream);
}

}  // namespace tilewise::on_sycl
