// Reads the `side` and `rcond` fields of the solvers, for their plans and for the ranks.
#pragma once

#include "absl/status/status.h"
#include "core/scalar.h"
#include "core/shape.h"
#include "tilewise/v1/triangular.pb.h"

namespace tilewise {

inline Side SideOf(const auto& step) {
  return step.side() == v1::SIDE_RIGHT ? Side::kRight : Side::kLeft;
}

absl::Status CheckRcond(double rcond);

}  // namespace tilewise
