#include "worker/linalg/factor/triangular.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/transfer.h"

namespace tilewise {
namespace {

// A piece of a matrix on its way to the ranks that need it. One that is there already stays put.
struct IncomingPiece {
  absl::Status Start(Context& ctx, const ConstDistView& from, const Distribution& wanted) {
    local = from.local;
    if (from.shape().empty() || Aligned(from.distribution, wanted)) return absl::OkStatus();
    ASSIGN_OR_RETURN(copy, ctx.Allocate(from.type(), wanted));
    ASSIGN_OR_RETURN(transfer, Transfer::StartCopy(ctx, from, copy->view()));
    local = copy->local();
    return absl::OkStatus();
  }

  absl::Status StartSum(Context& ctx, const DistView& summand, const Distribution& wanted) {
    ASSIGN_OR_RETURN(copy, ctx.Allocate(summand.type(), wanted));
    ctx.stream().Fill(0, copy->local());
    ASSIGN_OR_RETURN(transfer, Transfer::StartSum(ctx, summand, copy->view()));
    local = copy->local();
    return absl::OkStatus();
  }

  absl::Status Finish() { return transfer ? transfer->Finish() : absl::OkStatus(); }

  ConstView local;
  std::optional<Scratch> copy;
  std::optional<Transfer> transfer;
};

struct Range {
  Index first = 0;
  Index count = 0;
};

// One sweep over the diagonal blocks K of A, with R the rest of the triangle's columns K:
//   solve:     X = A[K, K]⁻¹·B[K],   B[R] −= A[R, K]·X,   B[K] = X
//   multiply:  X = B[K],             B[R] += A[R, K]·X,   B[K] = A[K, K]·X
// A solve moves towards R and a product away from it. This is written for the left side; `mirror_`
// transposes every rectangle and distribution for the right.
class Sweep {
 public:
  // `inner` deals the columns of A[R, K]. If it splits them, B is the sum of the copies of `b`.
  Sweep(Context& ctx, TriangularAction action, Side side, const TriangularOperand& a,
        const Axis& inner, const DistView& b, Index width)
      : ctx_(ctx),
        solve_(action == TriangularAction::kSolve),
        side_(side),
        mirror_(side == Side::kLeft ? Op::kNone : Op::kTranspose),
        a_(a),
        b_(b),
        rows_(b.distribution.After(mirror_).rows),
        cols_(b.distribution.After(mirror_).cols),
        inner_(inner),
        width_(width),
        blocks_(CeilDiv(rows_.size, width)),
        lower_((a.uplo == Uplo::kLower) == (side == Side::kLeft)) {}

  absl::Status Run() {
    Pieces next;
    RETURN_IF_ERROR(SendA(Block(0), next));
    RETURN_IF_ERROR(SendB(Block(0), next));
    for (Index step = 0; step < blocks_; ++step) {
      RETURN_IF_ERROR(ctx_.Checkpoint(static_cast<double>(step) / static_cast<double>(blocks_)));
      Pieces pieces = std::exchange(next, {});
      for (IncomingPiece* piece : {&pieces.diagonal, &pieces.panel, &pieces.x}) {
        RETURN_IF_ERROR(piece->Finish());
      }
      const Range k = Block(step);
      const Range ahead = Block(step + 1);
      const DistView x = pieces.x.copy ? pieces.x.copy->view() : RowsOfB(k);
      RETURN_IF_ERROR(SendA(ahead, next));
      if (solve_) ApplyDiagonal(&Stream::Trsm, pieces.diagonal.local, x.local);

      // The next block's rows go first, so that they travel during the rest of the update.
      IncomingPiece factor;
      RETURN_IF_ERROR(factor.Start(ctx_, x, Dealt(inner_.Sub(k.first, k.count), cols_)));
      RETURN_IF_ERROR(factor.Finish());
      const Range rest = Rest(k);
      if (solve_) Update(rest, ahead, pieces.panel.local, factor.local);
      RETURN_IF_ERROR(SendB(ahead, next));
      Update(rest, solve_ ? Rest(ahead) : rest, pieces.panel.local, factor.local);

      if (!solve_) ApplyDiagonal(&Stream::Trmm, pieces.diagonal.local, x.local);
      if (pieces.x.copy) RETURN_IF_ERROR(Redistribute(ctx_, x, RowsOfB(k)));
      if (summed() && b_.distribution.CopyOf(b_.rank) > 0) ctx_.stream().Fill(0, RowsOfB(k).local);
    }
    return ctx_.stream().status();
  }

 private:
  struct Pieces {
    IncomingPiece diagonal;  // A[K, K], on every rank
    IncomingPiece panel;     // A[R, K], beside B's rows
    IncomingPiece x;         // B[K], beside B's columns
  };

  bool summed() const { return inner_.parts() > 1; }

  // Empty after the last step.
  Range Block(Index step) const {
    if (step == blocks_) return {};
    const Index first = (solve_ == lower_ ? step : blocks_ - 1 - step) * width_;
    return {first, std::min(width_, rows_.size - first)};
  }

  Range Rest(Range k) const {
    if (k.count == 0) return {};
    const Index end = k.first + k.count;
    return lower_ ? Range{end, rows_.size - end} : Range{0, k.first};
  }

  Rect At(Range rows, Range cols) const {
    if (side_ == Side::kRight) std::swap(rows, cols);
    return {rows.first, cols.first, rows.count, cols.count};
  }

  Distribution Dealt(const Axis& rows, const Axis& cols) const {
    return Distribution{rows, cols}.After(mirror_);
  }

  DistView RowsOfB(Range rows) const { return b_.Sub(At(rows, {0, cols_.size})); }

