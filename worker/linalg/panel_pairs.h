// The loops that products share: over the panels of the inner dimension, and over windows.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "worker/linalg/panel_stream.h"

namespace tilewise {

using PanelPairVisitor = absl::FunctionRef<void(const Panel& a, const Panel& b)>;

// For each panel K of the inner dimension, gives every rank A[:, K] for its rows of `c` and B[K, :]
// for its columns, while the next travel (SUMMA). Collective.
absl::Status ForEachPanelPair(Context& ctx, const Operand& a, const Operand& b,
                              const Distribution& c, Index width, PanelPairVisitor visit);
// The same, with only the part of K that `k` deals to the rank.
absl::Status ForEachPanelPair(Context& ctx, const Operand& a, const Operand& b,
                              const Distribution& c, const Axis& k, Index width,
                              PanelPairVisitor visit);

// Rectangles of at most `each` that cover `shape`, column by column.
std::vector<Rect> Windows(Shape shape, Shape each);

}  // namespace tilewise
