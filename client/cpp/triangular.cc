#include "client/cpp/triangular.h"

#include "client/cpp/internal/factors.h"

namespace tilewise {
namespace {

// `arm` picks the operation, and sets what only it has.
Step SweepStep(const Operand& a, const Operand& b, const TriangularOptions& options, auto arm) {
  Step step([=](internal::StepWriter& writer) {
    auto& sweep = arm(writer.step());
    *sweep.mutable_alpha() = internal::ToProto(options.alpha);
    if constexpr (requires { sweep.verify(); }) {
      sweep.set_verify(options.verify);
    } else if (options.verify) {
      return absl::InvalidArgumentError(
          "a triangular product cannot be verified; leave verify out");
    }
    if (options.uplo) sweep.mutable_a()->set_lower(options.uplo == Uplo::kLower);
    sweep.mutable_a()->set_unit_diagonal(options.diag == Diag::kUnit);
    RETURN_IF_ERROR(writer.Write(a, sweep.mutable_a()->mutable_matrix()));
    return internal::WriteFacing(writer, options.side, b, sweep, sweep.mutable_b());
  });
  step.output().matrix.vector = b.is_vector();
  return step;
}

}  // namespace

Step MultiplyTriangularStep(const Operand& a, const Operand& b, const TriangularOptions& options) {
  return SweepStep(a, b, options,
                   [](v1::Step& step) -> auto& { return *step.mutable_triangular_multiply(); });
}

absl::StatusOr<Matrix> MultiplyTriangular(Caller caller, const Operand& a, const Operand& b,
                                          const TriangularOptions& options) {
  return internal::SubmitForOutput(caller, MultiplyTriangularStep(a, b, options));
}

Step SolveTriangularStep(const Operand& a, const Operand& b, const TriangularOptions& options,
                         std::optional<double> rcond) {
  return SweepStep(a, b, options, [rcond](v1::Step& step) -> auto& {
    if (rcond) step.mutable_triangular_solve()->set_rcond(*rcond);
    return *step.mutable_triangular_solve();
  });
}

absl::StatusOr<Matrix> SolveTriangular(Caller caller, const Operand& a, const Operand& b,
                                       const TriangularOptions& options,
                                       std::optional<double> rcond) {
  return internal::SubmitForOutput(caller, SolveTriangularStep(a, b, options, rcond));
}

}  // namespace tilewise
