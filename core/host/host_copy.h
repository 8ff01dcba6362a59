// Copies between matrices in host memory.
#pragma once

#include "core/shape.h"
#include "core/view.h"

namespace tilewise {

// to = op(from). The types are equal and the views do not overlap. A row-major m×n array is the
// column-major view of its n×m transpose, so this also changes element order.
void HostCopy(Op op, ConstView from, View to);

// to = from, element by element, between any two types. Complex to real drops the imaginary part.
void HostConvert(ConstView from, View to);

}  // namespace tilewise
