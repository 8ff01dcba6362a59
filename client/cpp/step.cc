#include "client/cpp/step.h"

#include "client/cpp/files.h"

namespace tilewise {

using SharedFile = std::shared_ptr<MatrixFile>;

std::optional<ScalarType> Operand::type() const {
  if (converted_) return converted_;
  if (const auto* matrix = std::get_if<Matrix>(&source_)) return matrix->type();
  if (const auto* view = std::get_if<HostView>(&source_)) return view->type;
  if (const auto* file = std::get_if<SharedFile>(&source_)) return (*file)->info().type;
  return std::nullopt;
}

std::optional<Shape> Operand::shape() const {
  const Op op = transposed_ ? Op::kTranspose : Op::kNone;
  if (const auto* matrix = std::get_if<Matrix>(&source_)) return Apply(op, matrix->shape());
  if (const auto* view = std::get_if<HostView>(&source_)) return Apply(op, view->shape);
  if (const auto* file = std::get_if<SharedFile>(&source_)) return Apply(op, (*file)->info().shape);
  return std::nullopt;
}

bool Operand::is_vector() const {
  if (const auto* matrix = std::get_if<Matrix>(&source_)) return matrix->is_vector();
  if (const auto* file = std::get_if<SharedFile>(&source_)) return (*file)->info().vector;
  return false;
}

Operand Operand::Transposed() const { return After(Op::kTranspose); }

Operand Operand::Adjoint() const { return After(Op::kAdjoint); }

Operand Operand::After(Op op) const {
  Operand result = *this;
  result.transposed_ ^= op != Op::kNone;
  result.conjugated_ ^= op == Op::kAdjoint;
  return result;
}

Operand Operand::As(ScalarType type) const {
  Operand result = *this;
  result.converted_ = type;
  return result;
}

}  // namespace tilewise
