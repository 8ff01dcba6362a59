#include "client/cpp/internal/step_writer.h"

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "client/cpp/blas.h"
#include "client/cpp/files.h"
#include "client/cpp/internal/recorder.h"
#include "client/cpp/internal/upload.h"
#include "core/errors/cause.h"

namespace tilewise::internal {
namespace {

// Every rank gets a whole inline operand, so a larger one is better distributed.
constexpr int64_t kMaxInlineOperandBytes = 256 << 10;
constexpr int64_t kMaxInlineRequestBytes = 2 << 20;

void WriteOutput(const OutputOptions& options, v1::OutputOptions& message) {
  message.set_name(options.matrix.name);
  if (options.matrix.ttl) *message.mutable_ttl() = ToProto(*options.matrix.ttl);
  if (options.matrix.layout) message.set_layout(ToProto(*options.matrix.layout));
  message.set_vector(options.matrix.vector);
  message.set_keep(options.keep);
  message.set_download(options.download);
}

void WriteInline(HostView view, ScalarType type, v1::InlineMatrix& message) {
  message.set_type(ToProto(type));
  message.set_rows(view.shape.rows);
  message.set_cols(view.shape.cols);
  message.set_order(ToProto(view.order()));
  std::string& data = *message.mutable_data();
  data.resize(view.shape.elements() * SizeOf(type));
  CopyElements(view, MutableHostView::Packed(data.data(), type, view.shape, view.order()));
}

// Gives an error about "step N" the number that the step has without the stand-ins.
absl::Status Renumber(const absl::Status& status, int stand_ins) {
  std::string_view rest = status.message();
  if (!absl::ConsumePrefix(&rest, "step ")) return status;
  const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
  int number = 0;
  if (!absl::SimpleAtoi(digits, &number) || number < stand_ins) return status;
  return Reworded(status, absl::StrCat("step ", number - stand_ins, rest.substr(digits.size())));
}

// Such as "fit.cc:12". A file's name need not be UTF-8 or short, as the message's field must be.
std::string OriginText(std::source_location origin) {
  const std::string_view path = origin.file_name();
  const std::string name = absl::CHexEscape(path.substr(path.rfind('/') + 1));
  return absl::StrCat(name.substr(0, 200), ":", origin.line());
}

}  // namespace

bool StepWriter::IsConjugated(const Operand& operand) {
  const auto* const matrix = std::get_if<Matrix>(&operand.source_);
  return IsComplex(operand.type().value_or(ScalarType::kComplex128)) &&
         operand.conjugated_ != (matrix != nullptr && Access::IsConjugated(*matrix));
}

absl::Status StepWriter::Write(const Operand& operand, v1::Operand* field) {
  const auto* const matrix = std::get_if<Matrix>(&operand.source_);
  const auto* const view = std::get_if<HostView>(&operand.source_);
  const bool transposed = operand.transposed_ != (matrix && Access::IsTransposed(*matrix));
  const bool conjugated = IsConjugated(operand);
  if (transposed) field->set_op(conjugated ? v1::OP_ADJOINT : v1::OP_TRANSPOSE);
  // No `op` conjugates without transposing.
  const bool conjugate_first = conjugated && !transposed;

  if (const auto* output = std::get_if<StepOutput>(&operand.source_)) {
    if (operand.converted_ || conjugate_first) {
      return absl::InvalidArgumentError("to convert or conjugate a StepOutput, add a CopyStep");
    }
    field->mutable_step_output()->set_step(output->step);
    field->mutable_step_output()->set_output(output->output);
    if (output->window) *field->mutable_window() = ToProto(*output->window);
    references_.push_back(field->mutable_step_output());
    return absl::OkStatus();
  }

  const ScalarType type = *operand.type();
  if (matrix && matrix->type() == type && !conjugate_first) return WriteResident(*matrix, field);
  const Shape shape = Apply(transposed ? Op::kTranspose : Op::kNone, *operand.shape());
  RETURN_IF_ERROR(CheckShape(type, shape));
  if (view) {
    RETURN_IF_ERROR(CheckView(*view));
    RETURN_IF_ERROR(CheckConversion("the host operand", view->type, type));
    const int64_t bytes = shape.elements() * SizeOf(type);
    if (!conjugate_first && bytes <= kMaxInlineOperandBytes &&
        inline_bytes_ + bytes <= kMaxInlineRequestBytes) {
      inline_bytes_ += bytes;
      WriteInline(*view, type, *field->mutable_inline_matrix());
      return absl::OkStatus();
    }
  }
  if (mode_ != Mode::kUpload) {
    WriteStandIn(type, shape, field);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Matrix resident, MakeResident(operand, conjugate_first));
  temporaries_.push_back(resident);
  return WriteResident(resident, field);
}

absl::Status StepWriter::WriteResident(const Matrix& matrix, v1::Operand* field) {
  const Resident& resident = Access::ResidentOf(matrix);
  const Rect window = Access::WindowOf(matrix);
  if (window != Whole(resident.shape)) *field->mutable_window() = ToProto(window);
  if (mode_ == Mode::kRecord) {
    field->set_id(operands_.size());
    operands_.push_back(&resident);
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(resident.Send());
  // Another server would take the id for a matrix of its own.
  if (resident.session->address() != session_.address()) {
    return absl::InvalidArgumentError(absl::StrCat("matrix ", resident.id, " lives at ",
                                                   resident.session->address(), ", not at ",
                                                   session_.address(), "; upload it there"));
  }
  field->set_id(resident.id);
  return absl::OkStatus();
}

void StepWriter::WriteStandIn(ScalarType type, Shape shape, v1::Operand* field) {
  field->mutable_step_output()->set_step(stand_ins_.size());
  v1::Fill& zeros = *stand_ins_.Add()->mutable_fill();
  zeros.set_type(ToProto(type));
  zeros.set_rows(shape.rows);
  zeros.set_cols(shape.cols);
}

// The operand's source in the operand's type, as it is stored: before any transpose.
absl::StatusOr<Matrix> StepWriter::MakeResident(const Operand& operand, bool conjugate) {
  const ScalarType type = *operand.type();
  if (const auto* matrix = std::get_if<Matrix>(&operand.source_)) {
    Matrix stored = Access::IsConjugated(*matrix) ? matrix->Adjoint() : *matrix;
    if (Access::IsTransposed(stored)) stored = stored.Transposed();
    return Copy({session_, {}}, stored, {.type = type, .conjugate = conjugate});
  }
  const auto* const view = std::get_if<HostView>(&operand.source_);
  MatrixFile* const file =
      view ? nullptr : std::get<std::shared_ptr<MatrixFile>>(operand.source_).get();
  std::vector<int64_t> key = {static_cast<int64_t>(type), reinterpret_cast<intptr_t>(file)};
  if (view) {
    key.insert(key.end(), {reinterpret_cast<intptr_t>(view->data), static_cast<int64_t>(view->type),
                           view->shape.rows, view->shape.cols, view->row_stride, view->col_stride});
  }
  if (!uploads_.contains(key)) {
    ASSIGN_OR_RETURN(Matrix uploaded, view ? Upload(Access::State(session_), *view, type, {})
                                           : file->Load(session_, {.type = type}));
    uploads_.emplace(key, std::move(uploaded));
  }
  if (conjugate) return Copy({session_, {}}, uploads_.at(key), {.conjugate = true});
  return uploads_.at(key);
}

absl::StatusOr<StepWriter::Steps> StepWriter::WriteAll(std::span<const Step> steps, Mode mode) {
  mode_ = mode;
  inline_bytes_ = 0;
  stand_ins_.Clear();
  references_.clear();
  Steps messages;
  for (const Step& step : steps) {
    step_ = messages.Add();
    for (const OutputOptions& output : step.outputs_) WriteOutput(output, *step_->add_outputs());
    const auto precision = step.precision_ ? step.precision_ : Access::State(session_)->precision();
    if (precision) *step_->mutable_precision() = ToProto(*precision);
    RETURN_IF_ERROR(step.write_(*this));
  }
  return messages;
}

absl::StatusOr<std::vector<StepPlan>> StepWriter::PlanWithStandIns(
    Steps steps, const std::optional<PoolModel>& pool) {
  const int count = stand_ins_.size();
  for (v1::StepOutputRef* reference : references_) {
    if (reference->step() >= 0 && reference->step() <= INT_MAX - count) {
      reference->set_step(reference->step() + count);
    }
  }
  v1::PlanRequest request;
  if (pool) *request.mutable_pool() = ToProto(*pool);
  *request.mutable_steps() = std::move(stand_ins_);
  for (v1::Step& step : steps) *request.add_steps() = std::move(step);
  const auto response = Access::State(session_)->CallPatiently<v1::PlanResponse>("Plan", request);
  if (!response.ok()) return Renumber(response.status(), count);
  std::vector<StepPlan> plans;
  for (int i = count; i < response->steps_size(); ++i) {
    plans.push_back(FromProto(response->steps(i)));
  }
  return plans;
}

absl::StatusOr<std::vector<StepPlan>> StepWriter::Plan(const std::vector<Step>& steps,
                                                       const std::optional<PoolModel>& pool) {
  ASSIGN_OR_RETURN(Steps messages, WriteAll(steps, Mode::kStandIn));
  return PlanWithStandIns(std::move(messages), pool);
}

absl::StatusOr<StepWriter::Steps> StepWriter::Prepare(const std::vector<Step>& steps) {
  ASSIGN_OR_RETURN(Steps messages, WriteAll(steps, Mode::kStandIn));
  if (stand_ins_.empty()) return messages;
  RETURN_IF_ERROR(PlanWithStandIns(std::move(messages)).status());
  return WriteAll(steps, Mode::kUpload);
}

std::vector<Matrix> StepWriter::Record(const Step& step, std::source_location origin) {
  absl::StatusOr<Steps> messages = WriteAll({&step, 1}, Mode::kRecord);
  if (!messages.ok() || !stand_ins_.empty() || InForkedChild()) return {};
  if (origin.line() != 0) step_->set_origin(OriginText(origin));
  return Access::State(session_)->recorder().Record(std::move(*step_), operands_);
}

absl::StatusOr<std::vector<Matrix>> SubmitForOutputs(Caller caller, const Step& step) {
  std::vector<Matrix> outputs = StepWriter(caller.session).Record(step, caller.origin);
  if (!outputs.empty()) return outputs;
  ASSIGN_OR_RETURN(const Job job, caller.session.Submit({step}));
  for (const StepInfo& only : job.info().steps) {
    for (int position = 0; position < std::ssize(only.outputs); ++position) {
      ASSIGN_OR_RETURN(Matrix output, job.Output(0, position));
      outputs.push_back(std::move(output));
    }
  }
  return outputs;
}

absl::StatusOr<Matrix> SubmitForOutput(Caller caller, const Step& step) {
  ASSIGN_OR_RETURN(std::vector<Matrix> outputs, SubmitForOutputs(caller, step));
  if (outputs.empty()) return absl::OutOfRangeError("the step has no output");
  return std::move(outputs.front());
}

Operand VectorAsRow(const Operand& operand) {
  return operand.is_vector() && operand.shape()->rows != 1 ? operand.Transposed() : operand;
}

Operand VectorAsColumn(const Operand& operand) {
  return operand.is_vector() && operand.shape()->cols != 1 ? operand.Transposed() : operand;
}

}  // namespace tilewise::internal
