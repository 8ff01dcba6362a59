#include "client/cpp/least_squares.h"

#include "client/cpp/internal/factors.h"

namespace tilewise {
namespace {

absl::StatusOr<LeastSquares> Submit(Caller caller, const Step& step) {
  ASSIGN_OR_RETURN(const std::vector<Matrix> outputs, internal::SubmitForOutputs(caller, step));
  LeastSquares fit{outputs[0], outputs[1], outputs[2]};
  if (outputs.size() > 3) fit.rank = outputs[3];
  if (outputs.size() > 4) fit.singular_values = outputs[4];
  return fit;
}

}  // namespace

Step LstsqStep(const std::optional<Operand>& a, const Operand& b, const LstsqOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    v1::LeastSquares& solve = *writer.step().mutable_least_squares();
    solve.set_damp(options.damp);
    if (options.rcond) solve.set_rcond(*options.rcond);
    solve.set_refine(options.refine);
    solve.set_verify(options.verify);
    solve.set_minimum_norm(options.minimum_norm);
    solve.set_singular_values(options.singular_values);
    if (a) RETURN_IF_ERROR(writer.Write(internal::VectorAsColumn(*a), solve.mutable_a()));
    RETURN_IF_ERROR(writer.Write(internal::VectorAsColumn(b), solve.mutable_b()));
    if (!options.factorization) return absl::OkStatus();
    return internal::WriteReflectors(writer, *options.factorization, solve.mutable_factorization());
  });
  step.output(0).matrix.vector = b.is_vector();
  step.output(1).matrix.vector = true;
  if (options.singular_values) step.output(4).matrix.vector = true;
  return step;
}

absl::StatusOr<LeastSquares> Lstsq(Caller caller, const Operand& a, const Operand& b,
                                   const LstsqOptions& options) {
  return Submit(caller, LstsqStep(a, b, options));
}

absl::StatusOr<LeastSquares> Lstsq(Caller caller, const HouseholderQ& factorization,
                                   const Operand& b, LstsqOptions options) {
  options.factorization = factorization.operands();
  return Submit(caller, LstsqStep(std::nullopt, b, options));
}

}  // namespace tilewise
