#include "core/plan/planner.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "core/cost/cost_model.h"
#include "core/errors/cause.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {
namespace {

// Counts saturate here: a step too large to count is refused at admission.
constexpr int64_t kTooManyBytes = int64_t{1} << 58;

int64_t Saturated(double bytes) {
  return static_cast<int64_t>(std::min<double>(bytes, kTooManyBytes));
}

absl::StatusOr<MatrixSpec> CheckInline(const v1::InlineMatrix& matrix) {
  const Shape shape{matrix.rows(), matrix.cols()};
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(matrix.type()));
  RETURN_IF_ERROR(CheckShape(type, shape));
  RETURN_IF_ERROR(FromProto(matrix.order()).status());
  const int64_t bytes = shape.elements() * SizeOf(type);
  const auto wrong = [&](const auto&... words) {
    return absl::InvalidArgumentError(
        absl::StrCat("the inline ", ToString(shape), " ", Name(type), " matrix ", words...));
  };
  if (bytes > kMaxInlineBytes) {
    return wrong("takes ", bytes, " bytes and the limit is ", kMaxInlineBytes, "; upload it");
  }
  const Index values = shape.elements() * (IsComplex(type) ? 2 : 1);
  if (matrix.values().empty()) {
    if (std::ssize(matrix.data()) != bytes) {
      return wrong("needs ", bytes, " bytes but has ", matrix.data().size());
    }
  } else if (!matrix.data().empty()) {
    return wrong("has both data and values; give one");
  } else if (matrix.values_size() != values) {
    return wrong("needs ", values, " values but has ", matrix.values_size());
  } else if (type == ScalarType::kInt64) {
    for (const double value : matrix.values()) {
      // A larger number may have been rounded on its way into a double.
      if (std::abs(value) < 0x1p53 && value == std::trunc(value)) continue;
      return wrong("has the value ", value, "; give whole numbers below 2^53, or give data");
    }
  }
  return MatrixSpec{type, shape, Layout::kReplicated};
}

absl::Status Labelled(std::string_view label, const absl::Status& status) {
  return Reworded(status, absl::StrCat(label, ": ", status.message()));
}

}  // namespace

Op FromProto(v1::Op op) {
  return op == v1::OP_TRANSPOSE ? Op::kTranspose : op == v1::OP_ADJOINT ? Op::kAdjoint : Op::kNone;
}

Coefficient FromProto(const v1::Number& number) { return {number.real(), number.imag()}; }

absl::Status Planner::CheckType(std::string_view label, ScalarType type) const {
  if (all_types_ || IsFloating(type)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      label, " is ", Name(type), ", but this step needs a floating type such as float64"));
}

absl::StatusOr<PlannedOperand> Planner::Operand(std::string_view label,
                                                const v1::Operand& operand) {
  if (operand.source_case() == v1::Operand::SOURCE_NOT_SET) {
    return absl::InvalidArgumentError(absl::StrCat(
        label, " is missing; give a matrix's id or name, a step's output or an inline matrix"));
  }
  if (!v1::Op_IsValid(operand.op())) {
    return absl::InvalidArgumentError(
        absl::StrCat(label, ": ", operand.op(), " is not a known op"));
  }
  const absl::StatusOr<MatrixSpec> spec =
      operand.has_inline_matrix() ? CheckInline(operand.inline_matrix()) : lookup_(operand);
  if (!spec.ok()) return Labelled(label, spec.status());
  if (spec->history_slots > 0) {
    return absl::InvalidArgumentError(
        absl::StrCat(label, " is an L-BFGS history, not a matrix; only the L-BFGS steps read it"));
  }
  RETURN_IF_ERROR(CheckType(label, spec->type));
  const Rect window = operand.has_window() ? FromProto(operand.window()) : Whole(spec->shape);
  if (!Contains(spec->shape, window)) {
    return absl::OutOfRangeError(absl::StrCat(label, ": the window ", ToString(window),
                                              " lies outside the ", ToString(spec->shape),
                                              " matrix"));
  }
  const v1::StepOutputRef& earlier = operand.step_output();
  if (operand.has_inline_matrix()) {
    AddHeldBytes(pool_.BytesPerRank(*spec));
  } else if (sources_.emplace(operand.id(), operand.name(), earlier.step(), earlier.output())
                 .second) {
    operand_bytes_ = std::min(kTooManyBytes, operand_bytes_ + pool_.BytesPerRank(*spec));
  }
  all_replicated_ &= spec->layout == Layout::kReplicated;
  if (!first_operand_) first_operand_.emplace(label, spec->type);
  return PlannedOperand{spec->type,
                        pool_.Distribute(*spec).Sub(window).After(FromProto(operand.op()))};
}

