#include "core/plan/planner.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {
namespace {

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
  }
  return MatrixSpec{type, shape, Layout::kReplicated};
}

absl::Status Labelled(std::string_view label, const absl::Status& status) {
  return {status.code(), absl::StrCat(label, ": ", status.message())};
}

}  // namespace

Op FromProto(v1::Op op) {
  return op == v1::OP_TRANSPOSE ? Op::kTranspose : op == v1::OP_ADJOINT ? Op::kAdjoint : Op::kNone;
}

Coefficient FromProto(const v1::Number& number) { return {number.real(), number.imag()}; }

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
  const Rect window = operand.has_window() ? FromProto(operand.window()) : Whole(spec->shape);
  if (!Contains(spec->shape, window)) {
    return absl::OutOfRangeError(absl::StrCat(label, ": the window ", ToString(window),
                                              " lies outside the ", ToString(spec->shape),
                                              " matrix"));
  }
  if (operand.has_inline_matrix()) AddHeldBytes(pool_.BytesPerRank(*spec));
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
  plan_.set_panel_width(panel_width);
}

void Planner::AddFlops(ScalarType type, double flops) {
  plan_.set_flops(plan_.flops() + (IsComplex(type) ? 4 : 1) * flops);
}

void Planner::AddPhase(ScalarType type, Cost cost) {
  // Saturates: a step too large to count is refused at admission.
  const auto bytes = [&](double elements) {
    return static_cast<int64_t>(std::min(elements * static_cast<double>(SizeOf(type)), 0x1p58));
  };
  plan_.set_bytes_moved(plan_.bytes_moved() +
                        bytes(static_cast<double>(cost.received) * pool_.grid.ranks()));
  phase_bytes_ = std::max(phase_bytes_, bytes(static_cast<double>(cost.workspace)));
}

absl::StatusOr<v1::StepPlan> Planner::Finish() && {
  if (step_.outputs_size() > plan_.outputs_size()) {
    return absl::InvalidArgumentError(absl::StrCat("there are options for ", step_.outputs_size(),
                                                   " outputs but the step has ",
                                                   plan_.outputs_size()));
  }
  plan_.set_operation(OperationName(step_));
  plan_.set_rank_local(all_replicated_);
  plan_.set_workspace_bytes_per_rank(phase_bytes_ + held_bytes_);
  const int64_t peak = plan_.output_bytes_per_rank() + plan_.workspace_bytes_per_rank();
  // Without NCCL, what travels between GPUs is staged in pinned host memory.
  const int64_t staged = plan_.bytes_moved() > 0 ? phase_bytes_ : 0;
  plan_.set_peak_host_bytes_per_rank(host_bytes_ + (pool_.gpu ? staged : peak));
  plan_.set_peak_device_bytes_per_rank(pool_.gpu ? peak : 0);
  return std::move(plan_);
}

}  // namespace tilewise
