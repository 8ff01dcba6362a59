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

absl::StatusOr<SvdFactors> Svd(Caller caller, const Operand& a) {
  return Submit(caller, SvdStep(a));
}

absl::StatusOr<Matrix> SingularValues(Caller caller, const Operand& a) {
  return internal::SubmitForOutput(caller, SvdStep(a, /*values_only=*/true));
}

absl::StatusOr<SvdFactors> TruncatedSvd(Caller caller, const Operand& a, Index rank,
                                        const TruncatedSvdOptions& options) {
  return Submit(caller, TruncatedSvdStep(a, rank, options));
}

Step SvdStep(const Operand& a, bool values_only) {
  Step step([=](internal::StepWriter& writer) {
    v1::Svd& svd = *writer.step().mutable_svd();
    svd.set_values_only(values_only);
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
    svd.set_seed(options.seed);
    return writer.Write(internal::VectorAsColumn(a), svd.mutable_a());
  });
  step.output(kValues).matrix.vector = true;
  return step;
}

}  // namespace tilewise