absl::StatusOr<PlannedOperand> Planner::OperandOfSameType(std::string_view label,
                                                          const v1::Operand& operand) {
  ASSIGN_OR_RETURN(const PlannedOperand planned, Operand(label, operand));
  const auto& [first_label, first_type] = *first_operand_;
  if (planned.type != first_type) {
    return absl::InvalidArgumentError(absl::StrCat(first_label, " is ", Name(first_type), " but ",
                                                   label, " is ", Name(planned.type),
                                                   "; the types must match, so convert one"));
  }
  return planned;
}

absl::StatusOr<MatrixSpec> Planner::History(const v1::Operand& operand) {
  if (operand.source_case() == v1::Operand::SOURCE_NOT_SET || operand.has_inline_matrix() ||
      operand.has_window() || (operand.op() != v1::OP_UNSPECIFIED && operand.op() != v1::OP_NONE)) {
    return absl::InvalidArgumentError(
        "give the history by its id or name or as a step's output, with no window or op");
  }
  const absl::StatusOr<MatrixSpec> spec = lookup_(operand);
  if (!spec.ok()) return Labelled("the history", spec.status());
  if (spec->history_slots == 0) {
    return absl::InvalidArgumentError(absl::StrCat("the history is a plain ", ToString(spec->shape),
                                                   " matrix; make one with lbfgs_create"));
  }
  RequireAllRanks();
  return *spec;
}

absl::StatusOr<Coefficient> Planner::Number(std::string_view label, const v1::Number& number,
                                            ScalarType type) const {
  if (!IsComplex(type) && number.imag() != 0) {
    return absl::InvalidArgumentError(absl::StrCat(label, " has the imaginary part ", number.imag(),
                                                   " but the matrices are ", Name(type),
                                                   "; convert them to a complex type"));
  }
  return FromProto(number);
}

absl::StatusOr<Distribution> Planner::AddOutput(ScalarType type, Shape shape,
                                                std::optional<Layout> preferred) {
  RETURN_IF_ERROR(CheckType("the output", type));
  RETURN_IF_ERROR(CheckShape(type, shape));
  const int index = plan_.outputs_size();
  v1::Layout asked = v1::LAYOUT_UNSPECIFIED;
  if (index < step_.outputs_size()) asked = step_.outputs(index).layout();
  if (asked == v1::LAYOUT_UNSPECIFIED && preferred) asked = ToProto(*preferred);
  ASSIGN_OR_RETURN(const Layout layout, FromProto(asked, shape, pool_));
  const MatrixSpec spec{type, shape, layout};
  *plan_.add_outputs() = ToProto(spec);
  plan_.set_output_bytes_per_rank(plan_.output_bytes_per_rank() + pool_.BytesPerRank(spec));
  all_replicated_ &= layout == Layout::kReplicated;
  return pool_.Distribute(spec);
}

absl::StatusOr<Distribution> Planner::AddHistory(ScalarType type, Shape shape, int slots) {
  RETURN_IF_ERROR(CheckShape(type, shape));
  if (slots == 0) return absl::InvalidArgumentError("a history must keep at least 1 pair, not 0");
  // Vectors of this shape come in the usual layout. Every element has one owner, though.
  const Layout usual = pool_.ChooseLayout(shape);
  RETURN_IF_ERROR(
      AddOutput(type, shape, usual == Layout::kReplicated ? Layout::kTall : usual).status());
  plan_.mutable_outputs(0)->set_history_slots(slots);
  ASSIGN_OR_RETURN(const MatrixSpec spec, FromProto(plan_.outputs(0), pool_));
  if (spec.layout == Layout::kReplicated ||
      (!step_.outputs().empty() && step_.outputs(0).download())) {
    return absl::InvalidArgumentError("a history can be neither replicated nor downloaded");
  }
  plan_.set_output_bytes_per_rank(pool_.BytesPerRank(spec));
  return pool_.Distribute(spec);
}

