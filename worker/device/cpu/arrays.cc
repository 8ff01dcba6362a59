// ArrayKernels on the CPU.
#include <algorithm>
#include <cstring>
#include <ranges>

#include "worker/device/cpu/arrays_random.h"
#include "worker/device/cpu/arrays_reduce.h"
#include "worker/device/cpu/families.h"
#include "worker/device/cpu/interpreter.h"
#include "worker/device/cpu/share_work.h"

namespace tilewise {
namespace {

// An output of this size would leave the cache before its next use.
constexpr int64_t kMinStreamedBytes = int64_t{8} << 20;

class CpuArrays final : public ArrayKernels {
 public:
  void Random(uint64_t seed, RandomDistribution distribution, const Positions& positions,
              View to) override {
    if (!to.empty()) DrawOnCpu(seed, distribution, positions, to);
  }

  void KeepBand(Band band, const Positions& positions, ConstView from, View to) override;

  void Reduce(LineReduction how, const Elements& terms, View to) override {
    if (!to.empty()) ReduceOnCpu(how, terms, to);
  }

 private:
  void RunEvaluate(const Elements& elements, View to) override {
    const Shape tile = Interpreter::TileShape(elements);
    const Index down = CeilDiv(to.rows, tile.rows);
    ShareWork(down * CeilDiv(to.cols, tile.cols), to.rows * to.cols, [&](Index begin, Index end) {
      Interpreter interpreter(elements, /*streamed=*/to.bytes() >= kMinStreamedBytes);
      for (Index k = begin; k < end; ++k) {
        const Rect rect = Intersect(
            {k % down * tile.rows, k / down * tile.cols, tile.rows, tile.cols}, Whole(to.shape()));
        interpreter.Run(rect, to.Sub(rect));
      }
    });
  }
};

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

}  // namespace

std::unique_ptr<ArrayKernels> NewCpuArrays(Stream&) { return std::make_unique<CpuArrays>(); }

}  // namespace tilewise
