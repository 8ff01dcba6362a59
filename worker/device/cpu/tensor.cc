#include <cblas.h>

#include <algorithm>
#include <vector>

#include "worker/device/cpu/families.h"
#include "worker/device/cpu/share_work.h"
#include "worker/device/cpu/vector_loops.h"
#include "worker/device/residue_math.h"

namespace tilewise {
namespace {

// Sums of so many products of bytes are exact in float32.
constexpr Index kExactEdge = 1024;
constexpr Index kRun = PaddedLength(1);
constexpr Index kBand = PaddedLines(1);

// Visits runs of kRun elements, so that neighbouring lines share their cache lines.
void ForEachRun(const BytePlanes& to, absl::FunctionRef<void(Index line, Index first)> visit) {
  ShareWork(PaddedLines(to.lines) / kBand, to.planes * to.plane_bytes(),
            [&](Index begin, Index end) {
              for (Index band = begin * kBand; band < end * kBand; band += kBand) {
                for (Index first = 0; first < to.length; first += kRun) {
                  for (Index line = band; line < band + kBand; ++line) visit(line, first);
                }
              }
            });
}

template <int kParts, int kWords>
void SplitAs(const LineSet& lines, LineScales scales, const ResidueSystem& system,
             const BytePlanes& to) {
  const residue::Elements<kParts> elements(lines);
  const residue::SplitTable table(system, kWords);
  ForEachRun(to, [&](Index line, Index first) {
    const int shift = line < lines.lines ? residue::ShiftOf(scales, line) : 0;
    uint32_t words[kRun][kParts][kWords];
    for (Index i = 0; i < kRun; ++i) {
      for (int part = 0; part < kParts; ++part) {
        residue::ToWords(elements(line, first + i, part), shift, words[i][part]);
      }
    }
    WithWideVectors([&] {
      int8_t* run = to.data + line * PaddedLength(to.length) + first;
      for (int index = 0; index < table.count; ++index, run += to.plane_bytes()) {
        const residue::SplitPlane plane = table.planes[index];
        for (Index i = 0; i < kRun; ++i) run[i] = static_cast<int8_t>(ResidueOf(words[i], plane));
      }
    });
  });
}

template <int kParts, int kWords>
void RebuildAs(const ResidueSystem& system, const SumPlanes& sums, LineScales rows, LineScales cols,
               const Blend& result) {
  const residue::RebuildTable table(system);
  const residue::Blender<kParts> blender(result);
  ShareColumns({sums.rows, sums.cols}, [&](Index j, Index first, Index count) {
    for (Index begin = first; begin < first + count; begin += kRun) {
      const Index length = std::min(kRun, first + count - begin);
      residue::Rebuilder<kWords> rebuilt[kRun][kParts];
      for (int index = 0; index < table.count; ++index) {
        const int32_t* run = sums.data + index * sums.plane_elements() + j * sums.ld() + begin;
        for (Index i = 0; i < length; ++i) {
          const uint32_t small = Shrunk(run[i], table.planes[index]);
          for (int part = 0; part < kParts; ++part)
            rebuilt[i][part].Add(small, table.planes[index], part);
        }
      }
      for (Index i = 0; i < length; ++i) {
        blender.Store(begin + i, j, rebuilt[i], table,
                      -residue::ShiftOf(rows, begin + i) - residue::ShiftOf(cols, j));
      }
    }
  });
}

// A block of one plane, with a column for each line.
void Widen(const BytePlanes& from, int plane, Rect block, std::vector<float>& to) {
  to.resize(block.rows * block.cols);
  const Index ld = PaddedLength(from.length);
  const int8_t* const corner = from.data + plane * from.plane_bytes() + block.col * ld + block.row;
  WithWideVectors([&] {
    for (Index j = 0; j < block.cols; ++j)
      std::copy_n(corner + j * ld, block.rows, &to[j * block.rows]);
  });
}

class CpuTensor final : public TensorKernels {
 public:
  void TakeNorms(const LineSet& lines, double* norms, double* unevenness) override {
    std::vector<residue::LineSums> sums(lines.lines);
    residue::DispatchParts(lines.type, [&]<int kParts>() {
      const residue::Elements<kParts> elements(lines);
      ForEachRun({nullptr, lines.lines, lines.length, 1}, [&](Index line, Index first) {
        for (Index i = first; line < lines.lines && i < first + kRun; ++i) {
          kParts == 1 ? sums[line].Add(elements(line, i, 0))
                      : sums[line].Add(elements(line, i, 0), elements(line, i, 1));
        }
      });
    });
    for (Index line = 0; line < lines.lines; ++line) {
      norms[line] = std::sqrt(sums[line].squares);
      *unevenness = std::max(*unevenness, sums[line].Unevenness(lines.length));
    }
  }

