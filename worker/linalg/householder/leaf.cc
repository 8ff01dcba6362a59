#include "worker/linalg/householder/leaf.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "core/householder/blocking.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/random.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/householder/block_reflector.h"
#include "worker/linalg/householder/local.h"
#include "worker/linalg/householder/range.h"
#include "worker/linalg/householder/tsqr.h"

namespace tilewise {
namespace {

// Each shifted round gains at least half of the digits that the shift leaves, so six are usually
// enough for any leaf.
constexpr int kMaxCarefulRounds = 8;

// The messages of one leaf: what goes to rank 0, and what comes back.
class CholeskyQrRounds {
 public:
  static absl::StatusOr<CholeskyQrRounds> Create(Context& ctx, const DistView& leaf) {
    const Index n = leaf.shape().cols;
    CholeskyQrRounds rounds(ctx, leaf);
    ASSIGN_OR_RETURN(rounds.storage_, ctx.Allocate(leaf.type(), Shape{n, 5 * n + 1}));
    ASSIGN_OR_RETURN(rounds.host_verdict_, ctx.device().AllocatePinned(SizeOf(leaf.type())));
    return rounds;
  }

  View factors() const { return Square(2); }
  View block_factor() const { return Square(4); }

  // Replaces the leaf with leaf·divisor⁻¹.
  absl::StatusOr<Verdict> Run() {
    RETURN_IF_ERROR(
        LongProduct(ctx_, Op::kAdjoint, Op::kNone, leaf_.local, leaf_.local, Square(0)));
    if (ctx_.communicator().size() > 1) {
      ctx_.stream().Fill(0, Square(1));
      ctx_.stream().CopyRuns(top_.local, Square(1), TopRuns(/*to_local=*/false), Columns());
      RETURN_IF_ERROR(ctx_.Wait(
          ctx_.communicator().Reduce(Group::kWorld, 0, storage_.local().Cols(0, 2 * n_))));
    }
    return Divide();
  }

  // Follows a round that did not finish. Gives up with a verdict other than kFinished.
  absl::StatusOr<Verdict> RunCarefully(Verdict verdict) {
    ASSIGN_OR_RETURN(const std::vector<double> norms, ColumnNorms(ctx_, leaf_));
    if (!SquaresInRange(norms, leaf_.type())) return verdict;
    RETURN_IF_ERROR(Perturb(norms));
    // Only a column that was zero has changed by enough to need a new Gram matrix.
    if (verdict == Verdict::kImproved || std::ranges::count(norms, 0.0) > 0) {
      ASSIGN_OR_RETURN(verdict, Run());
    }
    for (int round = 0; round < kMaxCarefulRounds && verdict != Verdict::kFinished; ++round) {
      if (verdict == Verdict::kRejected) {
        ASSIGN_OR_RETURN(verdict, Shift());
        if (verdict == Verdict::kRejected) break;
      }
      ASSIGN_OR_RETURN(verdict, Run());
    }
    return verdict;
  }

  // Puts R and the first rows of V in their place.
  void StoreTop() {
    ctx_.stream().CopyRuns(factors(), top_.local, TopRuns(/*to_local=*/true), Columns());
  }

 private:
  CholeskyQrRounds(Context& ctx, const DistView& leaf)
      : ctx_(ctx), leaf_(leaf), top_(TopSquare(leaf)), n_(leaf.shape().cols) {}

  // Gives the leaf full rank, for which rounding errors may be too regular. The first rows get
  // noise that moves each column by less than ε of its norm. A zero column gets noise of length
  // about 1, and keeps its zeros in R.
  absl::Status Perturb(const std::vector<double>& norms) {
    std::vector<double> divisors;
    for (Index j = 0; j < n_; ++j) {
      const double length = norms[j] > 0 ? Epsilon(leaf_.type()) * norms[j] / 2 : 1;
      divisors.push_back(std::sqrt(n_) / length);
    }
    for (Index first = 0, end = 0; first < n_; first = ++end) {
      while (end < n_ && norms[end] == 0) ++end;
      ctx_.stream().Fill(0, factors().Cols(first, end - first));
    }
    const DistView noise{top_.distribution, top_.rank, Square(3).Rows(0, top_.local.rows)};
    FillRandom(ctx_, /*seed=*/1, RandomDistribution::kNormal, noise);
    RETURN_IF_ERROR(DivideColumns(ctx_, divisors, noise));
    ctx_.stream().Axpby(1, Op::kNone, noise.local, 1, top_.local);
    return ctx_.stream().status();
  }

