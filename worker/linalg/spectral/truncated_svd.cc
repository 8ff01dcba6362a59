#include "worker/linalg/spectral/truncated_svd.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/errors/cause.h"
#include "core/spectral/layouts.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/random.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/householder/basis.h"
#include "worker/linalg/householder/range.h"
#include "worker/linalg/product/gemm.h"

namespace tilewise {
namespace {

// A matrix of random entries takes about ten.
constexpr int kMaxCycles = 500;
// What a cycle's rounding adds to a residual, in ε·s₁.
constexpr double kRoundingPerCycle = 32;

// The vectors on one side of A.
struct Space {
  static absl::StatusOr<Space> Allocate(Context& ctx, ScalarType type, const Sketch& sketch,
                                        Index rows) {
    const Distribution layout = FactoredLayout(ctx.pool(), {rows, sketch.blocks() * sketch.width});
    const auto first = [&](Index blocks) {
      return ctx.Allocate(type, layout.Sub({0, 0, rows, blocks * sketch.width}));
    };
    ASSIGN_OR_RETURN(Basis basis, Basis::Allocate(ctx, type, layout));
    ASSIGN_OR_RETURN(Scratch block, first(1));
    ASSIGN_OR_RETURN(Scratch kept, first(sketch.power_iterations ? 0 : sketch.kept_blocks()));
    return Space{std::move(basis), std::move(block), std::move(kept)};
  }

  // Where the singular vectors go. Without restarts, the block is free for them.
  const DistView& vectors() const { return (kept.view().shape().empty() ? block : kept).view(); }

  Basis basis;
  Scratch block;  // goes into a product with A, or comes out of one
  Scratch kept;
};

// Keeps Aᴴ·Y = Z·R, for the bases Y on the left and Z on the right. So A ≈ Y·Yᴴ·A = Y·Rᴴ·Zᴴ. All of
// it is for scale·A, whose products with columns of modest length are well within range.
class Bidiagonalization {
 public:
  Bidiagonalization(Context& ctx, const SvdSolver& solver, const Operand& a, const Sketch& sketch,
                    double scale, Space left, Space right)
      : ctx_(ctx),
        solver_(solver),
        a_(a),
        sketch_(sketch),
        scale_(scale),
        left_(std::move(left)),
        right_(std::move(right)) {
    FillRandom(ctx, sketch.seed, RandomDistribution::kNormal, right_.block.view());
  }

  absl::Status RunPowerIterations(int count) {
    for (int turn = 0; turn <= count; ++turn) {
      const double progress = turn / (count + 1.0);
      RETURN_IF_ERROR(ctx_.Stage("sketch", progress, progress, [&]() -> absl::Status {
        if (turn > 0) RETURN_IF_ERROR(right_.basis.Latest(right_.block.view()));
        RETURN_IF_ERROR(Multiply(/*adjoint=*/false));
        Clear();
        return Grow();
      }));
    }
    return ctx_.Stage("", 1, 1, [&] { return FindTriplets(); });
  }

  absl::Status RunUntilConverged(Index rank) {
    double worst = 0;
    for (int cycle = 0; cycle < kMaxCycles; ++cycle) {
      const double progress = cycle / (cycle + 3.0);
      RETURN_IF_ERROR(ctx_.Stage("sketch", progress, progress, [&]() -> absl::Status {
        RETURN_IF_ERROR(cycle == 0 ? Multiply(/*adjoint=*/false) : Restart());
        RETURN_IF_ERROR(Grow());
        RETURN_IF_ERROR(FindTriplets());
        ASSIGN_OR_RETURN(const std::vector<double> residuals, Residuals());
        const double rounding = kRoundingPerCycle * (cycle + 1) * Epsilon(a_.type()) * s_.front();
        worst = 0;
        for (Index i = 0; i < rank; ++i) {
          const double share = residuals[i] <= rounding ? 0 : residuals[i] / s_[i];
          if (!(share <= worst)) worst = std::isnan(share) ? INFINITY : share;
        }
        return absl::OkStatus();
      }));
      if (worst <= sketch_.tolerance) return absl::OkStatus();
    }
    return ctx_.Agree(LinearAlgebraError(absl::StrFormat(
        "the truncated SVD did not converge: after %d restarts a residual is %.2g of its singular "
        "value; raise oversampling, or tolerance from %g",
        kMaxCycles, worst, sketch_.tolerance)));
  }

  absl::Status Store(const Triplets& triplets) {
    for (double& value : s_) value /= scale_;
    RETURN_IF_ERROR(RequireRepresentable(ctx_, s_.front(), a_.type()));
    RETURN_IF_ERROR(UploadColumn(ctx_, s_, triplets.s));
    RETURN_IF_ERROR(PlaceOnTop(ctx_, {left_.vectors()}, triplets.u));
    return PlaceOnTop(ctx_, {right_.vectors(), Op::kAdjoint}, triplets.vh);
  }

