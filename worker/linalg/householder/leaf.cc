#include "worker/linalg/householder/leaf.h"

#include <array>
#include <memory>
#include <utility>
#include <vector>

#include "core/status_macros.h"
#include "worker/linalg/householder/block_reflector.h"
#include "worker/linalg/householder/local.h"
#include "worker/linalg/householder/tsqr.h"

namespace tilewise {
namespace {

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
    Stream& stream = ctx_.stream();
    Communicator& communicator = ctx_.communicator();
    const View all = storage_.local();
    const View verdict = all.Sub({0, 5 * n_, 1, 1});
    RETURN_IF_ERROR(
        LongProduct(ctx_, Op::kAdjoint, Op::kNone, leaf_.local, leaf_.local, Square(0)));
    ConstView top = top_.local;
    if (communicator.size() > 1) {
      stream.Fill(0, Square(1));
      stream.CopyRuns(top, Square(1), TopRuns(/*to_local=*/false), Columns());
      RETURN_IF_ERROR(ctx_.Wait(communicator.Reduce(Group::kWorld, 0, all.Cols(0, 2 * n_))));
      top = Square(1);
    }
    if (ctx_.rank() == 0) {
      stream.lapack().RunCholeskyRound({Square(0), top, std::exchange(first_, false), factors(),
                                        Square(3), block_factor(), verdict});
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

  // Puts R and the first rows of V in their place.
  void StoreTop() {
    ctx_.stream().CopyRuns(factors(), top_.local, TopRuns(/*to_local=*/true), Columns());
  }

 private:
  CholeskyQrRounds(Context& ctx, const DistView& leaf)
      : ctx_(ctx), leaf_(leaf), top_(TopSquare(leaf)), n_(leaf.shape().cols) {}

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
