// Plans the steps that solve a square system, and the Inverse and Determinant steps.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/factor/blocking.h"
#include "core/factor/square_plan.h"
#include "core/factor/triangular_choice.h"
#include "core/factor/triangular_plan.h"
#include "core/householder/blocking.h"
#include "core/householder/reflectors_plan.h"
#include "core/product/precision_plan.h"
#include "core/status_macros.h"
#include "core/verify/verify_plan.h"

namespace tilewise {
namespace {

// The distributions of a system's matrices, after their ops.
struct System {
  Index order() const { return a.rows.size; }

  ScalarType type;
  Distribution a;
  Distribution b;
  Distribution x;
};

// Checks the step's `b` and `rcond`, and adds its output and its test.
absl::StatusOr<System> AddSystem(const auto& step, const PlannedOperand& a, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand b, planner.OperandOfSameType("B", step.b()));
  const Index n = a.shape().rows;
  if (b.shape().rows != n) {
    return absl::InvalidArgumentError(absl::StrCat("A is ", ToString(a.shape()), " but B is ",
                                                   ToString(b.shape()), "; B must have ", n,
                                                   " rows"));
  }
  RETURN_IF_ERROR(CheckRcond(step.rcond()));
  ASSIGN_OR_RETURN(const Distribution x, planner.AddOutput(a.type, b.shape()));
  if (step.verify()) {
    PlanVerification(planner, {a.distribution, b.distribution, x}, std::max(n, b.shape().cols));
  }
  return System{a.type, a.distribution, b.distribution, x};
}

// Each reads a whole square matrix, or both of its triangles.
void AddPasses(int passes, const System& system, Planner& planner) {
  planner.AddFlops(system.type, 2.0 * passes * static_cast<double>(system.order()) *
                                    static_cast<double>(system.x.shape().elements()));
}

Cost SweepsCost(const Distribution& factors, const Distribution& sides, const PoolShape& pool) {
  return InSequence(
      {TrsmCost(factors, sides, pool.device), TrsmCost(factors.Transposed(), sides, pool.device)});
}

Cost DefiniteCost(const System& system, const Distribution& l, bool estimated,
                  const PoolShape& pool) {
  const Distribution& x = system.x;
  const Cost alone = Holding(2, {CopyCost(system.b, x), SweepsCost(l, x, pool)});
  const Cost scales{0, 4 * system.order() + 2};
  if (!estimated) return InSequence({scales, alone});
  const Distribution sides = SidesLike(x, x.cols.size + kProbes);
  return InSequence({Holding(Held(sides), {CopyCost(system.b, x), SweepsCost(l, sides, pool),
                                           scales, ColumnsCost({system.order(), kProbes})}),
                     ConditionCost(l, pool.device)});
}

// τ and the block factors.
Index QrExtras(const Distribution& factors, const PoolShape& pool) {
  return BlockFactorsShape(pool, factors.rows.size).elements() + factors.rows.size;
}

// Of dividing `sides` by any of the factorizations. Only LU's traffic counts.
Cost DivisionCost(const Distribution& stored, const Distribution& factors,
                  const Distribution& sides, const PoolShape& pool) {
  const Cost by_lu = InSequence({MoveRowsCost(sides, sides.rows.size, pool.device),
                                 SweepsCost(stored, sides, pool),
                                 {0, 2 * sides.rows.size}});
  const Cost by_qr =
      InSequence({ApplyQCost(pool, factors, Side::kLeft, sides), SweepsCost(factors, sides, pool)});
  return {by_lu.received, std::max(by_lu.workspace, by_qr.workspace)};
}

// Two rounds of products and divisions on three sets of probes.
Cost EstimateCost(const Distribution& stored, const Distribution& factors, const PoolShape& pool) {
  const Distribution probes = pool.Distribute({factors.rows.size, kProbes}, Layout::kReplicated);
  return Holding(
      3 * Held(probes),
      {DivisionCost(stored, factors, probes, pool), GemmCost(factors, probes, probes, pool.device),
       GemmCost(factors.Transposed(), probes, probes, pool.device), ColumnsCost(probes.shape())});
}

// The scaled A and its factors, and room for QR. `stored` are the factors that are tried first.
void AddGeneralPhase(const System& system, const Distribution& stored, Cost factor, Cost solve,
                     Planner& planner) {
  const PoolShape& pool = planner.pool();
  const Distribution factors = FactorsOf(pool, system.a);
  const Cost rare = InSequence({QrCost(pool, factors), EstimateCost(stored, factors, pool)});
  planner.AddPhase(system.type,
                   Holding(2 * Held(factors) + QrExtras(factors, pool),
                           {factor, {0, 4 * system.order() + 2}, solve, {0, rare.workspace}}));
  PlanUpdatePrecision(planner, system.type, factors, Accuracy::kFull,
                      PanelWidthAt(factors, 0, LuPanelWidth(pool.device)));
}

// The scaled B, the solution and the residual, each with the probes.
Cost RefinementCost(const System& system, const Distribution& stored, const PoolShape& pool) {
  const Distribution factors = FactorsOf(pool, system.a);
  const Distribution sides = SidesLike(system.x, system.x.cols.size + kProbes);
  // Without an estimate there are no probes, and other strategies may be picked.
  const auto round = [&](const Distribution& used) {
    return InSequence(
        {DivisionCost(stored, factors, used, pool), GemmCost(factors, used, used, pool.device)});
  };
  return Holding(3 * Held(sides), {CopyCost(system.b, system.x),
                                   round(sides),
                                   {0, round(system.x).workspace},
                                   ColumnsCost(sides.MaxLocalShape())});
}

absl::Status PlanSolve(const v1::Solve& solve, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a,
                   SquareOperand("A", solve.a(), planner, ", or use least squares"));
  ASSIGN_OR_RETURN(const System system, AddSystem(solve, a, planner));
  const PoolShape& pool = planner.pool();
  const Distribution factors = FactorsOf(pool, a.distribution);
  if (solve.positive_definite()) {
    ASSIGN_OR_RETURN(const Cost factor, AddCholesky(solve.triangle(), a, factors, planner));
    const bool estimated = !solve.has_rcond() || solve.rcond() > 0;
    planner.AddPhase(
        a.type, Holding(Held(factors), {factor, DefiniteCost(system, factors, estimated, pool)}));
    AddPasses(1, system, planner);
    PlanUpdatePrecision(planner, a.type, factors, Accuracy::kFull,
                        WidestCholeskyPanel(planner, factors));
    return absl::OkStatus();
  }
  if (solve.triangle() != v1::HERMITIAN_PART_UNSPECIFIED) {
    return absl::InvalidArgumentError(
        "triangle needs positive_definite; for a triangular matrix, use a triangular solve");
  }
  AddPasses(2, system, planner);
  AddGeneralPhase(system, factors, AddLu(a, factors, planner),
                  RefinementCost(system, factors, pool), planner);
  return absl::OkStatus();
}