 private:
  // One side's block = op(A)·(the other's), which is spoilt.
  absl::Status Multiply(bool adjoint) {
    const DistView& from = (adjoint ? left_ : right_).block.view();
    const DistView& to = (adjoint ? right_ : left_).block.view();
    const bool conjugate = adjoint && a_.op == Op::kTranspose;
    ctx_.stream().Scale(scale_, from.local);
    if (conjugate) ctx_.stream().Conjugate(from.local);
    RETURN_IF_ERROR(Gemm(ctx_, 1, adjoint ? a_.Turned() : a_, {from}, 0, to));
    if (conjugate) ctx_.stream().Conjugate(to.local);
    return absl::OkStatus();
  }

  void Clear() {
    left_.basis.Clear();
    right_.basis.Clear();
  }

  // Fills both bases, starting with the left block.
  absl::Status Grow() {
    while (true) {
      RETURN_IF_ERROR(left_.basis.Append(left_.block.view()));
      RETURN_IF_ERROR(left_.basis.Latest(left_.block.view()));
      RETURN_IF_ERROR(Multiply(/*adjoint=*/true));
      RETURN_IF_ERROR(right_.basis.Append(right_.block.view()));
      if (right_.basis.full()) return absl::OkStatus();
      RETURN_IF_ERROR(right_.basis.Latest(right_.block.view()));
      RETURN_IF_ERROR(Multiply(/*adjoint=*/false));
    }
  }

  // R = W·diag(s)·Xᴴ gives U = Y·X and V = Z·W.
  absl::Status FindTriplets() {
    {
      ASSIGN_OR_RETURN(TriangleSvd found,
                       DecomposeTriangle(ctx_, solver_, {right_.basis.factored()},
                                         /*vectors=*/true));
      s_ = std::move(found.s);
      RETURN_IF_ERROR(PlaceOnTop(ctx_, {found.v.view()}, left_.vectors()));
      RETURN_IF_ERROR(PlaceOnTop(ctx_, {found.u.view()}, right_.vectors()));
    }
    RETURN_IF_ERROR(left_.basis.Expand(left_.vectors()));
    return right_.basis.Expand(right_.vectors());
  }

  // Aᴴ·u = s·v holds already. Leaves A·V − U·diag(s) in the left block, and returns its norms.
  absl::StatusOr<std::vector<double>> Residuals() {
    const Index width = sketch_.width;
    Clear();
    RETURN_IF_ERROR(PlaceOnTop(ctx_, {right_.vectors()}, right_.block.view()));
    RETURN_IF_ERROR(Multiply(/*adjoint=*/false));
    const DistView scaled = left_.basis.Room(width);
    RETURN_IF_ERROR(PlaceOnTop(ctx_, {left_.vectors()}, scaled));
    RETURN_IF_ERROR(MultiplyByValues(std::vector<double>(width, 1), scaled));
    ctx_.stream().Axpby(-1, Op::kNone, scaled.local, 1, left_.block.local());
    return ColumnNorms(ctx_, left_.block.view());
  }

  // The bases begin again with U and V. QR may change a sign in U, and V must follow.
  absl::Status Restart() {
    RETURN_IF_ERROR(BeginWithVectors(left_));
    ASSIGN_OR_RETURN(std::vector<double> signs, left_.basis.Signs());
    RETURN_IF_ERROR(MultiplyByValues(std::move(signs), right_.vectors()));
    return BeginWithVectors(right_);
  }

  absl::Status BeginWithVectors(Space& space) const {
    const Index cols = space.vectors().shape().cols;
    RETURN_IF_ERROR(Copy(ctx_, {space.vectors()}, space.basis.Room(cols)));
    while (space.basis.size() < cols) RETURN_IF_ERROR(space.basis.Extend(sketch_.width));
    return absl::OkStatus();
  }

  // a[:, j] *= signs[j]·s[j]
  absl::Status MultiplyByValues(std::vector<double> signs, const DistView& a) const {
    for (size_t j = 0; j < signs.size(); ++j) signs[j] /= s_[j];
    return DivideColumns(ctx_, signs, a);
  }

  Context& ctx_;
  const SvdSolver solver_;
  const Operand a_;
  const Sketch sketch_;
  const double scale_;
  Space left_;
  Space right_;
  std::vector<double> s_;
};

}  // namespace

absl::Status TruncatedSvd(Context& ctx, const SvdSolver& solver, const Operand& a,
                          const Sketch& sketch, const Triplets& triplets) {
  if (sketch.Covers(a.shape())) return Svd(ctx, solver, a, triplets);
  const absl::StatusOr<double> scale = ScaleTowardsOne(ctx, a.matrix, /*reach=*/0.5);
  if (!scale.ok()) return ExplainForSvd(ctx, a, scale.status());
  ASSIGN_OR_RETURN(Space left, Space::Allocate(ctx, a.type(), sketch, a.shape().rows));
  ASSIGN_OR_RETURN(Space right, Space::Allocate(ctx, a.type(), sketch, a.shape().cols));
  Bidiagonalization work(ctx, solver, a, sketch, *scale, std::move(left), std::move(right));
  RETURN_IF_ERROR(sketch.power_iterations ? work.RunPowerIterations(*sketch.power_iterations)
                                          : work.RunUntilConverged(triplets.s.shape().rows));
  return work.Store(triplets);
}

}  // namespace tilewise
