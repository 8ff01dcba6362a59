// Plans the Qr, BlockFactors, ApplyQ and FormQ steps.
#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/householder/blocking.h"
#include "core/householder/reflectors_plan.h"
#include "core/plan/planner.h"
#include "core/product/host_windows.h"
#include "core/product/precision_plan.h"
#include "core/status_macros.h"
#include "core/verify/verify_plan.h"
#include "core/wire.h"

namespace tilewise {
namespace {

// For what is computed whole on every rank, and so is stored without traffic in any layout.
absl::Status AddWholeOutput(ScalarType type, Shape shape, Planner& planner) {
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(type, shape, Layout::kReplicated));
  const Distribution whole = planner.pool().Distribute(shape, Layout::kReplicated);
  planner.AddPhase(type, CopyCost(whole, output));
  return absl::OkStatus();
}

absl::Status PlanQr(const v1::Qr& qr, Planner& planner) {
  const PoolShape& pool = planner.pool();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", qr.a()));
  const auto [m, n] = a.shape();
  const Index k = std::min(m, n);
  const Shape blocking = BlockFactorsShape(pool, k);
  ASSIGN_OR_RETURN(const Distribution r, planner.AddOutput(a.type, {k, n}));
  Distribution factored = pool.Distribute(a.shape(), pool.ChooseLayout(a.shape()));
  if (qr.r_only()) {
    planner.AddHeldBytes(factored.MaxLocalShape().elements() * SizeOf(a.type));
    if (factored.copies() < pool.grid.ranks()) planner.RequireAllRanks();
  } else {
    ASSIGN_OR_RETURN(factored, planner.AddOutput(a.type, a.shape()));
    RETURN_IF_ERROR(AddWholeOutput(a.type, {k, 1}, planner));
    RETURN_IF_ERROR(AddWholeOutput(a.type, blocking, planner));
  }
  planner.AddHeldBytes((k + blocking.elements()) * SizeOf(a.type));
  planner.AddPhase(a.type, CopyCost(a.distribution, factored));
  planner.AddPhase(a.type, QrCost(pool, factored));
  planner.AddPhase(a.type, CopyCost(factored.Sub({0, 0, k, n}), r));
  if (qr.verify()) {
    PlanVerification(planner, {a.distribution, factored, r}, n,
                     ProbeByQCost(pool, {a.type, factored.Sub({0, 0, m, k}), Op::kNone}));
  }
  planner.SetAlgorithm("cholesky-qr2", factored, blocking.rows);
  planner.AddFlops(a.type, QrFlops(a.shape()));
  PlanUpdatePrecision(planner, a.type, factored, Accuracy::kAny);
  return absl::OkStatus();
}

void SetBlockAlgorithm(const PlannedReflectors& q, const Distribution& resting, Planner& planner) {
  planner.SetAlgorithm("compact-wy", resting,
                       BlockFactorsShape(planner.pool(), q.vectors.cols.size).rows);
}

absl::Status PlanBlockFactors(const v1::BlockFactors& build, Planner& planner) {
  if (build.q().has_block_factors()) {
    return absl::InvalidArgumentError("block_factors is what this step builds; leave it out");
  }
  ASSIGN_OR_RETURN(const PlannedReflectors q, PlanReflectors(build.q(), planner));
  SetBlockAlgorithm(q, q.vectors, planner);
  planner.AllowHostMatrices();
  return AddWholeOutput(q.type, BlockFactorsShape(planner.pool(), q.vectors.cols.size), planner);
}

// Picks the largest window of C that can stay on the device while the reflectors pass by, and
// returns its cost. Nothing if the vectors are so long that no useful window fits.
std::optional<Cost> StreamWindows(const PlannedReflectors& q, Side side, const Distribution& c,
                                  Planner& planner) {
  const PoolShape& pool = planner.pool();
  const Cut cut = side == Side::kLeft ? Cut::kCols : Cut::kRows;
  const Axis& free = cut == Cut::kCols ? c.cols : c.rows;
  const Index width = BlockFactorsShape(pool, q.vectors.cols.size).rows;
  if (width == 0 || c.shape().empty()) return std::nullopt;
  // The first and the last window overlap no arithmetic, so they are kept small.
  for (Index edge = LargestWindowEdge(pool.device) / 4; edge >= pool.block / 4 && edge > 0;
       edge = edge * 7 / 8) {
    const Index count = EvenWindow(free, free, edge * free.parts());
    const Distribution window = c.Sub(PanelRect(c.shape(), cut, 0, count));
    const Cost each = Holding(2 * (Held(window) + LargestPanel(q.vectors, Cut::kCols, width)),
                              {ApplyQCost(pool, q.vectors, side, window, q.stored)});
    if (each.workspace > planner.StreamingBytes() / SizeOf(q.type)) continue;
    *planner.plan().mutable_window() = ToProto(Whole(window.shape()));
    return Cost{Repeated(each.received, static_cast<double>(CeilDiv(free.size, count))),
                each.workspace};
  }
  return std::nullopt;
}

absl::Status PlanApplyQ(const v1::ApplyQ& apply, Planner& planner) {
  if (!v1::Side_IsValid(apply.side())) {
    return absl::InvalidArgumentError(absl::StrCat(apply.side(), " is not a known side"));
  }
  const bool left = apply.side() != v1::SIDE_RIGHT;
  ASSIGN_OR_RETURN(const PlannedReflectors q, PlanReflectors(apply.q(), planner));
  ASSIGN_OR_RETURN(const PlannedOperand c, planner.OperandOfSameType("C", apply.c()));
  const Index m = q.vectors.rows.size;
  const auto [order, count] = Apply(left ? Op::kNone : Op::kTranspose, c.shape());
  if (order != m) {
    return absl::InvalidArgumentError(
        absl::StrCat("the reflectors are ", ToString(q.vectors.shape()), ", so Q is ",
                     ToString(Shape{m, m}), ", but C is ", ToString(c.shape()), "; with Q on the ",
                     left ? "left" : "right", ", C must have ", m, left ? " rows" : " columns"));
  }
  ASSIGN_OR_RETURN(const Distribution product, planner.AddOutput(q.type, c.shape()));
  planner.AddPhase(q.type, CopyCost(c.distribution, product));
  const Side side = left ? Side::kLeft : Side::kRight;
  Cost cost = ApplyQCost(planner.pool(), q.vectors, side, product, q.stored);
  if (planner.Overflows(std::min(cost.workspace, kMaxMatrixBytes) * SizeOf(q.type))) {
    planner.AllowHostMatrices();
    cost = StreamWindows(q, side, product, planner).value_or(cost);
  }
  planner.AddPhase(q.type, cost);
  PlanUpdatePrecision(planner, q.type, product, Accuracy::kAny);
  SetBlockAlgorithm(q, product, planner);
  planner.AddFlops(q.type, ApplyQFlops(q.vectors.shape(), count));
  return absl::OkStatus();
}

absl::Status PlanFormQ(const v1::FormQ& form, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedReflectors q, PlanReflectors(form.q(), planner));
  const auto [m, k] = q.vectors.shape();
  const Index count = form.full() ? m : k;
  ASSIGN_OR_RETURN(const Distribution columns, planner.AddOutput(q.type, {m, count}));
  planner.AddPhase(q.type, ApplyQCost(planner.pool(), q.vectors, Side::kLeft, columns, q.stored));
  SetBlockAlgorithm(q, columns, planner);
  PlanUpdatePrecision(planner, q.type, columns, Accuracy::kAny);
  planner.AddFlops(q.type, QrFlops({m, k}) + ApplyQFlops({m, k}, count - k));
  return absl::OkStatus();
}

const bool kRegistered =
    OperationTable<Planner>::Add(PlanQr) && OperationTable<Planner>::Add(PlanBlockFactors) &&
    OperationTable<Planner>::Add(PlanApplyQ) && OperationTable<Planner>::Add(PlanFormQ);

}  // namespace
}  // namespace tilewise
