// Bounds what a Cholesky factorization costs. Pure.
#pragma once

#include "core/factor/blocking.h"

namespace tilewise {

// Once A lies where L does: a few panels beside L's rows and beside its columns.
inline Cost CholeskyCost(const Distribution& l, const DeviceProfile& device) {
  const Index width = PanelWidthAt(l, 0, CholeskyPanelWidth(device));
  const Index n = l.rows.size;
  const auto [rows, cols] = l.MaxLocalShape();
  const Cost panels{(rows + cols) * n / 2, width * (5 * rows + 3 * cols + 2 * width)};
  return Holding(n + 2, {HeldWhole(l) ? Cost{} : panels});
}

}  // namespace tilewise
