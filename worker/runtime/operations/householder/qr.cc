#include <algorithm>

#include "core/householder/blocking.h"
#include "core/product/emulation.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/householder/qr.h"
#include "worker/linalg/product/large_product.h"
#include "worker/linalg/verify/given_factors.h"
#include "worker/linalg/verify/verify.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/operations/householder/reflectors.h"

namespace tilewise {
namespace {

absl::StatusOr<Scratch> AllocateWhole(Context& ctx, ScalarType type, Shape shape) {
  return ctx.Allocate(type, ctx.pool().Distribute(shape, Layout::kReplicated));
}

// All of an operand on every rank, copied into `storage` if need be.
absl::StatusOr<ConstView> Replicate(Context& ctx, const Operand& operand, Scratch& storage) {
  if (operand.op == Op::kNone && operand.distribution().copies() == ctx.pool().grid.ranks()) {
    return operand.matrix.local;
  }
  ASSIGN_OR_RETURN(storage, AllocateWhole(ctx, operand.type(), operand.shape()));
  RETURN_IF_ERROR(Copy(ctx, operand, storage.view()));
  return ConstView(storage.local());
}

absl::Status ExecuteQr(const v1::Qr& qr, StepScope& scope) {
  Context& ctx = scope.ctx();
  const Operand& a = scope.operand(qr.a());
  const Index k = std::min(a.shape().rows, a.shape().cols);
  Scratch discarded;
  if (qr.r_only()) {
    const Layout layout = ctx.pool().ChooseLayout(a.shape());
    ASSIGN_OR_RETURN(discarded, ctx.Allocate(a.type(), ctx.pool().Distribute(a.shape(), layout)));
  }
  const DistView factored = qr.r_only() ? discarded.view() : scope.output(1);
  ASSIGN_OR_RETURN(const Scratch tau, AllocateWhole(ctx, a.type(), {k, 1}));
  ASSIGN_OR_RETURN(const Scratch factors,
                   AllocateWhole(ctx, a.type(), BlockFactorsShape(ctx.pool(), k)));
  RETURN_IF_ERROR(Copy(ctx, a, factored));
  // The factors of a rank-deficient matrix depend on every bit, and a replay must find them again.
  TreatProductsAlike(ctx, a.type(),
                     TypicalUpdate(factored.distribution, ctx.pool().device.panel_width()));
  ASSIGN_OR_RETURN(const QrMethod method, Qr(ctx, factored, tau.local(), factors.local()));
  scope.set_algorithm(Name(method));
  RETURN_IF_ERROR(ExtractR(ctx, {factored}, scope.output(0)));
  RETURN_IF_ERROR(Verify(qr, scope, verify::QrFactors, a, Reflectors{{factored}, factors.local()},
                         Operand{tau.view()}, Operand{scope.output(0)}));
  if (qr.r_only()) return absl::OkStatus();
  RETURN_IF_ERROR(Copy(ctx, {tau.view()}, scope.output(2)));
  return Copy(ctx, {factors.view()}, scope.output(3));
}

absl::Status ExecuteBlockFactors(const v1::BlockFactors& build, StepScope& scope) {
  ASSIGN_OR_RETURN(const LoadedReflectors loaded, LoadReflectors(build.q(), scope));
  return Copy(scope.ctx(), {loaded.storage.view()}, scope.output(0));
}

absl::Status ExecuteApplyQ(const v1::ApplyQ& apply, StepScope& scope) {
  ASSIGN_OR_RETURN(const LoadedReflectors loaded, LoadReflectors(apply.q(), scope));
  const Side side = apply.side() == v1::SIDE_RIGHT ? Side::kRight : Side::kLeft;
  const Op op = apply.adjoint() ? Op::kAdjoint : Op::kNone;
  const Operand& c = scope.operand(apply.c());
  if (!scope.plan().has_window())
    return ApplyQ(scope.ctx(), loaded.q, side, op, c, scope.output(0));
  const v1::Rect& window = scope.plan().window();
  return StreamedApplyQ(scope.ctx(), loaded.q, side, op, c, scope.output(0),
                        {window.rows(), window.cols()});
}

absl::Status ExecuteFormQ(const v1::FormQ& form, StepScope& scope) {
  ASSIGN_OR_RETURN(const LoadedReflectors loaded, LoadReflectors(form.q(), scope));
  return FormQ(scope.ctx(), loaded.q, scope.output(0));
}

const bool kRegistered = OperationTable<StepScope>::Add(ExecuteQr) &&
                         OperationTable<StepScope>::Add(ExecuteBlockFactors) &&
                         OperationTable<StepScope>::Add(ExecuteApplyQ) &&
                         OperationTable<StepScope>::Add(ExecuteFormQ);

}  // namespace

absl::StatusOr<LoadedReflectors> LoadReflectors(const v1::Reflectors& message, StepScope& scope) {
  Context& ctx = scope.ctx();
  LoadedReflectors loaded{{scope.operand(message.vectors())}};
  Scratch tau_storage;
  ASSIGN_OR_RETURN(const ConstView tau, Replicate(ctx, scope.operand(message.tau()), tau_storage));
  if (message.has_block_factors()) {
    ASSIGN_OR_RETURN(loaded.q.block_factors,
                     Replicate(ctx, scope.operand(message.block_factors()), loaded.storage));
    RETURN_IF_ERROR(verify::RequireMatchingBlockFactors(ctx, loaded.q, tau));
    return loaded;
  }
  ASSIGN_OR_RETURN(loaded.storage,
                   AllocateWhole(ctx, tau.type, BlockFactorsShape(ctx.pool(), tau.rows)));
  ASSIGN_OR_RETURN(const Scratch squares, ctx.Allocate(tau.type, Shape{1, tau.rows}));
  RETURN_IF_ERROR(
      BuildBlockFactors(ctx, loaded.q.vectors, tau, loaded.storage.local(), squares.local()));
  RETURN_IF_ERROR(
      verify::RequireMatchingTau(ctx, tau, squares.local(), loaded.q.vectors.shape().rows));
  loaded.q.block_factors = loaded.storage.local();
  return loaded;
}

}  // namespace tilewise
