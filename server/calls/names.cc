#include "server/calls/names.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/plan/step_traits.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/calls/submission.h"

namespace tilewise::server {
namespace {

// Gives the request's name to a copy of the matrix.
absl::StatusOr<v1::Matrix> PersistCopy(Gateway::Access& state, const Matrix& matrix,
                                       const v1::PersistMatrixRequest& request,
                                       const UserCall& call) {
  if (matrix.is_history()) {
    return absl::FailedPreconditionError(
        absl::StrCat("this history is named ", Quote(matrix.naming.name),
                     "; a history cannot be copied, so it cannot take a second name"));
  }
  v1::SubmitRequest copy;
  copy.set_session_id(request.session_id());
  v1::Operand source;
  source.set_id(matrix.id);
  v1::Step& step = *copy.add_steps() = StepThatCopies(source);
  v1::OutputOptions& output = *step.add_outputs();
  output.set_name(request.name());
  if (request.has_ttl()) *output.mutable_ttl() = request.ttl();
  output.set_layout(ToProto(matrix.spec.layout));
  output.set_vector(request.has_vector() ? request.vector() : matrix.vector);
  ASSIGN_OR_RETURN(const Accepted accepted,
                   Accept(state, copy, RequestReading(copy, ""), {}, call));
  Job& job = *accepted.job;
  if (matrix.state == v1::MATRIX_STATE_READY) {
    RETURN_IF_ERROR(
        Await(state.lock(), job.done, call, [&] { return job.status.done() || state->stopped; }));
    if (!job.status.done()) return state->refusal;
  }
  RETURN_IF_ERROR(ToStatus(job.status.error()));
  return job.status.steps(0).outputs(0);
}

}  // namespace

absl::Status SaveForName(Gateway::Access& state, Matrix& matrix, const Call& call) {
  return state->store->SaveForName(state.lock(), matrix, [&](absl::FunctionRef<bool()> saved) {
    return state.Await(call, saved);
  });
}

absl::Status RecordName(Gateway::Access& state, const Matrix& matrix) {
  const bool synced = !matrix.scratch && !matrix.naming.name.empty();
  RETURN_IF_ERROR(state.Record());
  return synced ? state->store->Sync(state.lock()) : absl::OkStatus();
}

absl::StatusOr<v1::Matrix> GetMatrix(Gateway& gateway, const v1::GetMatrixRequest& request,
                                     UserCall& call) {
  const Gateway::Change state(gateway, call.owner(), request.session_id());
  RETURN_IF_ERROR(state->sessions.Check(call.owner(), request.session_id()));
  ASSIGN_OR_RETURN(const Matrix* const matrix,
                   state->catalogue.Find(call.owner(), request.matrix()));
  v1::Matrix description = Describe(*matrix);
  RETURN_IF_ERROR(state->catalogue.AddHold(request.session_id(), description));
  return description;
}

absl::StatusOr<v1::ListMatricesResponse> ListMatrices(Gateway& gateway,
                                                      const v1::ListMatricesRequest& request,
                                                      UserCall& call) {
  ASSIGN_OR_RETURN(const Page page, ParsePage(request.page_size(), request.page_token()));
  const Gateway::Change state(gateway, call.owner(), request.session_id());
  RETURN_IF_ERROR(state->sessions.Check(call.owner(), request.session_id()));
  v1::ListMatricesResponse list =
      state->catalogue.List(call.owner(), page, request.include_unnamed());
  absl::Status held;
  for (v1::Matrix& matrix : *list.mutable_matrices()) {
    held.Update(state->catalogue.AddHold(request.session_id(), matrix));
  }
  if (held.ok()) return list;
  for (const v1::Matrix& matrix : list.matrices()) {
    state->catalogue.Release(call.owner(), request.session_id(), matrix.hold_id());
  }
  return held;
}

absl::StatusOr<v1::Matrix> PersistMatrix(Gateway& gateway, const v1::PersistMatrixRequest& request,
                                         UserCall& call) {
  if (request.name().empty()) return absl::InvalidArgumentError("the name is empty");
  ASSIGN_OR_RETURN(Naming naming, ParseNaming(request));
  Gateway::Change state(gateway, call.owner(), request.session_id());
  ASSIGN_OR_RETURN(Matrix* const matrix, state->catalogue.Find(call.owner(), request.matrix()));
  RETURN_IF_ERROR(matrix->error);
  if (request.vector()) RETURN_IF_ERROR(CheckVector(matrix->spec.shape));
  ++matrix->pins;
  const absl::Cleanup unpin = [&] { state->catalogue.Unpin(*matrix); };
  const auto has_other_name = [&] {
    return !request.rename() && !matrix->naming.name.empty() &&
           matrix->naming.name != request.name();
  };
  if (!has_other_name()) RETURN_IF_ERROR(SaveForName(state, *matrix, call));
  // Another call may have named or deleted it meanwhile.
  RETURN_IF_ERROR(state->catalogue.Find(call.owner(), matrix->id).status());
  if (has_other_name()) return PersistCopy(state, *matrix, request, call);
  if (request.rename() && request.matrix().has_name() &&
      matrix->naming.name != request.matrix().name()) {
    return absl::NotFoundError(absl::StrCat("the matrix named ", Quote(request.matrix().name()),
                                            " has just been renamed or replaced"));
  }
  if (request.has_vector()) matrix->vector = request.vector();
  if (request.rename() && !request.has_ttl()) {
    state->catalogue.Rename(*matrix, request.name());
  } else {
    state->catalogue.GiveName(*matrix, std::move(naming));
  }
  RETURN_IF_ERROR(RecordName(state, *matrix));
  return Describe(*matrix);
}

absl::Status DeleteMatrix(Gateway& gateway, const v1::DeleteMatrixRequest& request,
                          UserCall& call) {
  const Gateway::Change state(gateway);
  ASSIGN_OR_RETURN(Matrix* const matrix, state->catalogue.Find(call.owner(), request.matrix()));
  state->catalogue.Remove(*matrix);
  return absl::OkStatus();
}

}  // namespace tilewise::server