absl::Status PlanLuSolve(const v1::LuSolve& solve, Planner& planner) {
  const v1::LuFactors& given = solve.lu();
  if (!given.has_a()) {
    return absl::InvalidArgumentError(
        "lu.a is missing; give the matrix that was factored, against which the solution is "
        "checked");
  }
  ASSIGN_OR_RETURN(const PlannedOperand a,
                   SquareOperand("A", given.a(), planner, ", or use least squares"));
  ASSIGN_OR_RETURN(const PlannedOperand stored,
                   planner.OperandOfSameType("the factors", given.factors()));
  ASSIGN_OR_RETURN(const System system, AddSystem(solve, a, planner));
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand permutation,
                   planner.Operand("the permutation", given.permutation()));
  const Index n = system.order();
  if (stored.shape() != a.shape() || permutation.shape() != Shape{n, 1} ||
      permutation.type != ScalarType::kInt64) {
    return absl::InvalidArgumentError(absl::StrCat(
        "A is ", ToString(a.shape()), ", its factors are ", ToString(stored.shape()),
        " and the permutation is ", ToString(permutation.shape()), " ", Name(permutation.type),
        "; the factors must have A's shape, and the permutation must be ", n, "×1 int64"));
  }
  const PoolShape& pool = planner.pool();
  const Distribution factors = FactorsOf(pool, a.distribution);
  const Distribution gathered = pool.Distribute({n, 1}, Layout::kReplicated);
  planner.AddPhase(ScalarType::kInt64,
                   Holding(2 * n, {CopyCost(permutation.distribution, gathered)}));
  planner.SetAlgorithm("lu", stored.distribution, pool.device.panel_width());
  AddPasses(2, system, planner);
  const Cost again{CopyCost(a.distribution, factors).received,
                   LuCost(a.distribution, factors, pool.device).workspace};
  AddGeneralPhase(system, stored.distribution, again,
                  RefinementCost(system, stored.distribution, pool), planner);
  return absl::OkStatus();
}

