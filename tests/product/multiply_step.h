#pragma once

#include <optional>

#include "core/wire.h"
#include "tests/support/test_pool.h"

namespace tilewise {

inline v1::Step MultiplyStep(Coefficient alpha, const v1::Operand& a, const v1::Operand& b,
                             Coefficient beta, const std::optional<v1::Operand>& c,
                             Layout output = Layout::kGrid) {
  v1::Step step;
  v1::Multiply& multiply = *step.mutable_multiply();
  *multiply.mutable_a() = a;
  *multiply.mutable_b() = b;
  if (c) *multiply.mutable_c() = *c;
  *multiply.mutable_alpha() = ToProto(alpha);
  *multiply.mutable_beta() = ToProto(beta);
  step.add_outputs()->set_layout(ToProto(output));
  return step;
}

}  // namespace tilewise
