// Applies a group of the chase's reflectors to the rows of y, four sweeps at a time and with vector
// lanes across the rows. That takes 5% more than the fewest flops, where products of blocks take
// twice as many.
#include <algorithm>
#include <cstring>
#include <vector>

#include "worker/device/cpu/share_work.h"
#include "worker/device/cpu/spectral.h"
#include "worker/device/cpu/vector_loops.h"

namespace tilewise::cpu {
namespace {

constexpr Index kBlock = 4;
// The blocks of so many sweeps stay in the second-level cache while all of y passes by.
constexpr Index kTileSweeps = 128;

// For each block of a tile, H₀·H₁·H₂·H₃ = I − W·Vᴴ. Both are stored row after row.
template <Scalar T>
class Blocks {
 public:
  explicit Blocks(Index width)
      : width_(width), values_(2 * kTileSweeps * 2 * (width + kBlock - 1)) {}

  Index width() const { return width_; }
  Index rows() const { return width_ + kBlock - 1; }
  // `step` is 0 or 1.
  const T* V(Index block, Index step) const { return &values_[Start(block, step)]; }
  const T* W(Index block, Index step) const { return V(block, step) + kBlock * rows(); }

  void Build(ConstView tile) {
    std::ranges::fill(values_, T{});
    for (Index column = 0; column < tile.cols; ++column) {
      for (const Index step : {0, 1}) {
        Append(tile.as<T>() + column * tile.ld + step * width_, column % kBlock,
               &values_[Start(column / kBlock, step)]);
      }
    }
  }

 private:
  Index Start(Index block, Index step) const { return (2 * block + step) * 2 * kBlock * rows(); }

  // w_c = τ·(v_c − W·Vᴴ·v_c)
  void Append(const T* reflector, Index c, T* v) const {
    T* const w = v + kBlock * rows();
    T overlaps[kBlock] = {};
    for (Index i = 0; i < width_; ++i) {
      const T entry = i == 0 ? T{1} : reflector[i];
      T* const row = v + (i + c) * kBlock;
      for (Index a = 0; a < kBlock; ++a) overlaps[a] += Conjugate(row[a]) * entry;
      row[c] = entry;
    }
    for (Index i = 0; i < rows(); ++i) {
      T entry = v[i * kBlock + c];
      for (Index a = 0; a < c; ++a) entry -= w[i * kBlock + a] * overlaps[a];
      w[i * kBlock + c] = reflector[0] * entry;
    }
  }

  const Index width_;
  std::vector<T> values_;
};

// A few rows of y, packed column after column. A column is three vectors of real numbers, or one of
// real parts and one of imaginary parts; the sums of a block then fit 16 registers.
template <Scalar T, int kVectorBytes>
class Strip {
 public:
  using R = Real<T>;
  static constexpr Index kLanes = kVectorBytes / sizeof(R);
  static constexpr int kVectors = kIsComplex<T> ? 2 : 3;
  static constexpr Index kRows = kIsComplex<T> ? kLanes : kVectors * kLanes;

  explicit Strip(const Blocks<T>& blocks)
      : blocks_(blocks), columns_(kTileSweeps + 2 * blocks.width()) {}

  // `y` has at most kRows rows. The rows below it are asked for meanwhile.
  void Run(Index sweeps, View y) {
    Pack(y);
    const Index count = CeilDiv(sweeps, kBlock);
    const Index fetched = CeilDiv(y.cols, count);
    for (Index block = count - 1; block >= 0; --block) {
      for (Index j = block * fetched; j < std::min(y.cols, (block + 1) * fetched); ++j) {
        const auto* const next = reinterpret_cast<const char*>(y.as<T>() + j * y.ld + y.rows);
        for (Index byte = 0; byte < kRows * Index{sizeof(T)}; byte += kCacheLine) {
          PrefetchToL2(next + byte + kCacheLine - 1);
        }
      }
      for (const Index step : {0, 1}) {
        Apply(blocks_.V(block, step), blocks_.W(block, step),
              &columns_[block * kBlock + step * blocks_.width()]);
      }
    }
    Unpack(y);
  }

 private:
  using Vector [[gnu::vector_size(kVectorBytes)]] = R;
  struct alignas(kVectorBytes) Column {
    Vector part[kVectors];
  };