absl::Status PlanCholeskySolve(const v1::CholeskySolve& solve, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand l, SquareOperand("L", solve.factor(), planner));
  ASSIGN_OR_RETURN(const System system, AddSystem(solve, l, planner));
  const PoolShape& pool = planner.pool();
  const bool estimated = !solve.has_rcond() || solve.rcond() > 0;
  planner.SetAlgorithm("cholesky", l.distribution, pool.device.panel_width());
  planner.AddPhase(l.type, InSequence({StructureCost(l.distribution, pool.device),
                                       DefiniteCost(system, l.distribution, estimated, pool)}));
  AddPasses(1, system, planner);
  return absl::OkStatus();
}

absl::Status PlanInverse(const v1::Inverse& inverse, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, SquareOperand("A", inverse.a(), planner));
  RETURN_IF_ERROR(CheckRcond(inverse.rcond()));
  ASSIGN_OR_RETURN(const Distribution x, planner.AddOutput(a.type, a.shape()));
  const System system{a.type, a.distribution, x, x};
  if (inverse.verify()) {
    // With an identity matrix, counted in float64.
    const Index identity = CeilDiv(Held(x) * SizeOf(a.type), SizeOf(ScalarType::kFloat64));
    PlanVerification(planner, {a.distribution, x, x}, system.order(), {0, identity});
  }
  const PoolShape& pool = planner.pool();
  const Distribution factors = FactorsOf(pool, a.distribution);
  const Distribution probes = pool.Distribute({system.order(), kProbes}, Layout::kReplicated);
  const Cost check =
      Holding(2 * Held(probes), {GemmCost(x, probes, probes, pool.device),
                                 GemmCost(factors, probes, probes, pool.device),
                                 ColumnsCost(probes.shape()), ColumnsCost(x.MaxLocalShape())});
  AddPasses(1, system, planner);
  AddGeneralPhase(system, factors, AddLu(a, factors, planner),
                  InSequence({DivisionCost(factors, factors, x, pool), check}), planner);
  return absl::OkStatus();
}

absl::Status PlanDeterminant(const v1::Determinant& determinant, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, SquareOperand("A", determinant.a(), planner));
  for (const ScalarType type : {a.type, a.type, RealType(a.type)}) {
    RETURN_IF_ERROR(planner.AddOutput(type, {1, 1}).status());
  }
  const PoolShape& pool = planner.pool();
  const Distribution factors = FactorsOf(pool, a.distribution);
  const Index n = a.shape().rows;
  planner.AddHeldBytes((Held(factors) + QrExtras(factors, pool)) * SizeOf(a.type));
  planner.AddPhase(a.type, InSequence({AddLu(a, factors, planner),
                                       ColumnsCost(factors.MaxLocalShape()),
                                       {0, QrCost(pool, factors).workspace}}));
  if (determinant.verify()) {
    // The test of QR takes a copy of R.
    planner.AddHeldBytes((Held(factors) + n) * SizeOf(a.type));
    PlanVerification(
        planner, {a.distribution, factors}, n,
        MovedProbeCost(a.distribution) + ProbeByQCost(pool, {a.type, factors, Op::kNone}));
  }
  PlanUpdatePrecision(planner, a.type, factors, Accuracy::kFull, planner.plan().panel_width());
  return absl::OkStatus();
}

const bool kRegistered =
    OperationTable<Planner>::Add(PlanSolve) && OperationTable<Planner>::Add(PlanLuSolve) &&
    OperationTable<Planner>::Add(PlanCholeskySolve) && OperationTable<Planner>::Add(PlanInverse) &&
    OperationTable<Planner>::Add(PlanDeterminant);

}  // namespace
}  // namespace tilewise
