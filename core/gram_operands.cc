#include "core/gram_operands.h"

namespace tilewise {
namespace {

bool SameSource(const v1::Operand& a, const v1::Operand& b) {
  if (a.source_case() != b.source_case()) return false;
  switch (a.source_case()) {
    case v1::Operand::kId:
      return a.id() == b.id();
    case v1::Operand::kName:
      return a.name() == b.name();
    case v1::Operand::kStepOutput:
      return a.step_output().step() == b.step_output().step() &&
             a.step_output().output() == b.step_output().output();
    case v1::Operand::kInlineMatrix:
      return a.inline_matrix().SerializeAsString() == b.inline_matrix().SerializeAsString();
    case v1::Operand::SOURCE_NOT_SET:
      return false;
  }
  __builtin_unreachable();
}

bool Turned(const v1::Operand& operand) {
  return operand.op() == v1::OP_TRANSPOSE || operand.op() == v1::OP_ADJOINT;
}

}  // namespace

bool IsGramProduct(const v1::Multiply& multiply, Shape product) {
  const v1::Operand& a = multiply.a();
  const v1::Operand& b = multiply.b();
  const v1::Number& alpha = multiply.alpha();
  if (multiply.has_alpha() && alpha.real() == 0 && alpha.imag() == 0) return false;
  // A square product implies windows of one size, which are equal if they start together.
  return Turned(a) != Turned(b) && product.rows == product.cols &&
         a.window().row() == b.window().row() && a.window().col() == b.window().col() &&
         SameSource(a, b);
}

}  // namespace tilewise
