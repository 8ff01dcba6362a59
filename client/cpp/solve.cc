#include "client/cpp/solve.h"

#include "client/cpp/internal/factors.h"

namespace tilewise {

using internal::PartOf;

namespace {

void WriteOptions(const auto& options, auto& message) {
  message.set_verify(options.verify);
  if (options.rcond) message.set_rcond(*options.rcond);
}

}  // namespace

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
    WriteOptions(options, solve);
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

Step LuStep(const Operand& a, const LuOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    v1::Lu& lu = *writer.step().mutable_lu();
    lu.set_verify(options.verify);
    return writer.Write(a, lu.mutable_a());
  });
  step.output(1).matrix.vector = true;
  return step;
}

absl::StatusOr<LuFactors> Lu(Caller caller, const Matrix& a, const LuOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<Matrix> parts,
                   internal::SubmitForOutputs(caller, LuStep(a, options)));
  return LuFactors{parts[0], parts[1], internal::Access::ViewOf(a)};
}

Step LuSolveStep(const LuOperands& lu, const Operand& b, const InverseOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    v1::LuSolve& solve = *writer.step().mutable_lu_solve();
    WriteOptions(options, solve);
    v1::LuFactors& parts = *solve.mutable_lu();
    RETURN_IF_ERROR(writer.Write(lu.factors, parts.mutable_factors()));
    RETURN_IF_ERROR(
        writer.Write(internal::VectorAsColumn(lu.permutation), parts.mutable_permutation()));
    RETURN_IF_ERROR(writer.Write(lu.a, parts.mutable_a()));
    return writer.Write(internal::VectorAsColumn(b), solve.mutable_b());
  });
  step.output().matrix.vector = b.is_vector();
  return step;
}

absl::StatusOr<Matrix> LuSolve(Caller caller, const LuOperands& lu, const Operand& b,
                               const InverseOptions& options) {
  return internal::SubmitForOutput(caller, LuSolveStep(lu, b, options));
}

Step CholeskySolveStep(const Operand& l, const Operand& b, const InverseOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    v1::CholeskySolve& solve = *writer.step().mutable_cholesky_solve();
    WriteOptions(options, solve);
    RETURN_IF_ERROR(writer.Write(l, solve.mutable_factor()));
    return writer.Write(internal::VectorAsColumn(b), solve.mutable_b());
  });
  step.output().matrix.vector = b.is_vector();
  return step;
}

absl::StatusOr<Matrix> CholeskySolve(Caller caller, const Operand& l, const Operand& b,
                                     const InverseOptions& options) {
  return internal::SubmitForOutput(caller, CholeskySolveStep(l, b, options));
}

Step InverseStep(const Operand& a, const InverseOptions& options) {
  return Step([=](internal::StepWriter& writer) {
    v1::Inverse& inverse = *writer.step().mutable_inverse();
    WriteOptions(options, inverse);
    return writer.Write(a, inverse.mutable_a());
  });
}

absl::StatusOr<Matrix> Inverse(Caller caller, const Operand& a, const InverseOptions& options) {
  return internal::SubmitForOutput(caller, InverseStep(a, options));
}

Step DeterminantStep(const Operand& a, const LuOptions& options) {
  return Step([=](internal::StepWriter& writer) {
    v1::Determinant& determinant = *writer.step().mutable_determinant();
    determinant.set_verify(options.verify);
    return writer.Write(a, determinant.mutable_a());
  });
}

absl::StatusOr<DeterminantParts> Determinant(Caller caller, const Operand& a,
                                             const LuOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<Matrix> parts,
                   internal::SubmitForOutputs(caller, DeterminantStep(a, options)));
  return DeterminantParts{parts[0], parts[1], parts[2]};
}

}  // namespace tilewise