void Planner::SetAlgorithm(std::string_view name, const Distribution& resting, Index panel_width) {
  plan_.set_algorithm(name);
  plan_.set_grid_rows(resting.rows.parts());
  plan_.set_grid_cols(resting.cols.parts());
  plan_.set_grid_layers(1);
  plan_.set_panel_width(panel_width);
}

void Planner::AddFlops(ScalarType type, double flops) {
  plan_.set_flops(plan_.flops() + (IsComplex(type) ? 4 : 1) * flops);
}

void Planner::AddPhase(ScalarType type, Cost cost) {
  const auto size = static_cast<double>(SizeOf(type));
  for (double& bytes : received_bytes_) bytes += static_cast<double>(cost.received) * size;
  phase_bytes_ = std::max(phase_bytes_, Saturated(static_cast<double>(cost.workspace) * size));
}

void Planner::AddPhase(ScalarType type, Index workspace, const Traffic& exact) {
  AddPhase(type, {0, workspace});
  for (size_t rank = 0; rank < received_bytes_.size(); ++rank) {
    received_bytes_[rank] += exact.received()[rank] * static_cast<double>(SizeOf(type));
  }
}

int64_t Planner::RoomBytes() const {
  if (pool_.memory_bytes == 0) return kTooManyBytes;
  return pool_.memory_bytes - operand_bytes_ - plan_.output_bytes_per_rank() - held_bytes_;
}

int64_t Planner::SpareBytes() const {
  return RoomBytes() - std::max<int64_t>(0, pool_.held_bytes - operand_bytes_);
}

bool Planner::Overflows(int64_t phase_bytes) const {
  return pool_.overflows() && std::max(phase_bytes, phase_bytes_) > RoomBytes();
}

int64_t Planner::StreamingBytes() const { return (pool_.memory_bytes - held_bytes_) / 8 * 7; }

absl::StatusOr<v1::StepPlan> Planner::Finish() && {
  if (step_.outputs_size() > plan_.outputs_size()) {
    return absl::InvalidArgumentError(absl::StrCat("there are options for ", step_.outputs_size(),
                                                   " outputs but the step has ",
                                                   plan_.outputs_size()));
  }
  if (plan_.residue_bytes_per_rank() > 0 && !pool_.device.exact_products) {
    return absl::FailedPreconditionError(
        "this device has no products in integers, which `reproducible`, a precision in bits and "
        "int64 or bool operands need");
  }
  plan_.set_operation(OperationName(step_));
  plan_.set_rank_local(all_replicated_);
  plan_.set_streamed(plan_.has_window() || (may_stream_ && Overflows(0)));
  plan_.set_bytes_moved(Saturated(std::reduce(received_bytes_.begin(), received_bytes_.end())));
  plan_.set_received_bytes_per_rank(Saturated(std::ranges::max(received_bytes_)));
  if (plan_.predicted_seconds() == 0) {
    const int sharers = all_replicated_ ? 1 : pool_.grid.ranks();
    const Work work{plan_.flops() / sharers, static_cast<double>(plan_.received_bytes_per_rank()),
                    1, static_cast<double>(operand_bytes_ + plan_.output_bytes_per_rank())};
    plan_.set_predicted_seconds(PredictSeconds(
        pool_, first_operand_ ? first_operand_->second : ScalarType::kFloat64, work));
  }
  plan_.set_workspace_bytes_per_rank(phase_bytes_ + held_bytes_);
  const int64_t peak = plan_.output_bytes_per_rank() + plan_.workspace_bytes_per_rank();
  // Without NCCL, what travels between GPUs is staged in pinned host memory.
  const int64_t staged = plan_.bytes_moved() > 0 ? phase_bytes_ : 0;
  const int64_t on_host = plan_.streamed() ? plan_.output_bytes_per_rank() : 0;
  plan_.set_peak_host_bytes_per_rank(host_bytes_ +
                                     (pool_.device.own_memory ? staged + on_host : peak));
  plan_.set_peak_device_bytes_per_rank(pool_.device.own_memory ? peak - on_host : 0);
  return std::move(plan_);
}

}  // namespace tilewise
