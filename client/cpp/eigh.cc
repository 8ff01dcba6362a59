#include "client/cpp/eigh.h"

#include <vector>

#include "client/cpp/internal/factors.h"

namespace tilewise {
namespace {

enum EighOutput { kValues, kVectors };

}  // namespace

absl::StatusOr<EighResult> Eigh(Caller caller, const Operand& a, const EighOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<Matrix> parts,
                   internal::SubmitForOutputs(caller, EighStep(a, options)));
  return EighResult{parts[kValues], parts[kVectors]};
}

absl::StatusOr<Matrix> Eigvalsh(Caller caller, const Operand& a, const EighOptions& options) {
  return internal::SubmitForOutput(caller, EighStep(a, options, /*values_only=*/true));
}

Step EighStep(const Operand& a, const EighOptions& options, bool values_only) {
  Step step([=](internal::StepWriter& writer) {
    v1::Eigh& eigh = *writer.step().mutable_eigh();
    eigh.set_values_only(values_only);
    eigh.set_triangle(internal::PartOf(options.triangle));
    eigh.set_verify(options.verify);
    // The message lists the methods in the same order.
    eigh.set_method(static_cast<v1::EighMethod>(options.method));
    if (options.subset) {
      eigh.mutable_subset()->set_first(options.subset->first);
      eigh.mutable_subset()->set_stop(options.subset->stop);
    }
    RETURN_IF_ERROR(writer.Write(a, eigh.mutable_a()));
    if (options.b) RETURN_IF_ERROR(writer.Write(*options.b, eigh.mutable_b()));
    if (!options.cholesky) return absl::OkStatus();
    return writer.Write(*options.cholesky, eigh.mutable_b_factor());
  });
  step.output(kValues).matrix.vector = true;
  return step;
}

}  // namespace tilewise
