// Multiplies planes of bytes on Hopper's tensor cores, and keeps only each sum's residue. That is a
// quarter of what cuBLASLt would write, and the rebuilding read.
#include <cudaTypedefs.h>

#include "worker/device/cuda/launch.cuh"
#include "worker/device/cuda/launch_residues.h"

namespace tilewise::gpu {
namespace {

// A pair of blocks takes a square tile. Each has half of its columns, and loads half of its rows
// for both. In a block, one warp loads and two groups of four warps multiply.
constexpr int kEdge = 256;
constexpr int kHalf = kEdge / 2;
constexpr int kDepth = PaddedLength(1);
constexpr int kGroupThreads = 128;
constexpr int kThreads = 2 * kGroupThreads + 32;
constexpr int kHalfBytes = kHalf * kDepth;
constexpr int kStageBytes = 3 * kHalfBytes;
constexpr int kStages = 4;
constexpr int kAlignment = 1024;
constexpr int kSharedBytes = kStages * kStageBytes + kAlignment;
// Tiles that run together form a patch so wide, whose lines stay in the cache.
constexpr int kPatch = 8;
// A block ends after about so many stages, so that the kernels of an urgent stream get their turn.
constexpr int kStepsOfABlock = 128;

struct Modulus {
  // Up to the modulus itself, for a sum of magnitude up to 2²⁹. The low byte is still congruent.
  __device__ uint32_t Residue(int32_t sum) const {
    return sum - value * (__mulhi(sum, inverse) >> shift);
  }

  int32_t value;
  int32_t inverse;  // 2^(32 + shift) / value
  int32_t shift;
};

struct Job {
  struct Tile {
    int plane;
    int row;
    int col;
  };

  // Calls visit(tile) for this block's tiles. Each `together` pairs take `turns` tiles side by
  // side.
  __device__ void ForMyTiles(auto visit) const {
    const int pair = blockIdx.x / 2;
    int index = pair / together * together * turns + pair % together;
    for (int turn = 0; turn < turns && index < down * across * planes; ++turn, index += together) {
      const int place = index % (down * across);
      const int first = place / (down * kPatch) * kPatch;
      const int width = min(kPatch, across - first);
      const int within = place - first * down;
      visit(Tile{index / (down * across), within / width * kEdge,
                 (first + within % width) * kEdge + static_cast<int>(blockIdx.x % 2) * kHalf});
    }
  }

  CUtensorMap rows;
  CUtensorMap cols;
  ResiduePlanes to;
  int down;
  int across;
  int planes;
  int steps;
  int together;
  int turns;
  Modulus moduli[ResidueSystem::kMaxPlanes];
};

// The ring of stages in shared memory, as one thread goes round it.
class Ring {
 public:
  __device__ Ring(const void* memory, const uint64_t* barriers)
      : memory_((__cvta_generic_to_shared(memory) + kAlignment - 1) / kAlignment * kAlignment),
        barriers_(__cvta_generic_to_shared(barriers)) {}

  __device__ uint32_t cols() const { return memory_ + turn_ % kStages * kStageBytes; }
  __device__ uint32_t rows() const { return cols() + kHalfBytes; }
  __device__ uint32_t full() const { return barriers_ + turn_ % kStages * 16; }
  __device__ uint32_t empty() const { return full() + 8; }
  __device__ void Advance() { ++turn_; }
  __device__ void AwaitFull() const { Await(full(), turn_ / kStages % 2); }
  __device__ void AwaitEmpty() const { Await(empty(), 1 - turn_ / kStages % 2); }

 private:
  __device__ static void Await(uint32_t barrier, uint32_t parity) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
        "@!done bra again; }" ::"r"(barrier),
        "r"(parity)
        : "memory");
  }

  uint32_t memory_;
  uint32_t barriers_;
  uint32_t turn_ = 0;
};

