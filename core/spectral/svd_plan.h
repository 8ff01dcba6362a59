// The settings of a truncated SVD with their defaults, for its plan and for the ranks.
#pragma once

#include "core/shape.h"
#include "tilewise/v1/svd.pb.h"

namespace tilewise {

// The rank and the oversampling together, but no more than A's shorter side.
Index SketchWidth(const v1::TruncatedSvd& svd, Shape a);

int PowerIterations(const v1::TruncatedSvd& svd);

}  // namespace tilewise
