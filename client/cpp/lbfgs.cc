#include "client/cpp/lbfgs.h"

#include "absl/strings/str_cat.h"
#include "client/cpp/internal/step_writer.h"

namespace tilewise {
namespace {

using internal::Access;
using internal::StepWriter;

// The answers of push and inspect both end with the version and the pairs.
LbfgsState StateIn(const HostMatrix& answer) {
  const Index rows = answer.shape().rows;
  return {static_cast<int64_t>(answer.at<double>(rows - 2, 0)),
          static_cast<int>(answer.at<double>(rows - 1, 0))};
}

}  // namespace

absl::StatusOr<Lbfgs> Lbfgs::Create(const Session& session, Shape shape,
                                    const LbfgsOptions& options) {
  Step step([&](StepWriter& writer) {
    v1::LbfgsCreate& create = *writer.step().mutable_lbfgs_create();
    create.set_type(ToProto(options.type));
    create.set_rows(shape.rows);
    create.set_cols(shape.cols);
    create.set_slots(options.history);
    return absl::OkStatus();
  });
  step.output().matrix = options.matrix;
  ASSIGN_OR_RETURN(const Job job, session.Submit({step}));
  RETURN_IF_ERROR(job.Wait().status());
  ASSIGN_OR_RETURN(Matrix entry, job.Output(0));
  return Lbfgs(std::move(entry), job.info().steps[0].outputs[0].spec);
}

absl::StatusOr<Lbfgs> Lbfgs::Open(const Session& session, const std::string& name) {
  ASSIGN_OR_RETURN(const internal::Found found, internal::Find(Access::State(session), name));
  if (found.spec.history_slots == 0) {
    return absl::InvalidArgumentError(absl::StrCat(name, " is a matrix, not an L-BFGS history"));
  }
  Lbfgs history(found.handle, found.spec);
  ASSIGN_OR_RETURN(const LbfgsState state, history.State());
  history.version_ = state.version;
  return history;
}

absl::StatusOr<LbfgsState> Lbfgs::State() const {
  const Step step([&](StepWriter& writer) {
    return writer.Write(entry_, writer.step().mutable_lbfgs_inspect()->mutable_history());
  });
  ASSIGN_OR_RETURN(const RunResult result, Access::SessionOf(entry_).Run({step}));
  return StateIn(result.downloads.front());
}

Operand Lbfgs::Conformed(const Operand& vector) const {
  const Operand turned =
      spec_.shape.cols == 1 ? internal::VectorAsColumn(vector) : internal::VectorAsRow(vector);
  return turned.type() ? turned.As(spec_.type) : turned;
}

absl::StatusOr<LbfgsPushResult> Lbfgs::PushAt(int64_t version, const Operand& s, const Operand& y) {
  const Step step([&](StepWriter& writer) {
    v1::LbfgsPush& push = *writer.step().mutable_lbfgs_push();
    push.set_expected_version(version);
    RETURN_IF_ERROR(writer.Write(entry_, push.mutable_history()));
    RETURN_IF_ERROR(writer.Write(Conformed(s), push.mutable_step()));
    return writer.Write(Conformed(y), push.mutable_gradient_change());
  });
  ASSIGN_OR_RETURN(const RunResult result, Access::SessionOf(entry_).Run({step}));
  const HostMatrix& answer = result.downloads.front();
  version_ = StateIn(answer).version;
  return LbfgsPushResult{answer.at<double>(0, 0) != 0, StateIn(answer)};
}

absl::StatusOr<LbfgsPushResult> Lbfgs::Push(const Operand& step, const Operand& gradient_change,
                                            std::optional<int64_t> expected_version) {
  while (true) {
    auto result = PushAt(expected_version.value_or(version_), step, gradient_change);
    if (expected_version || !absl::IsFailedPrecondition(result.status())) return result;
    ASSIGN_OR_RETURN(const LbfgsState state, State());
    if (state.version == version_) return result;
    version_ = state.version;
  }
}

Step Lbfgs::ApplyStep(const Operand& vector, bool hessian, std::optional<double> gamma) const {
  Step step([=, entry = entry_, v = Conformed(vector)](StepWriter& writer) {
    v1::LbfgsApply& apply = *writer.step().mutable_lbfgs_apply();
    apply.set_hessian(hessian);
    if (gamma) apply.set_gamma(*gamma);
    RETURN_IF_ERROR(writer.Write(entry, apply.mutable_history()));
    return writer.Write(v, apply.mutable_vector());
  });
  step.output().matrix.vector = vector.is_vector();
  return step;
}

Step Lbfgs::SolveStep(const Operand& gradient, std::optional<double> gamma) const {
  return ApplyStep(gradient, /*hessian=*/false, gamma);
}

absl::StatusOr<Matrix> Lbfgs::Solve(const Operand& gradient, std::optional<double> gamma) const {
  return internal::SubmitForOutput(Access::SessionOf(entry_), SolveStep(gradient, gamma));
}

Step Lbfgs::MultiplyStep(const Operand& vector, std::optional<double> gamma) const {
  return ApplyStep(vector, /*hessian=*/true, gamma);
}

absl::StatusOr<Matrix> Lbfgs::Multiply(const Operand& vector, std::optional<double> gamma) const {
  return internal::SubmitForOutput(Access::SessionOf(entry_), MultiplyStep(vector, gamma));
}

}  // namespace tilewise
