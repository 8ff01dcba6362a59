// The calls that find, name and delete matrices.
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/gateway.h"

namespace tilewise::server {

absl::StatusOr<v1::Matrix> Gateway::GetMatrix(const v1::GetMatrixRequest& request, UserCall& call) {
  const Change change(*this, call.owner(), request.session_id());
  RETURN_IF_ERROR(sessions_.Check(call.owner(), request.session_id()));
  ASSIGN_OR_RETURN(const Matrix* const matrix, catalogue_.Find(call.owner(), request.matrix()));
  v1::Matrix description = Describe(*matrix);
  RETURN_IF_ERROR(catalogue_.AddHold(request.session_id(), description));
  return description;
}

absl::StatusOr<v1::ListMatricesResponse> Gateway::ListMatrices(
    const v1::ListMatricesRequest& request, UserCall& call) {
  ASSIGN_OR_RETURN(const Page page, ParsePage(request.page_size(), request.page_token()));
  const Change change(*this, call.owner(), request.session_id());
  RETURN_IF_ERROR(sessions_.Check(call.owner(), request.session_id()));
  v1::ListMatricesResponse list = catalogue_.List(call.owner(), page, request.include_unnamed());
  absl::Status held;
  for (v1::Matrix& matrix : *list.mutable_matrices()) {
    held.Update(catalogue_.AddHold(request.session_id(), matrix));
  }
  if (held.ok()) return list;
  for (const v1::Matrix& matrix : list.matrices()) {
    catalogue_.Release(call.owner(), request.session_id(), matrix.hold_id());
  }
  return held;
}

absl::StatusOr<v1::Matrix> Gateway::PersistMatrix(const v1::PersistMatrixRequest& request,
                                                  UserCall& call) {
  if (request.name().empty()) return absl::InvalidArgumentError("the name is empty");
  ASSIGN_OR_RETURN(Naming naming, ParseNaming(request));
  Change change(*this, call.owner(), request.session_id());
  ASSIGN_OR_RETURN(Matrix* const matrix, catalogue_.Find(call.owner(), request.matrix()));
  RETURN_IF_ERROR(matrix->error);
  if (request.vector()) RETURN_IF_ERROR(CheckVector(matrix->spec.shape));
  ++matrix->pins;
  const absl::Cleanup unpin = [&] { catalogue_.Unpin(*matrix); };
  const auto has_other_name = [&] {
    return !matrix->naming.name.empty() && matrix->naming.name != request.name();
  };
  if (!has_other_name()) RETURN_IF_ERROR(SaveForName(change.lock, *matrix, call));
  // Another call may have named or deleted it meanwhile.
  RETURN_IF_ERROR(catalogue_.Find(call.owner(), matrix->id).status());
  if (has_other_name()) return PersistCopy(change.lock, *matrix, request, call);
  if (request.has_vector()) matrix->vector = request.vector();
  catalogue_.GiveName(*matrix, std::move(naming));
  RETURN_IF_ERROR(RecordName(change.lock, *matrix));
  return Describe(*matrix);
}

absl::StatusOr<v1::Matrix> Gateway::PersistCopy(Lock& lock, const Matrix& matrix,
                                                const v1::PersistMatrixRequest& request,
                                                const UserCall& call) {
  if (matrix.spec.history_slots > 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("this L-BFGS history is named ", Quote(matrix.naming.name),
                     "; a history cannot be copied, so it cannot take a second name"));
  }
  v1::SubmitRequest copy;
  copy.set_session_id(request.session_id());
  v1::Step& step = *copy.add_steps();
  step.mutable_copy()->mutable_a()->set_id(matrix.id);
  v1::OutputOptions& output = *step.add_outputs();
  output.set_name(request.name());
  if (request.has_ttl()) *output.mutable_ttl() = request.ttl();
  output.set_layout(ToProto(matrix.spec.layout));
  output.set_vector(request.has_vector() ? request.vector() : matrix.vector);
  ASSIGN_OR_RETURN(const Accepted accepted, Accept(copy, RequestReading(copy, ""), JobMode::kSubmit,
                                                   v1::ELEMENT_ORDER_UNSPECIFIED, lock, call));
  Job& job = *accepted.job;
  if (matrix.state == v1::MATRIX_STATE_READY) {
    RETURN_IF_ERROR(
        Await(lock, job.done, call, [&] { return job.status.done() || !refusal_.ok(); }));
    if (!job.status.done()) return refusal_;
  }
  RETURN_IF_ERROR(ToStatus(job.status.error()));
  return job.status.steps(0).outputs(0);
}

absl::Status Gateway::DeleteMatrix(const v1::DeleteMatrixRequest& request, UserCall& call) {
  const Change change(*this);
  ASSIGN_OR_RETURN(Matrix* const matrix, catalogue_.Find(call.owner(), request.matrix()));
  catalogue_.Remove(*matrix);
  return absl::OkStatus();
}

}  // namespace tilewise::server
