// Turns steps into messages. An operation's source file needs this header alone: see blas.cc.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "client/cpp/internal/handles.h"
#include "client/cpp/internal/messages.h"

namespace tilewise::internal {

// Writes the steps of one request, and holds their temporary matrices until it has been sent.
class StepWriter {
 public:
  using Steps = google::protobuf::RepeatedPtrField<v1::Step>;

  explicit StepWriter(const Session& session) : session_(session) {}

  // For a Step's function, which may be called more than once: the message that it fills in.
  v1::Step& step() { return *step_; }
  // For a Step's function: puts an operand in one of that message's fields.
  absl::Status Write(const Operand& operand, v1::Operand* field);
  static bool IsConjugated(const Operand& operand);

  absl::StatusOr<std::vector<StepPlan>> Plan(const std::vector<Step>& steps,
                                             const std::optional<PoolModel>& pool);
  // Uploads the operands that cannot go inline, but only after the service has accepted the plan.
  absl::StatusOr<Steps> Prepare(const std::vector<Step>& steps);
  // Adds the step to the session's batch and returns its outputs, or none if it cannot wait there.
  std::vector<Matrix> Record(const Step& step, std::source_location origin);

 private:
  enum class Mode { kUpload, kStandIn, kRecord };

  absl::StatusOr<Steps> WriteAll(std::span<const Step> steps, Mode mode);
  absl::StatusOr<std::vector<StepPlan>> PlanWithStandIns(Steps steps,
                                                         const std::optional<PoolModel>& pool = {});
  absl::Status WriteResident(const Matrix& matrix, v1::Operand* field);
  void WriteStandIn(ScalarType type, Shape shape, v1::Operand* field);
  absl::StatusOr<Matrix> MakeResident(const Operand& operand, bool conjugate);

  const Session& session_;
  Mode mode_ = Mode::kStandIn;
  v1::Step* step_ = nullptr;
  int64_t inline_bytes_ = 0;
  // Steps that only the planner sees. Each makes a matrix like an operand that is not resident yet.
  Steps stand_ins_;
  // The references to real steps, which move down when the stand-ins go in front.
  std::vector<v1::StepOutputRef*> references_;
  std::vector<Matrix> temporaries_;
  // Those of a step that is being recorded. They may have no ids yet.
  std::vector<const Resident*> operands_;
  // What has been uploaded, so that the operand of AᴴA goes up once.
  std::map<std::vector<int64_t>, Matrix> uploads_;
};

// Records or submits one step, and returns handles on its outputs, without waiting for them.
absl::StatusOr<std::vector<Matrix>> SubmitForOutputs(Caller caller, const Step& step);
absl::StatusOr<Matrix> SubmitForOutput(Caller caller, const Step& step);

// These turn a vector the right way and leave a matrix as it is.
Operand VectorAsRow(const Operand& operand);
Operand VectorAsColumn(const Operand& operand);

}  // namespace tilewise::internal
