#include "client/cpp/qr.h"

#include "client/cpp/internal/factors.h"

namespace tilewise {
namespace {

enum QrOutput { kR, kVectors, kTau, kBlockFactors };

}  // namespace

absl::StatusOr<Matrix> HouseholderQ::Q(bool full, std::source_location origin) const {
  return internal::SubmitForOutput({session_, origin}, FormQStep(operands(), full));
}

absl::StatusOr<Matrix> HouseholderQ::Apply(const Operand& c, const ApplyQOptions& options,
                                           std::source_location origin) const {
  return internal::SubmitForOutput({session_, origin}, ApplyQStep(operands(), c, options));
}

absl::StatusOr<QrFactors> Qr(Caller caller, const Operand& a, const QrOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<Matrix> parts,
                   internal::SubmitForOutputs(caller, QrStep(a, /*r_only=*/false, options)));
  return QrFactors({caller.session, parts[kVectors], parts[kTau], parts[kBlockFactors]}, parts[kR]);
}

absl::StatusOr<Matrix> QrROnly(Caller caller, const Operand& a, const QrOptions& options) {
  return internal::SubmitForOutput(caller, QrStep(a, /*r_only=*/true, options));
}

absl::StatusOr<HouseholderQ> Householder(Caller caller, const Matrix& reflectors,
                                         const Matrix& tau) {
  ASSIGN_OR_RETURN(Matrix block_factors,
                   internal::SubmitForOutput(caller, BlockFactorsStep(reflectors, tau)));
  return HouseholderQ(caller.session, internal::Access::ViewOf(reflectors),
                      internal::Access::ViewOf(tau), std::move(block_factors));
}

Step QrStep(const Operand& a, bool r_only, const QrOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    v1::Qr& qr = *writer.step().mutable_qr();
    qr.set_r_only(r_only);
    qr.set_verify(options.verify);
    return writer.Write(internal::VectorAsColumn(a), qr.mutable_a());
  });
  if (!r_only) step.output(kTau).matrix.vector = true;
  return step;
}

ReflectorOperands QrStepReflectors(int step) {
  return {StepOutput{step, kVectors}, StepOutput{step, kTau}, StepOutput{step, kBlockFactors}};
}

Step BlockFactorsStep(const Operand& reflectors, const Operand& tau) {
  return Step([=](internal::StepWriter& writer) {
    return internal::WriteReflectors(writer, {reflectors, tau},
                                     writer.step().mutable_block_factors()->mutable_q());
  });
}

Step ApplyQStep(const ReflectorOperands& q, const Operand& c, const ApplyQOptions& options) {
  Step step([=](internal::StepWriter& writer) {
    v1::ApplyQ& apply = *writer.step().mutable_apply_q();
    apply.set_adjoint(options.adjoint);
    RETURN_IF_ERROR(internal::WriteReflectors(writer, q, apply.mutable_q()));
    return internal::WriteFacing(writer, options.side, c, apply, apply.mutable_c());
  });
  step.output().matrix.vector = c.is_vector();
  return step;
}

Step FormQStep(const ReflectorOperands& q, bool full) {
  return Step([=](internal::StepWriter& writer) {
    v1::FormQ& form = *writer.step().mutable_form_q();
    form.set_full(full);
    return internal::WriteReflectors(writer, q, form.mutable_q());
  });
}

}  // namespace tilewise
