// The settings of a truncated SVD with their defaults, for its plan and for the ranks.
#pragma once

#include "core/spectral/sketch.h"
#include "tilewise/v1/svd.pb.h"

namespace tilewise {

// Its width is the rank and the oversampling together, but no more than A's shorter side.
Sketch SketchOf(const v1::TruncatedSvd& svd, Shape a);

}  // namespace tilewise
