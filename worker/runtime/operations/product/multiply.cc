#include "core/product/grid_choice.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/product/exact_product.h"
#include "worker/linalg/product/gemm.h"
#include "worker/linalg/product/gram.h"
#include "worker/linalg/product/streamed_gemm.h"
#include "worker/linalg/verify/verify.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

// C = α·A·B + β·C, as the plan says.
absl::Status General(Context& ctx, const v1::StepPlan& plan, Coefficient alpha, const Operand& a,
                     const Operand& b, Coefficient beta, const DistView& c) {
  if (plan.algorithm() == kLayeredName) {
    const LayeredGrid grid{plan.grid_rows(), plan.grid_cols(), plan.grid_layers()};
    return LayeredGemm(ctx, {c.distribution, a.shape().cols, grid, plan.panel_width()}, alpha, a, b,
                       beta, c);
  }
  Stationary stationary = Stationary::kC;
  for (const Stationary other : {Stationary::kA, Stationary::kB}) {
    if (plan.algorithm() == Name(other)) stationary = other;
  }
  if (!plan.has_window()) return Gemm(ctx, stationary, plan.panel_width(), alpha, a, b, beta, c);
  const ProductSizes window{plan.window().rows(), plan.window().cols(), plan.window_depth()};
  return StreamedGemm(ctx, window, stationary, plan.panel_width(), alpha, a, b, beta, c);
}

absl::Status Execute(const v1::Multiply& multiply, StepScope& scope) {
  Context& ctx = scope.ctx();
  const v1::StepPlan& plan = scope.plan();
  const Coefficient alpha = AlphaOf(multiply);
  const Coefficient beta = FromProto(multiply.beta());
  const Operand& a = scope.operand(multiply.a());
  const Operand& b = scope.operand(multiply.b());
  const DistView product = scope.output(0);
  ctx.arithmetic().least_size = 1;
  if (multiply.reproducible()) {
    if (beta != 0.0) RETURN_IF_ERROR(Copy(ctx, scope.operand(multiply.c()), product));
    return ExactProduct(ctx, plan.panel_width(), alpha, a, b, beta, product);
  }
  if (const std::optional<GramMethod> method = GramMethodNamed(plan.algorithm())) {
    RETURN_IF_ERROR(Gram(ctx, *method, plan.panel_width(), alpha, a, b, product));
    return beta == 0.0 ? absl::OkStatus() : Add(ctx, beta, scope.operand(multiply.c()), 1, product);
  }
  if (beta != 0.0) RETURN_IF_ERROR(Add(ctx, beta, scope.operand(multiply.c()), 0, product));
  return General(ctx, plan, alpha, a, b, beta != 0.0 ? 1 : 0, product);
}

absl::Status ExecuteAndVerify(const v1::Multiply& multiply, StepScope& scope) {
  RETURN_IF_ERROR(Execute(multiply, scope));
  return Verify(multiply, scope, verify::Product, AlphaOf(multiply), scope.operand(multiply.a()),
                scope.operand(multiply.b()), FromProto(multiply.beta()),
                multiply.has_c() ? scope.operand(multiply.c()) : Operand(),
                Operand{scope.output(0)});
}

const bool kRegistered = OperationTable<StepScope>::Add(ExecuteAndVerify);

}  // namespace
}  // namespace tilewise
