// Block-cyclic distributions: which rank owns an element, and where that rank keeps it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/cost/device_profile.h"
#include "core/scalar.h"
#include "core/shape.h"

namespace tilewise {

// P×Q ranks, numbered along the rows.
struct Grid {
  int rows = 1;
  int cols = 1;

  static Grid NearSquare(int ranks);  // rows ≤ cols
  int ranks() const { return rows * cols; }
  int RowOf(int rank) const { return rank / cols; }
  int ColOf(int rank) const { return rank % cols; }
  friend bool operator==(const Grid&, const Grid&) = default;
};

// The set of ranks over which the indices of one axis are dealt.
enum class Spread {
  kNone,      // every rank has every index
  kGridRows,  // the P rows of the grid
  kGridCols,  // the Q columns of the grid
  kWorld,     // all ranks
  kDigit,     // one dimension of some other grid
};

// A rank's place along one dimension of a grid is ⌊rank / stride⌋ mod count.
struct Digit {
  int stride = 1;
  int count = 1;

  friend bool operator==(const Digit&, const Digit&) = default;
};

// `length` consecutive indices that start at `from` on one side of a copy and at `to` on the other.
struct Run {
  Index from = 0;
  Index to = 0;
  Index length = 0;

  friend bool operator==(const Run&, const Run&) = default;
};

// The indices [0, size), dealt in blocks to `parts()` parts. Index i belongs to part
// ⌊(offset + i) / block⌋ mod parts; `offset` lets a window keep its parent's owners.
struct Axis {
  Index size = 0;
  Index block = 1;
  Spread spread = Spread::kNone;
  Grid grid;
  Index offset = 0;
  Digit own_digit = {};  // only for Spread::kDigit

  Digit digit() const;
  int parts() const { return digit().count; }
  // The part that `rank` holds.
  int PartOf(int rank) const { return rank / digit().stride % parts(); }
  int Owner(Index index) const { return static_cast<int>((offset + index) / block % parts()); }
  // How many of `part`'s indices are below `index`. For one that it owns, that is the local index.
  Index LocalBefore(Index index, int part) const;
  Index LocalSize(int part) const { return LocalBefore(size, part); }
  Index MaxLocalSize() const;
  Index GlobalIndex(Index local, int part) const;
  Axis Sub(Index first, Index count) const {
    return {count, block, spread, grid, offset + first, own_digit};
  }
  // The same indices, held whole by every rank.
  Axis Replicated() const { return {size, block, Spread::kNone, grid, 0}; }
  // `part`'s indices, from global to local.
  std::vector<Run> Runs(int part) const;
};

// Whether every rank holds the same indices of both axes.
bool Aligned(const Axis& a, const Axis& b);

// The indices that both parts own, from `from`'s local numbering to `to`'s, in ascending order.
std::vector<Run> SharedRuns(const Axis& from, int from_part, const Axis& to, int to_part);

Index TotalLength(const std::vector<Run>& runs);

// Each rank keeps the rows and columns that it owns as one column-major matrix.
struct Distribution {
  Axis rows;
  Axis cols;

  const Grid& grid() const { return rows.grid; }
  Shape shape() const { return {rows.size, cols.size}; }
  Shape LocalShape(int rank) const;
  Shape MaxLocalShape() const { return {rows.MaxLocalSize(), cols.MaxLocalSize()}; }
  // What `rank` owns of a rectangle is always one rectangle of its local matrix.
  Rect LocalRect(Rect rect, int rank) const;
  Distribution Sub(Rect rect) const {
    return {rows.Sub(rect.row, rect.rows), cols.Sub(rect.col, rect.cols)};
  }
  Distribution Transposed() const { return {cols, rows}; }
  // The distribution of op(A), if no element moves.
  Distribution After(Op op) const { return op == Op::kNone ? *this : Transposed(); }
  // How many ranks hold each element.
  int copies() const { return grid().ranks() / (rows.parts() * cols.parts()); }
  // Numbers the ranks that hold the same elements, from 0 to copies() − 1.
  int CopyOf(int rank) const;
};

bool Aligned(const Distribution& a, const Distribution& b);

enum class Layout { kGrid, kTall, kWide, kReplicated };

struct MatrixSpec {
  ScalarType type = ScalarType::kFloat64;
  Shape shape;
  Layout layout = Layout::kGrid;
  // Above 0, this is an L-BFGS history that keeps so many pairs of such matrices.
  int history_slots = 0;

  friend bool operator==(const MatrixSpec&, const MatrixSpec&) = default;
};

// The speeds of one rank. 0 is one that is not known, or integer products that it lacks.
struct Rates {
  double latency_seconds = 0;
  double bytes_per_second = 0;
  double flops_per_second = 0;
  double memory_bytes_per_second = 0;
  double single_flops_per_second = 0;
  double integer_ops_per_second = 0;
};

// All that plans and distributions need to know of a pool.
struct PoolShape {
  Grid grid;
  Index block = 256;
  DeviceProfile device = {};
  // What a rank's device may give to matrices and workspace; 0 if that is not known.
  int64_t memory_bytes = 0;
  // What a rank may use of its host beside that.
  int64_t host_memory_bytes = 0;
  // What a rank's matrices take now. Workspace that only makes a step faster leaves that alone.
  int64_t held_bytes = 0;
  Rates rates = {};

  // Whether matrices overflow from the device into host memory, which can then hold them all.
  bool overflows() const { return host_memory_bytes > memory_bytes; }
  int64_t capacity_bytes() const { return std::max(memory_bytes, host_memory_bytes); }
  Layout ChooseLayout(Shape shape) const;
  Distribution Distribute(Shape shape, Layout layout) const;
  Distribution Distribute(const MatrixSpec& spec) const {
    return Distribute(spec.shape, spec.layout);
  }
  // The size of the largest shard.
  int64_t BytesPerRank(const MatrixSpec& spec) const;
};

}  // namespace tilewise
