#include "worker/device/cpu/arrays.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "worker/device/cpu/families.h"
#include "worker/device/cpu/share_work.h"

namespace tilewise {

void CpuArrays::KeepBand(Band band, const Positions& positions, ConstView from, View to) {
  if (to.empty()) return;
  const bool upper = band.side == Uplo::kUpper;
  ShareColumns(to.shape(), [&](Index j, Index first, Index rows) {
    const Index edge = positions.cols(j) - band.offset + (upper ? 1 : 0);
    const auto indices = std::views::iota(first, first + rows);
    const Index above =
        std::ranges::partition_point(indices, [&](Index i) { return positions.rows(i) < edge; }) -
        indices.begin();
    const Rect top{first, j, above, 1};
    const Rect bottom{first + above, j, rows - above, 1};
    if (const Rect kept = upper ? top : bottom; !kept.empty() && from.data != to.data) {
      std::memcpy(to.Sub(kept).data, from.Sub(kept).data, to.Sub(kept).bytes());
    }
    if (const View cleared = to.Sub(upper ? bottom : top); !cleared.empty()) {
      std::memset(cleared.data, 0, cleared.bytes());
    }
  });
}

std::unique_ptr<ArrayKernels> NewCpuArrays(Stream&) { return std::make_unique<CpuArrays>(); }

}  // namespace tilewise
