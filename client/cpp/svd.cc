#include "client/cpp/svd.h"

#include <vector>

#include "client/cpp/internal/step_writer.h"

namespace tilewise {
namespace {

enum SvdOutput { kValues, kLeftVectors, kRightVectors };

absl::StatusOr<SvdFactors> Submit(Caller caller, const Step& step) {
  ASSIGN_OR_RETURN(const std::vector<Matrix> parts, internal::SubmitForOutputs(caller, step));
  return SvdFactors{parts[kLeftVectors], parts[kValues], parts[kRightVectors]};
}

}  // namespace

absl::StatusOr<SvdFactors> Svd(Caller caller, const Operand& a, const SvdOptions& options) {
  return Submit(caller, SvdStep(a, /*values_only=*/false, options));
}

absl::StatusOr<Matrix> SingularValues(Caller caller, const Operand& a, const SvdOptions& options) {
  return internal::SubmitForOutput(caller, SvdStep(a, /*values_only=*/true, options));
}

absl::StatusOr<SvdFactors> TruncatedSvd(Caller caller, const Operand& a, Index rank,
                                        const TruncatedSvdOptions& options) {
  return Submit(caller, TruncatedSvdStep(a, rank, options));
}

Step SvdStep(const Operand& a, bool values_only, const SvdOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    v1::Svd& svd = *writer.step().mutable_svd();
    svd.set_values_only(values_only);
    svd.set_full_matrices(options.full_matrices);
    svd.set_verify(options.verify);
    svd.set_method(static_cast<v1::SvdMethod>(options.method));  // numbered alike
    return writer.Write(internal::VectorAsColumn(a), svd.mutable_a());
  });
  step.output(kValues).matrix.vector = true;
  return step;
}

Step TruncatedSvdStep(const Operand& a, Index rank, const TruncatedSvdOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    v1::TruncatedSvd& svd = *writer.step().mutable_truncated_svd();
    svd.set_rank(rank);
    if (options.oversampling) svd.set_oversampling(*options.oversampling);
    if (options.power_iterations) svd.set_power_iterations(*options.power_iterations);
    if (options.tolerance) svd.set_tolerance(*options.tolerance);
    svd.set_seed(options.seed);
    return writer.Write(internal::VectorAsColumn(a), svd.mutable_a());
  });
  step.output(kValues).matrix.vector = true;
  return step;
}

}  // namespace tilewise
