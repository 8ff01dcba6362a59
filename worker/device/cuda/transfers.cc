#include <algorithm>
#include <limits>

#include "worker/device/cuda/families.h"

namespace tilewise {
namespace {

// cudaDeviceProp::memPitch on every supported card.
constexpr int64_t kMaxPitch = std::numeric_limits<int32_t>::max();
constexpr Index kMaxColumnsPerCopy = 32768;

class CudaTransfers final : public TransferKernels {
 public:
  explicit CudaTransfers(CudaStream& stream) : TransferKernels(stream), stream_(stream) {}

  void CopyBytes(const void* from, void* to, int64_t bytes) override {
    stream_.Check("cudaMemcpyAsync",
                  cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.Use()));
  }

  void CopyStrided(ConstView from, View to) override {
    const int64_t size = SizeOf(to.type);
    const Index step = std::max(from.ld, to.ld) * size > kMaxPitch ? 1 : kMaxColumnsPerCopy;
    for (Index col = 0; col < to.cols; col += step) {
      const Index cols = std::min(step, to.cols - col);
      const std::byte* const source = from.Cols(col, cols).data;
      std::byte* const target = to.Cols(col, cols).data;
      if (cols == 1) {
        CopyBytes(source, target, to.rows * size);
      } else {
        stream_.Check("cudaMemcpy2DAsync",
                      cudaMemcpy2DAsync(target, to.ld * size, source, from.ld * size,
                                        to.rows * size, cols, cudaMemcpyDefault, stream_.Use()));
      }
    }
  }

  void Memset(void* to, uint8_t value, int64_t bytes) override {
    stream_.Check("cudaMemsetAsync", cudaMemsetAsync(to, value, bytes, stream_.Use()));
  }

 private:
  CudaStream& stream_;
};

}  // namespace

std::unique_ptr<TransferKernels> NewCudaTransfers(CudaStream& stream) {
  return std::make_unique<CudaTransfers>(stream);
}

}  // namespace tilewise