  absl::Status SendA(Range k, Pieces& pieces) const {
    const Axis block = inner_.Sub(k.first, k.count);
    const Range rest = Rest(k);
    RETURN_IF_ERROR(pieces.diagonal.Start(ctx_, a_.matrix.Sub(At(k, k)).matrix,
                                          {block.Replicated(), block.Replicated()}));
    return pieces.panel.Start(ctx_, a_.matrix.Sub(At(rest, k)).matrix,
                              Dealt(rows_.Sub(rest.first, rest.count), block).After(a_.matrix.op));
  }

  absl::Status SendB(Range k, Pieces& pieces) const {
    if (k.count == 0) return absl::OkStatus();
    const Distribution wanted = Dealt(rows_.Sub(k.first, k.count).Replicated(), cols_);
    return summed() ? pieces.x.StartSum(ctx_, RowsOfB(k), wanted)
                    : pieces.x.Start(ctx_, RowsOfB(k), wanted);
  }

  void ApplyDiagonal(decltype(&Stream::Trsm) kernel, ConstView diagonal, View x) const {
    const bool upper = (a_.uplo == Uplo::kUpper) == (a_.matrix.op == Op::kNone);
    (ctx_.stream().*kernel)(side_, upper ? Uplo::kUpper : Uplo::kLower, a_.matrix.op, a_.diag, 1,
                            diagonal, x);
  }

  // B[part] ∓= A[part, K]·X, where `panel` is A[rest, K].
  void Update(Range rest, Range part, ConstView panel, ConstView x) const {
    const View target = RowsOfB(part).local;
    if (target.empty()) return;
    const Axis held = rows_.Sub(rest.first, rest.count);
    const Index skipped = held.LocalBefore(part.first - rest.first, held.PartOf(b_.rank));
    const Index count = Apply(mirror_, target.shape()).rows;
    const Op op = a_.matrix.op;
    const bool left = side_ == Side::kLeft;
    panel = left == (op == Op::kNone) ? panel.Rows(skipped, count) : panel.Cols(skipped, count);
    const double sign = solve_ ? -1 : 1;
    left ? ctx_.stream().Gemm(op, Op::kNone, sign, panel, x, 1, target)
         : ctx_.stream().Gemm(Op::kNone, op, sign, x, panel, 1, target);
  }

  Context& ctx_;
  const bool solve_;
  const Side side_;
  const Op mirror_;
  const TriangularOperand a_;
  const DistView b_;
  const Axis rows_;
  const Axis cols_;
  const Axis inner_;
  const Index width_;
  const Index blocks_;
  const bool lower_;
};

absl::Status ApplyByBestStrategy(Context& ctx, TriangularAction action, Side side,
                                 const TriangularOperand& a, const DistView& b) {
  const TriangularStrategy strategy =
      ChooseTriangularStrategy(side, a.matrix.distribution(), b.distribution, ctx.pool().device);
  return ApplyTriangle(ctx, strategy, action, side, a, b);
}

}  // namespace

absl::Status ApplyTriangle(Context& ctx, const TriangularStrategy& strategy,
                           TriangularAction action, Side side, const TriangularOperand& a,
                           const DistView& b) {
  if (b.shape().empty()) return absl::OkStatus();
  const Op mirror = side == Side::kLeft ? Op::kNone : Op::kTranspose;
  const auto [rows, inner] = a.matrix.distribution().After(mirror);
  if (strategy.stationary != Stationary::kA) {
    return Sweep(ctx, action, side, a, inner.Replicated(), b, strategy.panel_width).Run();
  }

  // B moves beside A's rows. If A's columns are split, one rank of each row starts with B and the
  // others with zeros, and each adds its own products.
  const Axis cols = b.distribution.After(mirror).cols.Replicated();
  ASSIGN_OR_RETURN(const Scratch scratch,
                   ctx.Allocate(b.type(), Distribution{rows, cols}.After(mirror)));
  const DistView& moved = scratch.view();
  const bool summed = inner.parts() > 1;
  RETURN_IF_ERROR(Copy(ctx, {b}, moved));
  if (summed && moved.distribution.CopyOf(ctx.rank()) > 0) ctx.stream().Fill(0, moved.local);
  RETURN_IF_ERROR(Sweep(ctx, action, side, a, inner, moved, strategy.panel_width).Run());
  if (!summed) return Redistribute(ctx, moved, b);
  ctx.stream().Fill(0, b.local);
  ASSIGN_OR_RETURN(Transfer sum, Transfer::StartSum(ctx, moved, b));
  return sum.Finish();
}

absl::Status Trmm(Context& ctx, Side side, const TriangularOperand& a, const DistView& b) {
  return ApplyByBestStrategy(ctx, TriangularAction::kMultiply, side, a, b);
}

absl::Status Trsm(Context& ctx, Side side, const TriangularOperand& a, const DistView& b) {
  return ApplyByBestStrategy(ctx, TriangularAction::kSolve, side, a, b);
}

// No op says the adjoint of a transpose, but conj(S)⁻¹·X = conj(S⁻¹·conj(X)).
absl::Status TrsmAdjoint(Context& ctx, Side side, const TriangularOperand& a, const DistView& b) {
  const Uplo uplo = a.uplo == Uplo::kLower ? Uplo::kUpper : Uplo::kLower;
  const bool conjugate = a.matrix.op == Op::kTranspose && IsComplex(b.type());
  if (conjugate) ctx.stream().Conjugate(b.local);
  RETURN_IF_ERROR(Trsm(ctx, side, {a.matrix.Turned(), uplo, a.diag}, b));
  if (conjugate) ctx.stream().Conjugate(b.local);
  return ctx.stream().status();
}

}  // namespace tilewise