__device__ void SynchronizePair() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__device__ void Load(const Job& job, Job::Tile tile, Ring& ring) {
  const int half = blockIdx.x % 2;
  for (int step = 0; step < job.steps; ++step, ring.Advance()) {
    ring.AwaitEmpty();
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(ring.full()),
                 "n"(kStageBytes)
                 : "memory");
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(ring.rows() +
                                                                        half * kHalfBytes),
        "l"(&job.rows), "r"(step * kDepth), "r"(tile.row + half * kHalf), "r"(tile.plane),
        "r"(ring.full()), "h"(uint16_t{3})
        : "memory");
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(ring.cols()),
        "l"(&job.cols), "r"(step * kDepth), "r"(tile.col), "r"(tile.plane), "r"(ring.full())
        : "memory");
  }
}

// Tells both blocks that this group has read a stage.
__device__ void Release(uint32_t empty) {
  if (const int block = threadIdx.x % kGroupThreads; block < 2) {
    asm volatile(
        "{ .reg .b32 theirs; mapa.shared::cluster.u32 theirs, %0, %1;"
        "mbarrier.arrive.shared::cluster.b64 _, [theirs]; }" ::"r"(empty),
        "r"(block)
        : "memory");
  }
}

#define TEN_NAMES(t) \
  "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9,"
#define FOUR_SUMS(i) "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3])
#define SIXTEEN_SUMS(i) FOUR_SUMS(i), FOUR_SUMS(i + 4), FOUR_SUMS(i + 8), FOUR_SUMS(i + 12)

// Starts the product of 32 bytes of 64 columns and of all the rows.
__device__ void StartProduct(uint32_t cols, uint32_t rows, int accumulate, int32_t (&sums)[128]) {
  // Lines of 128 bytes, swizzled, in groups of 8 that lie 1024 bytes apart.
  const auto describe = [](uint32_t address) {
    return uint64_t{1} << 62 | uint64_t{1024 / 16} << 32 | 1 << 16 | (address & 0x3ffff) / 16;
  };
  // clang-format off
  asm volatile(
      "{ .reg .pred add; setp.ne.b32 add, %130, 0;"
      "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {"
      TEN_NAMES() TEN_NAMES(1) TEN_NAMES(2) TEN_NAMES(3) TEN_NAMES(4) TEN_NAMES(5) TEN_NAMES(6)
      TEN_NAMES(7) TEN_NAMES(8) TEN_NAMES(9) TEN_NAMES(10) TEN_NAMES(11)
      "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129, add; }"
      : SIXTEEN_SUMS(0), SIXTEEN_SUMS(16), SIXTEEN_SUMS(32), SIXTEEN_SUMS(48), SIXTEEN_SUMS(64),
        SIXTEEN_SUMS(80), SIXTEEN_SUMS(96), SIXTEEN_SUMS(112)
      : "l"(describe(cols)), "l"(describe(rows)), "r"(accumulate)
      : "memory");
  // clang-format on
}

__device__ void Multiply(int steps, Ring& ring, int32_t (&sums)[128]) {
  const int group = threadIdx.x / kGroupThreads;
  uint32_t before = 0;
  for (int step = 0; step < steps; ++step, ring.Advance()) {
    ring.AwaitFull();
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int byte = 0; byte < kDepth; byte += 32) {
      StartProduct(ring.cols() + group * kHalfBytes / 2 + byte, ring.rows() + byte, step + byte,
                   sums);
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
    if (step > 0) Release(before);
    before = ring.empty();
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  Release(before);
  // Keeps the compiler from reading a sum before the wait.
#pragma unroll
  for (int32_t& sum : sums) asm volatile("" : "+r"(sum)::"memory");
}

// A thread has two columns, 8 apart, and two of every 8 rows.
__device__ void Store(const Job& job, Job::Tile tile, const int32_t (&sums)[128]) {
  const Modulus modulus = job.moduli[tile.plane];
  const ResiduePlanes& to = job.to;
  const auto pack = [&](int at) {
    const auto two = [&](int i) {
      return __byte_perm(modulus.Residue(sums[i]), modulus.Residue(sums[i + 1]), 0x40);
    };
    return __byte_perm(two(at), two(at + 4), 0x5410);
  };
#pragma unroll
  for (int side = 0; side < 2; ++side) {
    const int col = tile.col + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + 8 * side;
    uint8_t* const column = to.data + (tile.plane * to.cols + col) * to.ld + threadIdx.x % 4 * 16;
#pragma unroll
    for (int row = 0; row < kEdge; row += ResiduePlanes::kRun) {
      const int at = row / 2 + 2 * side;
      if (col >= to.cols || tile.row + row >= to.rows) continue;
      *reinterpret_cast<uint4*>(column + tile.row + row) =
          make_uint4(pack(at), pack(at + 8), pack(at + 16), pack(at + 24));
    }
  }
}

__global__ void __cluster_dims__(2) __launch_bounds__(kThreads, 1)
    ProductKernel(const __grid_constant__ Job job) {
  extern __shared__ uint8_t memory[];
  __shared__ uint64_t barriers[2 * kStages];
  Ring ring(memory, barriers);
  if (threadIdx.x < 2 * kStages) {
    // A stage is filled by one warp, and emptied by four groups.
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], %1; fence.mbarrier_init.release.cluster;" ::"r"(
            ring.full() + 8 * threadIdx.x),
        "r"(threadIdx.x % 2 == 0 ? 1 : 4)
        : "memory");
  }
  SynchronizePair();
  if (__shfl_sync(~0u, threadIdx.x / kGroupThreads, 0) < 2) {
    int32_t sums[128] = {};
    job.ForMyTiles([&](Job::Tile tile) {
      Multiply(job.steps, ring, sums);
      Store(job, tile, sums);
    });
  } else if (threadIdx.x % 32 == 0) {
    job.ForMyTiles([&](Job::Tile tile) { Load(job, tile, ring); });
  }
  // The other block may still be signalling this one.
  SynchronizePair();
}