  void Measure(const LineSet& lines, double* largest, double* fineness) override {
    residue::DispatchParts(lines.type, [&]<int kParts>() {
      const residue::Elements<kParts> elements(lines);
      ForEachRun({nullptr, lines.lines, lines.length, 1}, [&](Index line, Index first) {
        for (Index i = first; line < lines.lines && i < first + kRun; ++i) {
          elements.Measure(line, i, largest[line], fineness[line]);
        }
      });
    });
  }

  void Gauge(const LineSet& lines, const double* norms, const BytePlanes& to) override {
    residue::DispatchParts(lines.type, [&]<int kParts>() {
      const residue::Elements<kParts> elements(lines);
      ForEachRun(to, [&](Index line, Index first) {
        const double factor = line < to.lines ? residue::GaugeFactor(norms[line], lines.length) : 0;
        for (Index i = first; i < first + kRun; ++i) {
          const Index at = residue::SampleAt(i, lines.length);
          const int8_t size = residue::Gauge(elements(line, at, 0),
                                             kParts == 2 ? elements(line, at, 1) : 0, factor);
          to.data[line * PaddedLength(to.length) + i] = i < to.length ? size : int8_t{0};
        }
      });
    });
  }

  void Split(const LineSet& lines, LineScales scales, const ResidueSystem& system,
             const BytePlanes& to) override {
    residue::DispatchParts(lines.type, [&]<int kParts>() {
      residue::DispatchWords(residue::WordsFor(std::log2(scales.reach)), [&]<int kWords>() {
        SplitAs<kParts, kWords>(lines, scales, system, to);
      });
    });
  }

  void Multiply(const BytePlanes& a, const BytePlanes& b, bool accumulate,
                const SumPlanes& sums) override {
    if (!accumulate) std::fill_n(sums.data, sums.planes * sums.plane_elements(), 0);
    Floats floats;
    for (int plane = 0; plane < sums.planes; ++plane) {
      for (Index j = 0; j < sums.cols; j += kExactEdge) {
        for (Index i = 0; i < sums.rows; i += kExactEdge) {
          const Rect block =
              Intersect({i, j, kExactEdge, kExactEdge}, {0, 0, sums.rows, sums.cols});
          AddBlock(a, b, plane, block, sums, floats);
        }
      }
    }
  }

  void FindLeast(const SumPlanes& sums, int32_t* least) override {
    for (Index j = 0; j < sums.cols; ++j) {
      const int32_t* const column = sums.data + j * sums.ld();
      *least = std::min(*least, *std::min_element(column, column + sums.rows));
    }
  }

  void Shrink(const ResidueSystem& system, const SumPlanes& sums) override {
    const residue::RebuildTable table(system);
    for (int plane = 0; plane < sums.planes; ++plane) {
      for (int32_t& sum :
           std::span(sums.data + plane * sums.plane_elements(), sums.plane_elements())) {
        sum = static_cast<int32_t>(Shrunk(sum, table.planes[plane]));
      }
    }
  }

  void Rebuild(const ResidueSystem& system, const SumPlanes& sums, LineScales rows, LineScales cols,
               const Blend& result) override {
    residue::DispatchParts(result.to.type, [&]<int kParts>() {
      residue::DispatchWords(residue::WordsFor(system.bits), [&]<int kWords>() {
        RebuildAs<kParts, kWords>(system, sums, rows, cols, result);
      });
    });
  }

 private:
  struct Floats {
    std::vector<float> a;
    std::vector<float> b;
    std::vector<float> product;
  };

  static void AddBlock(const BytePlanes& a, const BytePlanes& b, int plane, Rect block,
                       const SumPlanes& sums, Floats& floats) {
    const auto m = static_cast<int>(block.rows);
    const auto n = static_cast<int>(block.cols);
    floats.product.resize(block.rows * block.cols);
    for (Index first = 0; first < a.length; first += kExactEdge) {
      const auto k = static_cast<int>(std::min(kExactEdge, a.length - first));
      Widen(a, plane, {first, block.row, k, m}, floats.a);
      Widen(b, plane, {first, block.col, k, n}, floats.b);
      cblas_sgemm(CblasColMajor, CblasTrans, CblasNoTrans, m, n, k, 1, floats.a.data(), k,
                  floats.b.data(), k, 0, floats.product.data(), m);
      for (Index j = 0; j < n; ++j) {
        int32_t* const column =
            sums.data + plane * sums.plane_elements() + (block.col + j) * sums.ld() + block.row;
        for (Index i = 0; i < m; ++i) column[i] += static_cast<int32_t>(floats.product[i + j * m]);
      }
    }
  }
};

}  // namespace

std::unique_ptr<TensorKernels> NewCpuTensor(Stream&) { return std::make_unique<CpuTensor>(); }

}  // namespace tilewise
