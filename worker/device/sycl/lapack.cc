// The leaves of QR.
#include "worker/device/lapack.h"

#include "worker/device/sycl/cholesky.h"
#include "worker/device/sycl/tsqr.h"

namespace tilewise::on_sycl {
namespace {

GlobalIndices IndicesOf(const Axis& axis, int rank) {
  const Index first = axis.GlobalIndex(0, axis.PartOf(rank));
  return {.first = first,
          .phase = (axis.offset + first) % axis.block,
          .block = axis.block,
          .gap = (axis.parts() - 1) * axis.block};
}

// A round of Cholesky QR by one team. Unless stated, a member works on the column of its number.
template <typename E>
class Round {
 public:
  // `workspace` is n×2n.
  Round(const Team& team, const CholeskyRound& round, View workspace)
      : team_(team),
        round_(round),
        n_(round.gram.cols),
        me_(team.member()),
        rows_(me_ < n_ ? n_ : 0),
        r_(workspace.Cols(0, n_)),
        spare_(workspace.Cols(n_, n_)) {}

  void Run(const CholeskyLimits& limits) const {
    for (Index i = 0; i < rows_; ++i) {
      if (round_.first) At<E>(round_.factors, i, me_) = Identity(i);
      R(i, me_) = i <= me_ ? At<E>(round_.gram, i, me_) : E{};
    }
    // G = Rᴴ·R, so Rᵀ is the lower factor of Gᵀ.
    const bool sound = FactorLower(team_, indexing::Writing<E>(r_, Lines::kRows), n_);
    const Verdict verdict = team_.Merge(sound ? JudgeColumn(limits) : Verdict::kRejected,
                                        [](Verdict a, Verdict b) { return std::min(a, b); });
    if (me_ == 0) At<E>(round_.verdict, 0) = Make<E>(static_cast<int>(verdict));
    const bool finished = verdict == Verdict::kFinished;
    FactorTop(finished ? n_ : 0);
    for (Index i = 0; i < rows_; ++i) {
      const E divisor = i > me_ ? E{} : finished ? Lu(i, me_) : R(i, me_);
      At<E>(round_.divisor, i, me_) = verdict == Verdict::kRejected ? Identity(i) : divisor;
    }
    if (verdict == Verdict::kRejected || rows_ == 0) return;
    for (Index i = 0; i <= me_; ++i) {
      E sum{};
      for (Index k = i; k <= me_; ++k) sum = sum + R(i, k) * At<E>(round_.factors, k, me_);
      At<E>(round_.factors, i, me_) = sum;
    }
    if (!finished) return;
    for (Index i = me_ + 1; i < n_; ++i) At<E>(round_.factors, i, me_) = Lu(i, me_);
    BuildRowOfT();
  }

 private:
  E Identity(Index row) const { return Make<E>(row == me_ ? 1 : 0); }
  E& R(Index i, Index j) const { return At<E>(r_, i, j); }
  E& Lu(Index i, Index j) const { return At<E>(spare_, i, j); }

  // By its amplification, for which it solves R·x = e.
  Verdict JudgeColumn(const CholeskyLimits& limits) const {
    if (rows_ == 0) return Verdict::kFinished;
    const auto square = [&](Index i) { return RealPart(At<E>(round_.gram, i, i)); };
    if (!(square(me_) >= limits.min_square && square(me_) <= limits.max_square)) {
      return Verdict::kRejected;
    }
    E* const x = &At<E>(spare_, 0, me_);
    double amplification = 0;
    for (Index i = me_; i >= 0; --i) {
      E rest = Identity(i);
      for (Index k = i + 1; k <= me_; ++k) rest = rest - R(i, k) * x[k];
      x[i] = rest / RealPart(R(i, i));
      amplification += SquaredMagnitude(Scaled<E>(std::sqrt(square(i)), x[i]));
    }
    if (!(amplification <= limits.max_amplification)) return Verdict::kRejected;
    return amplification > limits.finished_amplification ? Verdict::kImproved : Verdict::kFinished;
  }

  // top − S·R = V₁·U, where each sign in S makes its pivot grow. S·R replaces R.
  void FactorTop(Index steps) const {
    for (Index i = 0; i < rows_; ++i) Lu(i, me_) = At<E>(round_.top, i, me_);
    for (Index k = 0; k < steps; ++k) {
      team_.Barrier();
      const bool flips = !(RealPart(Lu(k, k)) < 0);
      team_.Barrier();
      if (me_ >= k && me_ < n_) {
        if (flips) R(k, me_) = -R(k, me_);
        Lu(k, me_) = Lu(k, me_) - R(k, me_);
      }
      team_.Barrier();
      const bool later = me_ > k && me_ < n_;
      if (later) Lu(me_, k) = Quotient(Lu(me_, k), Lu(k, k));  // a member for each row
      team_.Barrier();
      for (Index i = k + 1; later && i < n_; ++i) Lu(i, me_) = Lu(i, me_) - Lu(i, k) * Lu(k, me_);
    }
    team_.Barrier();
  }