// What lies beyond the lines reads as zeros.
cudaError_t Describe(const BytePlanes& bytes, CUtensorMap& map) {
  static const auto encode = [] {
    void* found = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault);
    return reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(found);
  }();
  if (encode == nullptr) return cudaErrorSymbolNotFound;
  const auto wide = [](Index size) { return static_cast<cuuint64_t>(size); };
  const cuuint64_t sizes[] = {wide(PaddedLength(bytes.length)), wide(bytes.lines),
                              wide(bytes.planes)};
  const cuuint64_t strides[] = {sizes[0], wide(bytes.plane_bytes())};
  const cuuint32_t box[] = {kDepth, kHalf, 1};
  const cuuint32_t steps[] = {1, 1, 1};
  const CUresult result =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 3, bytes.data, sizes, strides, box, steps,
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

}  // namespace

int CountProductPairs() {
  cudaLaunchConfig_t launch{.gridDim = 2, .blockDim = kThreads, .dynamicSmemBytes = kSharedBytes};
  int pairs = 0;
  if (cudaFuncSetAttribute(ProductKernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           kSharedBytes) == cudaSuccess &&
      cudaOccupancyMaxActiveClusters(&pairs, ProductKernel, &launch) == cudaSuccess) {
    return pairs;
  }
  cudaGetLastError();
  return 0;
}

cudaError_t MultiplyToResidues(cudaStream_t stream, int pairs, const ResidueSystem& system,
                               const BytePlanes& a, const BytePlanes& b, const ResiduePlanes& to) {
  Job job{.to = to,
          .down = static_cast<int>(CeilDiv(a.lines, kEdge)),
          .across = static_cast<int>(CeilDiv(b.lines, kEdge)),
          .planes = a.planes,
          .steps = static_cast<int>(CeilDiv(a.length, kDepth)),
          .together = pairs};
  for (const cudaError_t code : {Describe(a, job.rows), Describe(b, job.cols)}) {
    if (code != cudaSuccess) return code;
  }
  for (int plane = 0; plane < a.planes; ++plane) {
    const int q = system.planes[plane].modulus;
    const int shift = std::bit_width(static_cast<unsigned>(q - 1)) - 2;
    job.moduli[plane] = {q, static_cast<int32_t>(((int64_t{1} << (32 + shift)) + q / 2) / q),
                         shift};
  }
  const Index waves = CeilDiv(job.down * job.across * job.planes, pairs);
  const Index rounds = CeilDiv(waves, CeilDiv(kStepsOfABlock, job.steps));
  job.turns = static_cast<int>(CeilDiv(waves, rounds));
  ProductKernel<<<2 * pairs * rounds, kThreads, kSharedBytes, stream>>>(job);
  return cudaGetLastError();
}

}  // namespace tilewise::gpu