  // Repeats a rejected round, with the Gram matrix's diagonal raised above its rounding errors.
  // The amplification is then about 1/shift, so this round never finishes.
  absl::StatusOr<Verdict> Shift() {
    const double shift = 16 * static_cast<double>(n_ + 8) * Epsilon(leaf_.type());
    ctx_.stream().Scale(1 + shift, DiagonalOf(Square(0)));
    return Divide();
  }

  // The rest of a round, once rank 0 has the Gram matrix and the top.
  absl::StatusOr<Verdict> Divide() {
    Stream& stream = ctx_.stream();
    Communicator& communicator = ctx_.communicator();
    const View all = storage_.local();
    const View verdict = all.Sub({0, 5 * n_, 1, 1});
    if (ctx_.rank() == 0) {
      stream.lapack().RunCholeskyRound({Square(0), communicator.size() > 1 ? Square(1) : top_.local,
                                        std::exchange(first_, false), factors(), Square(3),
                                        block_factor(), verdict});
    }
    RETURN_IF_ERROR(
        ctx_.Wait(communicator.Broadcast(Group::kWorld, 0, all.Cols(2 * n_, 3 * n_ + 1))));
    stream.CopyToHost(verdict.data, host_verdict_.data(), verdict.bytes());
    const std::unique_ptr<Event> decided = stream.Record();
    // Every verdict comes with a divisor, so the device works on while the host reads it.
    stream.lapack().TrsmRightUpper(Square(3), leaf_.local);
    RETURN_IF_ERROR(decided->Synchronize());
    RETURN_IF_ERROR(stream.status());
    return Dispatch(all.type, [&]<Scalar T>() {
      return static_cast<Verdict>(std::real(*host_verdict_.view(all.type, {1, 1}).as<T>()));
    });
  }

  View Square(int index) const { return storage_.local().Cols(index * n_, n_); }
  std::array<tilewise::Run, 1> Columns() const { return {{{0, 0, n_}}}; }

  std::vector<tilewise::Run> TopRuns(bool to_local) const {
    const Axis& rows = top_.distribution.rows;
    const int part = rows.PartOf(ctx_.rank());
    return to_local ? rows.Runs(part) : SharedRuns(rows, part, rows.Replicated(), 0);
  }

  Context& ctx_;
  const DistView leaf_;
  const DistView top_;
  const Index n_;
  Scratch storage_;  // the Gram matrix, the top, the factors, the divisor, T and the verdict
  Buffer host_verdict_;
  bool first_ = true;
};

}  // namespace

absl::StatusOr<QrMethod> FactorLeaf(Context& ctx, const DistView& leaf, View t) {
  ASSIGN_OR_RETURN(CholeskyQrRounds rounds, CholeskyQrRounds::Create(ctx, leaf));
  QrMethod method = QrMethod::kCholeskyQr;
  ASSIGN_OR_RETURN(Verdict verdict, rounds.Run());
  if (verdict == Verdict::kImproved) {
    method = QrMethod::kCholeskyQr2;
    ASSIGN_OR_RETURN(verdict, rounds.Run());
  }
  // One tile of TSQR is quick, and needs no noise.
  if (verdict != Verdict::kFinished && leaf.shape().rows >= kTsqrTileRows) {
    method = QrMethod::kShiftedCholeskyQr;
    ASSIGN_OR_RETURN(verdict, rounds.RunCarefully(verdict));
  }
  if (verdict != Verdict::kFinished) {
    method = QrMethod::kTsqr;
    RETURN_IF_ERROR(Tsqr(ctx, leaf, rounds.factors()));
    ASSIGN_OR_RETURN(verdict, rounds.Run());
  }
  if (verdict != Verdict::kFinished) {
    return ctx.Agree(absl::InternalError("TSQR did not give orthonormal columns"));
  }
  rounds.StoreTop();
  ctx.stream().Copy(Op::kNone, rounds.block_factor(), t);
  return method;
}

}  // namespace tilewise