  void Pack(ConstView y) {
    std::fill(columns_.begin() + (y.rows == kRows ? y.cols : 0), columns_.end(), Column{});
    for (Index j = 0; j < y.cols; ++j) {
      const T* const from = y.as<T>() + j * y.ld;
      if constexpr (kIsComplex<T>) {
        for (Index i = 0; i < y.rows; ++i) {
          columns_[j].part[0][i] = from[i].real();
          columns_[j].part[1][i] = from[i].imag();
        }
      } else {
        Copy(from, &columns_[j], y.rows);
      }
    }
  }

  void Unpack(View y) const {
    for (Index j = 0; j < y.cols; ++j) {
      T* const to = y.as<T>() + j * y.ld;
      if constexpr (kIsComplex<T>) {
        for (Index i = 0; i < y.rows; ++i) to[i] = {columns_[j].part[0][i], columns_[j].part[1][i]};
      } else {
        Copy(&columns_[j], to, y.rows);
      }
    }
  }

  // A constant size needs no call.
  static void Copy(const void* from, void* to, Index rows) {
    rows == kRows ? std::memcpy(to, from, sizeof(Column)) : std::memcpy(to, from, rows * sizeof(T));
  }

  // sum += x·factor
  static void AddProduct(const Column& x, T factor, Column& sum) {
    for (int p = 0; p < kVectors; ++p) sum.part[p] += x.part[p] * std::real(factor);
    if constexpr (kIsComplex<T>) {
      sum.part[0] -= x.part[1] * factor.imag();
      sum.part[1] += x.part[0] * factor.imag();
    }
  }

  // y −= (y·V)·Wᴴ
  void Apply(const T* __restrict v, const T* __restrict w, Column* __restrict y) const {
    const Index rows = blocks_.rows();
    Column sums[kBlock] = {};
    for (Index i = 0; i < rows; ++i) {
      for (Index c = 0; c < kBlock; ++c) AddProduct(y[i], v[i * kBlock + c], sums[c]);
    }
    for (Column& sum : sums) {
      for (Vector& part : sum.part) part = -part;
    }
    for (Index i = 0; i < rows; ++i) {
      Column column;
      for (int p = 0; p < kVectors; ++p) column.part[p] = y[i].part[p];
      for (Index c = 0; c < kBlock; ++c) AddProduct(sums[c], Conjugate(w[i * kBlock + c]), column);
      for (int p = 0; p < kVectors; ++p) y[i].part[p] = column.part[p];
    }
  }

  const Blocks<T>& blocks_;
  std::vector<Column> columns_;
};

// The last sweeps come first.
template <Scalar T, int kVectorBytes>
void Undo(ConstView group, View y) {
  using Rows = Strip<T, kVectorBytes>;
  Blocks<T> blocks(group.rows / 2);
  Rows strip(blocks);
  for (Index first = (group.cols - 1) / kTileSweeps * kTileSweeps; first >= 0;
       first -= kTileSweeps) {
    const Index sweeps = std::min(kTileSweeps, group.cols - first);
    blocks.Build(group.Cols(first, sweeps));
    const View reached = y.Cols(first, std::min(sweeps + group.rows, y.cols - first));
    for (Index row = 0; row < y.rows; row += Rows::kRows) {
      strip.Run(sweeps, reached.Rows(row, std::min(Rows::kRows, y.rows - row)));
    }
  }
}

template <Scalar T>
[[gnu::target("avx512f,fma"), gnu::flatten]] void UndoWithAvx512(ConstView group, View y) {
  Undo<T, 64>(group, y);
}

template <Scalar T>
[[gnu::target("avx2,fma"), gnu::flatten]] void UndoWithAvx2(ConstView group, View y) {
  Undo<T, 32>(group, y);
}

}  // namespace

void UndoChase(ConstView group, View y) {
  // Whole strips for each type and width of vectors.
  constexpr Index kShare = 48;
  ShareWork(CeilDiv(y.rows, kShare), y.shape().elements(), [&](Index begin, Index end) {
    const View mine = y.Rows(begin * kShare, std::min(y.rows, end * kShare) - begin * kShare);
    Dispatch(y.type, [&]<Scalar T>() {
      if (__builtin_cpu_supports("avx512f")) return UndoWithAvx512<T>(group, mine);
      if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return UndoWithAvx2<T>(group, mine);
      }
      Undo<T, 16>(group, mine);
    });
  });
}

}  // namespace tilewise::cpu
