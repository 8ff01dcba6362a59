// What the steps that multiply or solve with a factor share.
#pragma once

#include "client/cpp/internal/step_writer.h"
#include "client/cpp/qr.h"

namespace tilewise::internal {

// Sets the step's side, and writes what the factor acts on. From the right, a vector is a row.
absl::Status WriteFacing(StepWriter& writer, Side side, const Operand& operand, auto& step,
                         v1::Operand* field) {
  step.set_side(side == Side::kLeft ? v1::SIDE_LEFT : v1::SIDE_RIGHT);
  return writer.Write(side == Side::kLeft ? VectorAsColumn(operand) : VectorAsRow(operand), field);
}

inline v1::HermitianPart PartOf(std::optional<Uplo> triangle) {
  if (!triangle) return v1::HERMITIAN_PART_UNSPECIFIED;
  return triangle == Uplo::kLower ? v1::HERMITIAN_PART_LOWER : v1::HERMITIAN_PART_UPPER;
}

inline absl::Status WriteReflectors(StepWriter& writer, const ReflectorOperands& q,
                                    v1::Reflectors* field) {
  RETURN_IF_ERROR(writer.Write(q.vectors, field->mutable_vectors()));
  RETURN_IF_ERROR(writer.Write(VectorAsColumn(q.tau), field->mutable_tau()));
  if (!q.block_factors) return absl::OkStatus();
  return writer.Write(*q.block_factors, field->mutable_block_factors());
}

}  // namespace tilewise::internal
