#include "worker/linalg/cyclic/cyclic_blas.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "core/cyclic/ring_placement.h"
#include "core/status_macros.h"
#include "worker/device/cyclic.h"
#include "worker/linalg/cyclic/placement.h"

namespace tilewise {
namespace {

// Up to so many multiply-adds, one kernel beats several calls of level-3 BLAS.
constexpr double kMaxKernelWork = 64 * 64 * 64;
constexpr Index kMaxDiagonalBlock = 16;

// The matrix routines for many columns, by level-3 BLAS on runs of consecutive slots.
class ByRuns {
 public:
  ByRuns(Stream& stream, const CyclicCall& call)
      : stream_(stream), call_(call), op_(call.adjoint ? Op::kAdjoint : Op::kNone) {}

  void Gemv() {
    StartFrom(/*x_factor=*/0);
    for (const Ring& rows : call_.ring.Runs()) {
      for (const Ring& cols : call_.ring.Runs()) Couple(call_.alpha, op_, rows, cols, call_.x);
    }
  }

  void Hemv() {
    StartFrom(/*x_factor=*/0);
    AddHermitian(call_.ring);
  }

  void Trsv() {
    // With no columns, the kernel only looks for a zero pivot.
    CyclicCall search = call_;
    search.x = search.y = search.result = call_.result.Cols(0, 0);
    stream_.cyclic().Apply(search);
    StartFrom(/*x_factor=*/1);
    auto [first, second] = call_.ring.Runs();
    if (!call_.adjoint) std::swap(first, second);
    SolveRun(first);
    Couple(-1, op_, second, first, call_.result);
    SolveRun(second);
  }

 private:
  static auto RowsOf(auto view, const Ring& run) { return view.Rows(run.Slot(0), run.size()); }
  ConstView Block(const Ring& rows, const Ring& cols) const {
    return RowsOf(call_.a, rows).Cols(cols.Slot(0), cols.size());
  }

  // result = x_factor·x + β·y in the window, and y outside.
  void StartFrom(double x_factor) {
    stream_.cyclic().Apply({.ring = call_.ring,
                            .alpha = x_factor,
                            .x = call_.x,
                            .beta = call_.beta,
                            .y = call_.y,
                            .result = call_.result});
  }

  // result[rows] += α·op(A)[rows, cols]·from[cols]
  void Couple(Coefficient alpha, Op op, const Ring& rows, const Ring& cols, ConstView from) {
    if (rows.size() == 0 || cols.size() == 0) return;
    stream_.Gemm(op, Op::kNone, alpha, op == Op::kNone ? Block(rows, cols) : Block(cols, rows),
                 RowsOf(from, cols), 1, RowsOf(call_.result, rows));
  }

  void SolveRun(const Ring& run) {
    stream_.Trsm(Side::kLeft, Uplo::kUpper, op_, Diag::kNonUnit, 1, Block(run, run),
                 RowsOf(call_.result, run));
  }

  // [H₁ B; Bᴴ H₂], cut at the wrap and then in halves.
  void AddHermitian(const Ring& part) {
    if (part.size() <= kMaxDiagonalBlock) {
      CyclicCall diagonal = call_;
      diagonal.ring = part;
      diagonal.beta = 1;
      diagonal.y = call_.result;
      return stream_.cyclic().Apply(diagonal);
    }
    const auto [older, newer] =
        part.Runs()[1].size() > 0 ? part.Runs() : part.Split(part.size() / 2);
    AddHermitian(older);
    AddHermitian(newer);
    Couple(call_.alpha, Op::kNone, older, newer, call_.x);
    Couple(call_.alpha, Op::kAdjoint, newer, older, call_.x);
  }

  Stream& stream_;
  const CyclicCall& call_;
  const Op op_;
};

void ApplyLocally(Stream& stream, const CyclicCall& call) {
  const auto count = static_cast<double>(call.ring.size());
  if (!TakesMatrix(call.routine) || call.result.cols <= 1 ||
      count * count * static_cast<double>(call.result.cols) <= kMaxKernelWork) {
    return stream.cyclic().Apply(call);
  }
  ByRuns runs(stream, call);
  if (call.routine == CyclicRoutine::kTrsv) return runs.Trsv();
  return call.routine == CyclicRoutine::kGemv ? runs.Gemv() : runs.Hemv();
}

// Collective. The kernel leaves its verdict in pinned memory, so nothing is copied back.
absl::Status ApplyAndCheckPivots(Context& ctx, CyclicCall call) {
  ASSIGN_OR_RETURN(const Buffer verdict, ctx.device().AllocatePinned(sizeof(Index)));
  call.zero_pivot = reinterpret_cast<Index*>(verdict.data());
  *call.zero_pivot = -1;
  ApplyLocally(ctx.stream(), call);
  RETURN_IF_ERROR(ctx.timer().During(Phase::kTransfer, [&] { return ctx.stream().Synchronize(); }));
  const Index position = *call.zero_pivot;
  if (position < 0) return ctx.Agree(absl::OkStatus());
  return ctx.Agree(absl::InvalidArgumentError(
      absl::StrCat("the pivot at logical index ", call.ring.oldest + position, " (slot ",
                   call.ring.Slot(position),
                   ") is zero, so the system is singular; leave it out of the window")));
}

absl::StatusOr<PlacedOperand> Place(Context& ctx, const std::optional<Operand>& operand,
                                    const Distribution& wanted) {
  if (!operand) return PlacedOperand{};
  return PlaceOperand(ctx, *operand, wanted,
                      ReadableInRing(operand->type(), operand->op, operand->shape()));
}

}  // namespace

absl::Status CyclicBlas(Context& ctx, const CyclicProblem& problem, const DistView& result) {
  const Distribution where = WholeColumns(ctx.pool(), result.distribution);
  const Shape a_shape = problem.a ? problem.a->shape() : Shape{};
  ASSIGN_OR_RETURN(const PlacedOperand a,
                   Place(ctx, problem.a, ctx.pool().Distribute(a_shape, Layout::kReplicated)));
  ASSIGN_OR_RETURN(const PlacedOperand x, Place(ctx, problem.x, where));
  ASSIGN_OR_RETURN(const PlacedOperand y, Place(ctx, problem.y, where));
  return ComputeInto(ctx, result, where, [&](View local) {
    const CyclicCall call{problem.routine, problem.ring, problem.adjoint, problem.alpha, a.local,
                          x.local,         problem.beta, y.local,         local};
    if (Divides(call.routine)) return ApplyAndCheckPivots(ctx, call);
    ApplyLocally(ctx.stream(), call);
    return ctx.stream().status();
  });
}

}  // namespace tilewise
