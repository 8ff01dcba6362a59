// The local kernels of products in integers (the Ozaki-II scheme): Stream::tensor().
//
// Each row of A and column of B is scaled by a power of two and rounded to integers. Their residues
// are bytes, which multiply exactly, and the Chinese remainder theorem rebuilds the result. Every
// backend gives the same bits, but for TakeNorms and MultiplyAndRebuild. No argument is empty.
#pragma once

#include <cstdint>

#include "core/product/emulation.h"
#include "core/view.h"

namespace tilewise {

// Element i of line l lies l·line_step + i·step elements after `data`.
struct LineSet {
  static LineSet RowsOf(Op op, ConstView view) {
    if (op == Op::kNone) return {view.data, view.type, view.rows, view.cols, 1, view.ld, false};
    return {view.data, view.type, view.cols, view.rows, view.ld, 1, op == Op::kAdjoint};
  }
  static LineSet ColumnsOf(Op op, ConstView view) {
    const LineSet rows = RowsOf(op, view);
    return {rows.data, rows.type,      rows.length,   rows.lines,
            rows.step, rows.line_step, rows.conjugate};
  }

  LineSet Sub(Index first, Index count) const {
    return {
        data + first * line_step * SizeOf(type), type, count, length, line_step, step, conjugate};
  }

  const std::byte* data = nullptr;
  ScalarType type = ScalarType::kFloat64;
  Index lines = 0;
  Index length = 0;
  Index line_step = 0;
  Index step = 0;
  bool conjugate = false;
};

// Line l is scaled by the largest power of two that keeps bounds[l] at or below `reach`.
struct LineScales {
  LineScales From(Index first) const { return {bounds + first, reach}; }

  const double* bounds = nullptr;
  double reach = 0;
};

// For each plane, PaddedLines(lines) lines of PaddedLength(length) bytes, with zeros as padding.
struct BytePlanes {
  int64_t plane_bytes() const { return PaddedLines(all_lines) * PaddedLength(length); }
  // For products alone. `first` is a number of lines that needs no padding.
  BytePlanes Sub(Index first, Index count) const {
    return {data + first * PaddedLength(length), count, length, planes, all_lines};
  }

  int8_t* data = nullptr;
  Index lines = 0;
  Index length = 0;
  int planes = 0;
  Index all_lines = lines;
};

// For each plane, a column-major matrix of PaddedLines(rows)×PaddedLines(cols).
struct SumPlanes {
  // Sums of more products than this need a Shrink in between.
  static constexpr Index kMaxTerms = 65536;

  Index ld() const { return PaddedLines(rows); }
  Index plane_elements() const { return ld() * PaddedLines(cols); }

  int32_t* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  int planes = 0;
};

// to = α·product + β·from. β = 0 never reads `from`, which may be `to`.
struct Blend {
  static constexpr Index kWhole = Index{1} << 62;

  Blend Sub(Rect rect) const {
    return {alpha, beta, from.Sub(rect), to.Sub(rect), diagonal + rect.row - rect.col};
  }

  Coefficient alpha;
  Coefficient beta;
  ConstView from;
  View to;
  // Element (i, j) is left alone if j − i is above this.
  Index diagonal = kWhole;
};

class TensorKernels {
 public:
  virtual ~TensorKernels() = default;

  // Sets norms[l] to line l's 2-norm, and raises *unevenness to its residue::LineSums::Unevenness.
  virtual void TakeNorms(const LineSet& lines, double* norms, double* unevenness) = 0;
  // Raises largest[l] to line l's largest real or imaginary part, with NaN as infinity, and
  // fineness[l] to the largest residue::Fineness of those.
  virtual void Measure(const LineSet& lines, double* largest, double* fineness) = 0;
  // One plane of residue::Gauge values, for the elements that residue::SampleAt picks.
  virtual void Gauge(const LineSet& lines, const double* norms, const BytePlanes& to) = 0;
  virtual void Split(const LineSet& lines, LineScales scales, const ResidueSystem& system,
                     const BytePlanes& to) = 0;
  // Plane by plane, sums(i, j) = or += Σ a(i, l)·b(j, l).
  virtual void Multiply(const BytePlanes& a, const BytePlanes& b, bool accumulate,
                        const SumPlanes& sums) = 0;
  // Lowers *least to the least sum of one plane.
  virtual void FindLeast(const SumPlanes& sums, int32_t* least) = 0;
  // Replaces each sum by a small one with the same residue.
  virtual void Shrink(const ResidueSystem& system, const SumPlanes& sums) = 0;
  // The product is rounded once, to the nearest number of the result's type.
  virtual void Rebuild(const ResidueSystem& system, const SumPlanes& sums, LineScales rows,
                       LineScales cols, const Blend& result) = 0;
  // The bytes of a sum on its way through MultiplyAndRebuild.
  virtual int sum_bytes() { return sizeof(int32_t); }
  // For lines no longer than kMaxEmulatedDepth. It may use the memory of `sums` in any way, and
  // round a near tie or a subnormal number to the other side.
  virtual void MultiplyAndRebuild(const ResidueSystem& system, const BytePlanes& a,
                                  const BytePlanes& b, const SumPlanes& sums, LineScales rows,
                                  LineScales cols, const Blend& result) {
    Multiply(a, b, /*accumulate=*/false, sums);
    Rebuild(system, sums, rows, cols, result);
  }
};

}  // namespace tilewise
