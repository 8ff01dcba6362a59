// Products in integers. They are here to be exact, and are much slower than native ones.
#include <cstddef>

#include "worker/device/residue_math.h"
#include "worker/device/sycl/launch.h"

namespace tilewise::on_sycl {
namespace {

// Visits each byte of a plane, with its padding, as visit(i, line).
void ForEachByte(SyclStream& stream, const BytePlanes& planes, auto visit) {
  ForEach(stream, {PaddedLength(planes.length), PaddedLines(planes.lines)}, visit);
}

class SyclTensor final : public TensorKernels {
 public:
  explicit SyclTensor(SyclStream& stream) : stream_(stream), table_(stream) {}

  void TakeNorms(const LineSet& lines, double* norms, double* unevenness) override {
    ForEach(stream_, lines.type, {lines.lines, 1}, [=]<typename E>(E, Index line, Index) {
      const residue::Elements<kParts<E>> elements(lines);
      residue::LineSums sums;
      for (Index i = 0; i < lines.length; ++i) {
        kParts<E> == 1 ? sums.Add(elements(line, i, 0))
                       : sums.Add(elements(line, i, 0), elements(line, i, 1));
      }
      norms[line] = std::sqrt(sums.squares);
      RaiseMagnitude(*unevenness, sums.Unevenness(lines.length));
    });
  }

  void Measure(const LineSet& lines, double* largest, double* fineness) override {
    ForEach(stream_, lines.type, {lines.lines, 1}, [=]<typename E>(E, Index line, Index) {
      const residue::Elements<kParts<E>> elements(lines);
      for (Index i = 0; i < lines.length; ++i) {
        elements.Measure(line, i, largest[line], fineness[line]);
      }
    });
  }

  void Gauge(const LineSet& lines, const double* norms, const BytePlanes& to) override {
    ForEachByte(stream_, to, [=](Index i, Index line) {
      int8_t& size = to.data[line * PaddedLength(to.length) + i] = 0;
      if (i >= to.length || line >= to.lines) return;
      residue::DispatchParts(lines.type, [&]<int kCount>() {
        const residue::Elements<kCount> elements(lines);
        const Index at = residue::SampleAt(i, lines.length);
        size = residue::Gauge(elements(line, at, 0), kCount == 2 ? elements(line, at, 1) : 0,
                              residue::GaugeFactor(norms[line], lines.length));
      });
    });
  }

  void Split(const LineSet& lines, LineScales scales, const ResidueSystem& system,
             const BytePlanes& to) override {
    residue::DispatchWords(residue::WordsFor(std::log2(scales.reach)), [&]<int kWords>() {
      const auto* const table = UploadTable(residue::SplitTable(system, kWords));
      ForEachByte(stream_, to, [=](Index i, Index line) {
        residue::DispatchParts(lines.type, [&]<int kCount>() {
          const residue::Elements<kCount> elements(lines);
          const int shift = line < lines.lines ? residue::ShiftOf(scales, line) : 0;
          uint32_t words[kCount][kWords];
          for (int p = 0; p < kCount; ++p) residue::ToWords(elements(line, i, p), shift, words[p]);
          int8_t* byte = to.data + line * PaddedLength(to.length) + i;
          for (int k = 0; k < table->count; ++k, byte += to.plane_bytes()) {
            *byte = static_cast<int8_t>(ResidueOf(words, table->planes[k]));
          }
        });
      });
    });
  }

  void Multiply(const BytePlanes& a, const BytePlanes& b, bool accumulate,
                const SumPlanes& sums) override {
    const Index ld = PaddedLength(a.length);
    ForEach(stream_, {sums.rows, sums.cols * sums.planes}, [=](Index i, Index column) {
      const Index plane = column / sums.cols;
      const Index j = column % sums.cols;
      const int8_t* const x = a.data + plane * a.plane_bytes() + i * ld;
      const int8_t* const y = b.data + plane * b.plane_bytes() + j * ld;
      int32_t& stored = sums.data[plane * sums.plane_elements() + j * sums.ld() + i];
      int32_t sum = accumulate ? stored : 0;
      for (Index k = 0; k < a.length; ++k) sum += x[k] * y[k];
      stored = sum;
    });
  }

  void FindLeast(const SumPlanes& sums, int32_t* least) override {
    ForEach(stream_, {sums.rows, 1}, [=](Index i, Index) {
      int32_t mine = sums.data[i];
      for (Index j = 1; j < sums.cols; ++j) mine = std::min(mine, sums.data[i + j * sums.ld()]);
      Atomic<int32_t>(*least).fetch_min(mine);
    });
  }

  void Shrink(const ResidueSystem& system, const SumPlanes& sums) override {
    const auto* const table = UploadTable(residue::RebuildTable(system));
    ForEach(stream_, {sums.plane_elements(), sums.planes}, [=](Index i, Index plane) {
      int32_t& sum = sums.data[plane * sums.plane_elements() + i];
      sum = static_cast<int32_t>(Shrunk(sum, table->planes[plane]));
    });
  }

  void Rebuild(const ResidueSystem& system, const SumPlanes& sums, LineScales rows, LineScales cols,
               const Blend& result) override {
    const auto* const table = UploadTable(residue::RebuildTable(system));
    residue::DispatchWords(residue::WordsFor(system.bits), [&]<int kWords>() {
      ForEach(stream_, {sums.rows, sums.cols}, [=](Index i, Index j) {
        residue::DispatchParts(result.to.type, [&]<int kCount>() {
          residue::Rebuilder<kWords> parts[kCount];
          for (int k = 0; k < table->count; ++k) {
            const residue::RebuildPlane& plane = table->planes[k];
            const int32_t sum = sums.data[k * sums.plane_elements() + j * sums.ld() + i];
            for (int p = 0; p < kCount; ++p) parts[p].Add(Shrunk(sum, plane), plane, p);
          }
          const int shift = residue::ShiftOf(rows, i) + residue::ShiftOf(cols, j);
          residue::Blender<kCount>(result).Store(i, j, parts, *table, -shift);
        });
      });
    });
  }

 private:
  // Leaves out the planes that are not in use.
  template <typename Table>
  const Table* UploadTable(const Table& table) {
    const size_t bytes = offsetof(Table, planes) + table.count * sizeof(table.planes[0]);
    return reinterpret_cast<const Table*>(
        Upload(stream_, std::as_bytes(std::span(&table, 1)).first(bytes), table_));
  }

  SyclStream& stream_;
  Workspace table_;
};

}  // namespace

std::unique_ptr<TensorKernels> NewTensor(SyclStream& stream) {
  return std::make_unique<SyclTensor>(stream);
}

}  // namespace tilewise::on_sycl
