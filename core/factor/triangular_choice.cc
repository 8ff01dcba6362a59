#include "core/factor/triangular_choice.h"

#include <algorithm>

namespace tilewise {
namespace {

constexpr Index kFewColumns = 32;

// The matrix that the updates go to, from the left.
Distribution Updated(const Distribution& a, const Distribution& b, Stationary stationary) {
  return stationary == Stationary::kA ? Distribution{a.rows, b.cols.Replicated()} : b;
}

Cost CostFromLeft(const Distribution& a, const Distribution& b, Stationary stationary,
                  Index width) {
  if (b.shape().empty()) return {};
  const Index n = a.rows.size;
  width = std::min(width, n);
  const bool a_rests = stationary == Stationary::kA;
  const int summands = a_rests ? a.cols.parts() : 1;
  const Distribution updated = Updated(a, b, stationary);
  const Distribution panels{updated.rows, a_rests ? a.cols : a.cols.Replicated()};
  const Index cols = updated.cols.MaxLocalSize();

  // Whatever travels has the piece in use, the next, and that one's packed and unpacked forms.
  Cost cost;
  if (a.copies() < a.grid().ranks()) {
    cost.workspace += 4 * width * width;
    cost.received += n * width;
  }
  if (n > width && !Aligned(a, panels)) {
    cost.workspace +=
        3 * LargestPanel(panels, Cut::kCols, width) + LargestPanel(a, Cut::kCols, width);
    if (a.copies() < a.grid().ranks()) cost.received += Held(panels) / 2;
  }
  if (updated.rows.parts() > 1 || summands > 1) {
    cost.workspace += (4 + summands) * width * cols;
    cost.received += summands * n * cols;
  }
  if (!a_rests) return cost;
  return Holding(Held(updated), {CopyCost(b, updated), cost, TransferCost(updated, b, summands)});
}

}  // namespace

Cost TriangularCost(Side side, const Distribution& a, const Distribution& b, Stationary stationary,
                    Index panel_width) {
  if (side == Side::kLeft) return CostFromLeft(a, b, stationary, panel_width);
  Cost cost = CostFromLeft(a.Transposed(), b.Transposed(), stationary, panel_width);
  if (stationary == Stationary::kB) return cost;
  // A square matrix is copied in panels of columns on either side.
  const Distribution updated = Updated(a.Transposed(), b.Transposed(), stationary).Transposed();
  cost.workspace = std::max(cost.workspace, Held(updated) + CopyCost(b, updated).workspace);
  return cost;
}

TriangularStrategy ChooseTriangularStrategy(Side side, const Distribution& a, const Distribution& b,
                                            const DeviceProfile& device) {
  // Wider panels would repeat more work on the diagonal.
  const Index panel = device.panel_width();
  const Index block = a.rows.block;
  const Op mirror = side == Side::kLeft ? Op::kNone : Op::kTranspose;
  Index width = block < panel ? CeilDiv(panel, block) * block : panel;
  // With few columns a GPU would spend its time between the launches.
  if (HeldWhole(a) && HeldWhole(b) && side == Side::kLeft &&
      b.cols.size <= device.Tuned(0, kFewColumns)) {
    width = device.resting_panel_width();
  }
  const auto strategy = [&](Stationary stationary) {
    return TriangularStrategy{stationary, width, TriangularCost(side, a, b, stationary, width)};
  };
  const auto time = [&](const TriangularStrategy& each) {
    const Distribution updated = Updated(a.After(mirror), b.After(mirror), each.stationary);
    return static_cast<double>(Held(updated)) * static_cast<double>(a.rows.size) +
           device.flops_per_element() * static_cast<double>(each.cost.received);
  };
  const TriangularStrategy a_rests = strategy(Stationary::kA);
  const TriangularStrategy b_rests = strategy(Stationary::kB);
  return time(a_rests) < time(b_rests) ? a_rests : b_rests;
}

Cost ConditionCost(const Distribution& a, const DeviceProfile& device) {
  constexpr Index kVectors = kProbes * (1 + kProductSteps + kInverseSteps);
  const Index n = a.rows.size;
  const Distribution probes{a.rows.Replicated(), a.rows.Replicated().Sub(0, kProbes)};
  Cost sweeps = InSequence({TrsmCost(a, probes, device), TrsmCost(a.Transposed(), probes, device)});
  sweeps.received = sweeps.received * (kProductSteps + kInverseSteps) / 2;
  return Holding(Held(a) + kVectors * n, {sweeps, ColumnsCost({n, n + kVectors})});
}

}  // namespace tilewise
