#include "core/product/conversion_choice.h"
#include "core/product/grid_choice.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/product/converting_gemm.h"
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

// product = β·C, for β ≠ 0.
absl::Status StartWith(Context& ctx, Coefficient beta, const Operand& c, const DistView& product) {
  if (c.type() == product.type() && IsFloating(c.type())) return Add(ctx, beta, c, 0, product);
  RETURN_IF_ERROR(Copy(ctx, c, product));
  if (beta != 1.0) ctx.stream().Scale(beta, product.local);
  return absl::OkStatus();
}

// A and B have the product's type, unless the plan converts their windows.
absl::Status Execute(const v1::Multiply& multiply, const Operand& a, const Operand& b,
                     StepScope& scope) {
  Context& ctx = scope.ctx();
  const v1::StepPlan& plan = scope.plan();
  const Coefficient alpha = AlphaOf(multiply);
  const Coefficient beta = FromProto(multiply.beta());
  const DistView product = scope.output(0);
  ctx.arithmetic().least_size = 1;
  if (multiply.reproducible() && IsFloating(product.type())) {
    if (beta != 0.0) RETURN_IF_ERROR(Copy(ctx, scope.operand(multiply.c()), product));
    return ExactProduct(ctx, plan.panel_width(), alpha, a, b, beta, product);
  }
  if (const std::optional<GramMethod> method = GramMethodNamed(plan.algorithm())) {
    RETURN_IF_ERROR(Gram(ctx, *method, plan.panel_width(), alpha, a, b, product));
    return beta == 0.0 ? absl::OkStatus() : Add(ctx, beta, scope.operand(multiply.c()), 1, product);
  }
  if (beta != 0.0) RETURN_IF_ERROR(StartWith(ctx, beta, scope.operand(multiply.c()), product));
  if (plan.algorithm() != kConvertingName) {
    return General(ctx, plan, alpha, a, b, beta != 0.0 ? 1 : 0, product);
  }
  if (beta == 0.0) ctx.stream().Memset(product.local.data, 0, product.local.bytes());
  return ConvertingGemm(ctx, alpha, a, b, product);
}

absl::Status ExecuteAndVerify(const v1::Multiply& multiply, StepScope& scope) {
  if (scope.plan().algorithm() == kConvertingName) {
    return Execute(multiply, scope.operand(multiply.a()), scope.operand(multiply.b()), scope);
  }
  const auto converted = [&](const v1::Operand& operand) {
    return Converted::To(scope.ctx(), scope.output(0).type(), scope.operand(operand));
  };
  ASSIGN_OR_RETURN(const Converted a, converted(multiply.a()));
  ASSIGN_OR_RETURN(const Converted b, converted(multiply.b()));
  RETURN_IF_ERROR(Execute(multiply, a.operand, b.operand, scope));
  Converted c;
  if (multiply.verify() && multiply.has_c()) {
    ASSIGN_OR_RETURN(c, converted(multiply.c()));
  }
  return Verify(multiply, scope, verify::Product, AlphaOf(multiply), a.operand, b.operand,
                FromProto(multiply.beta()), c.operand, Operand{scope.output(0)});
}

const bool kRegistered = OperationTable<StepScope>::Add(ExecuteAndVerify);

}  // namespace
}  // namespace tilewise
