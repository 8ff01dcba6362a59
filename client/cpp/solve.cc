#include "client/cpp/solve.h"

#include "client/cpp/internal/factors.h"

namespace tilewise {

using internal::PartOf;

Step CholeskyStep(const Operand& a, const CholeskyOptions& options) {
  return Step([=](internal::StepWriter& writer) {
    v1::Cholesky& cholesky = *writer.step().mutable_cholesky();
    cholesky.set_triangle(PartOf(options.triangle));
    cholesky.set_verify(options.verify);
    return writer.Write(a, cholesky.mutable_a());
  });
}

absl::StatusOr<Matrix> Cholesky(Caller caller, const Operand& a, const CholeskyOptions& options) {
  return internal::SubmitForOutput(caller, CholeskyStep(a, options));
}

Step SolveStep(const Operand& a, const Operand& b, const SolveOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    v1::Solve& solve = *writer.step().mutable_solve();
    solve.set_positive_definite(options.positive_definite);
    solve.set_triangle(PartOf(options.triangle));
    solve.set_verify(options.verify);
    if (options.rcond) solve.set_rcond(*options.rcond);
    RETURN_IF_ERROR(writer.Write(a, solve.mutable_a()));
    return writer.Write(internal::VectorAsColumn(b), solve.mutable_b());
  });
  step.output().matrix.vector = b.is_vector();
  return step;
}

absl::StatusOr<Matrix> Solve(Caller caller, const Operand& a, const Operand& b,
                             const SolveOptions& options) {
  return internal::SubmitForOutput(caller, SolveStep(a, b, options));
}

}  // namespace tilewise