  // T = −U·(S·R)⁻¹·V₁⁻ᴴ, by two substitutions.
  void BuildRowOfT() const {
    const auto t = [&](Index j) -> E& { return At<E>(round_.block_factor, me_, j); };
    for (Index j = 0; j < n_; ++j) {
      E rest = j < me_ ? E{} : -Lu(me_, j);
      for (Index k = me_; k < j; ++k) rest = rest - t(k) * R(k, j);
      t(j) = rest / RealPart(R(j, j));
    }
    for (Index j = me_; j < n_; ++j) {
      for (Index k = me_; k < j; ++k) t(j) = t(j) - t(k) * Conj(Lu(j, k));
    }
  }

  const Team& team_;
  const CholeskyRound& round_;
  const Index n_;
  const Index me_;
  const Index rows_;  // none for a member without a column
  const View r_;
  const View spare_;
};

class SyclLapack final : public LapackKernels {
 public:
  explicit SyclLapack(SyclStream& stream)
      : LapackKernels(stream), stream_(stream), workspace_(stream) {}

  void CopyTrapezoid(Trapezoid part, const Distribution& where, int rank, double factor,
                     ConstView from, View to) override {
    if (to.empty()) return;
    const Positions positions{IndicesOf(where.rows, rank), IndicesOf(where.cols, rank)};
    ForEach(stream_, to.type, to.shape(), [=]<typename E>(E, Index i, Index j) {
      const Index depth = positions.rows(i) - positions.cols(j);
      if ((depth > 0) == (part == Trapezoid::kUnitLower)) {
        At<E>(to, i, j) = Times(factor, At<E>(from, i, j));
      } else if (part != Trapezoid::kUpperOnly) {
        At<E>(to, i, j) = Make<E>(depth == 0 ? 1 : 0);
      }
    });
  }

  void FindLargest(ConstView from, View largest) override {
    constexpr Index kRowsPerItem = 16;
    stream_.Fill(0, largest);
    const Index step = CeilDiv(from.rows, kRowsPerItem);
    ForEach(stream_, from.type, {step, from.cols}, [=]<typename E>(E, Index first, Index j) {
      double mine = 0;
      for (Index i = first; i < from.rows; i += step) {
        const E value = At<E>(from, i, j);
        mine = element::IsNan(value) ? INFINITY : std::fmax(mine, LargestPart(value));
      }
      RaiseMagnitude(At<double>(largest, 0), mine);
    });
  }

  void BuildBlockFactor(ConstView tau, View gram, View block_factor) override {
    ForEach(stream_, gram.type, gram.shape(), [=]<typename E>(E, Index i, Index j) {
      At<E>(gram, i, j) = At<E>(gram, i, j) * At<E>(tau, i);
      At<E>(block_factor, i, j) = i == j ? At<E>(tau, i) : E{};
    });
    stream_.Trsm(Side::kLeft, Uplo::kUpper, Op::kNone, Diag::kUnit, 1, gram, block_factor);
  }

  void RunCholeskyRound(const CholeskyRound& round) override {
    const ScalarType type = round.gram.type;
    const CholeskyLimits limits(type);
    const View workspace = workspace_.Reserve(type, {round.gram.rows, 2 * round.gram.cols});
    WithFloating(type, [&]<typename E>(E) {
      ForEachTeam(stream_, 1,
                  [=](const Team& team, Index) { Round<E>(team, round, workspace).Run(limits); });
    });
  }

  void FactorTiles(View leaf, View stack) override {
    const Index n = leaf.cols;
    const Index tiles = stack.rows / n;
    const Index height = leaf.rows / tiles;
    WithFloating(leaf.type, [&]<typename E>(E) {
      ForEachTeam(stream_, tiles, [=](const Team& team, Index k) {
        const Index rows = k + 1 < tiles ? height : leaf.rows - k * height;
        TileQr<E>(team, leaf.Rows(k * height, rows)).Run(stack.Rows(k * n, n));
      });
    });
  }

  void MultiplyTiles(ConstView stack, View leaf) override {
    const Index n = leaf.cols;
    const Index tiles = stack.rows / n;
    const Index height = leaf.rows / tiles;
    ForEach(stream_, leaf.type, {leaf.rows, 1}, [=]<typename E>(E, Index i, Index) {
      const Index top = std::min(i / height, tiles - 1) * n;
      E row[Team::kSize / kParts<E>];
      for (Index k = 0; k < n; ++k) row[k] = At<E>(leaf, i, k);
      for (Index j = 0; j < n; ++j) {
        E sum{};
        for (Index k = 0; k < n; ++k) sum = sum + row[k] * At<E>(stack, top + k, j);
        At<E>(leaf, i, j) = sum;
      }
    });
  }

 private:
  SyclStream& stream_;
  Workspace workspace_;
};

}  // namespace

std::unique_ptr<LapackKernels> NewLapack(SyclStream& stream) {
  return std::make_unique<SyclLapack>(stream);
}

}  // namespace tilewise::on_sycl
