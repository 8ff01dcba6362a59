#include "worker/linalg/spectral/deflation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace tilewise {
namespace {

struct Row {
  Index target;
  double pole;
  double weight;
  double first;
  double last;
  Index link = -1;  // among the deflated rows
  double cosine = 1;
  double sine = 0;
  bool linked = false;
};

// With β the coupling, the matrix is its halves plus |β|·u·uᵀ, where u is 1 and sign(β) at the
// tear.
std::vector<Row> SortedRows(const Merge& merge, const Spectra& halves) {
  const double root = std::sqrt(std::abs(merge.coupling));
  std::vector<Index> order(merge.end - merge.start);
  std::iota(order.begin(), order.end(), merge.start);
  std::ranges::stable_sort(order, {}, [&](Index i) { return halves.values[i]; });
  std::vector<Row> rows;
  rows.reserve(order.size());
  for (const Index i : order) {
    const double signed_root = std::copysign(root, merge.coupling);
    rows.push_back(
        i < merge.middle
            ? Row{i, halves.values[i], root * halves.last[i], halves.first[i], 0}
            : Row{i, halves.values[i], signed_root * halves.first[i], 0, halves.last[i]});
  }
  return rows;
}

// Moves all of `lower`'s weight to `upper` by a rotation, if what that puts beside the diagonal is
// small. Returns whether it did.
bool Rotate(Row& lower, Row& upper, double tolerance) {
  const double length = std::sqrt(lower.weight * lower.weight + upper.weight * upper.weight);
  const double cosine = upper.weight / length;
  const double sine = -lower.weight / length;
  const double gap = upper.pole - lower.pole;
  if (std::abs(gap * cosine * sine) > tolerance) return false;
  upper.pole = lower.pole + gap * cosine * cosine;
  lower.pole += gap * sine * sine;
  upper.weight = length;
  for (double Row::* entry : {&Row::first, &Row::last}) {
    const double before = lower.*entry;
    lower.*entry = cosine * before + sine * upper.*entry;
    upper.*entry = cosine * upper.*entry - sine * before;
  }
  upper.cosine = cosine;
  upper.sine = sine;
  lower.linked = true;
  return true;
}

}  // namespace

void Deflate(const Merge& merge, const Spectra& halves, double tolerance,
             MergeTable<double> table) {
  const double all_weights = std::sqrt(2 * std::abs(merge.coupling));
  std::vector<Row> active;
  std::vector<Row> deflated;
  for (Row& row : SortedRows(merge, halves)) {
    if (std::abs(row.weight) * all_weights <= tolerance) {
      deflated.push_back(row);
      continue;
    }
    if (!active.empty() && Rotate(active.back(), row, tolerance)) {
      row.link = std::ssize(deflated);
      deflated.push_back(active.back());
      active.pop_back();
    }
    active.push_back(row);
  }
  const Index count = std::ssize(active);
  for (Index i = merge.start; i < merge.end; ++i) {
    const Index place = i - merge.start;
    const Row& row = place < count ? active[place] : deflated[place - count];
    table[kMergeStart][i] = static_cast<double>(merge.start);
    table[kMergeActive][i] = static_cast<double>(count);
    table[kPole][i] = row.pole;
    table[kWeight][i] = row.weight;
    table[kFirstIn][i] = row.first;
    table[kLastIn][i] = row.last;
    table[kTarget][i] = static_cast<double>(row.target);
    table[kLink][i] = static_cast<double>(row.link < 0 ? -1 : merge.start + count + row.link);
    table[kCosine][i] = row.cosine;
    table[kSine][i] = row.sine;
    table[kLinked][i] = row.linked ? 1 : 0;
  }
}

}  // namespace tilewise
