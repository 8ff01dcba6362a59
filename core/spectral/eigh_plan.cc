#include "core/spectral/eigh_plan.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/cost/cost_model.h"
#include "core/errors/cause.h"
#include "core/factor/cholesky_cost.h"
#include "core/factor/square_plan.h"
#include "core/factor/triangular_choice.h"
#include "core/plan/planner.h"
#include "core/spectral/eigh_blocking.h"
#include "core/status_macros.h"
#include "core/verify/verify_plan.h"

namespace tilewise {
namespace {

constexpr std::string_view kTwoStage = "two-stage";

absl::Status Wrong(const auto&... words) {
  return absl::InvalidArgumentError(absl::StrCat(words...));
}

absl::StatusOr<Index> CountWanted(const v1::Eigh& eigh, Index n) {
  if (!eigh.has_subset()) return n;
  const Index first = eigh.subset().first();
  const Index stop = eigh.subset().stop();
  if (first >= 0 && first <= stop && stop <= n) return stop - first;
  return Wrong("the subset is (", first, ", ", stop, ") but A has ", n,
               " eigenvalues; it must have 0 ≤ first ≤ stop ≤ ", n);
}

absl::StatusOr<EighMethod> MethodFor(const v1::Eigh& eigh, const PoolShape& pool,
                                     const EighProblem& problem) {
  if (!v1::EighMethod_IsValid(eigh.method())) return Wrong(eigh.method(), " is not a known method");
  if (eigh.method() == v1::EIGH_METHOD_UNSPECIFIED) return ChooseEighMethod(pool, problem);
  if (eigh.method() == v1::EIGH_METHOD_TWO_STAGE) return EighMethod::kTwoStage;
  if (problem.order <= kMaxDirectOrder) return EighMethod::kDirect;
  return Wrong("A has order ", problem.order, " but the direct method takes at most ",
               kMaxDirectOrder, "; leave the method out");
}

// Of checking a Hermitian operand, and of copying either of its triangles.
Cost LoadCost(const Distribution& from, const Distribution& to, const DeviceProfile& device) {
  return InSequence({StructureCost(from, device),
                     CopyCost(from, to),
                     {0, CopyCost(from.Transposed(), to).workspace}});
}

// Of testing the eigenpairs while so many more elements are held.
void AddVerification(const v1::Eigh& eigh, ScalarType type, std::vector<Distribution> matrices,
                     Index held, Planner& planner) {
  const Shape square = matrices.front().shape();
  if (eigh.has_b()) {
    matrices.push_back(planner.pool().Distribute(square, Layout::kGrid));
    held += Held(matrices.back());
  }
  const Index doubles = CeilDiv(held * SizeOf(type), SizeOf(ScalarType::kFloat64));
  PlanVerification(planner, matrices, 2 * square.rows, {0, doubles});
}

// B's factor, its condition, and three substitutions around `standard`. B joins `operands`.
absl::StatusOr<Cost> AddGeneralized(const v1::Eigh& eigh, const EighProblem& problem,
                                    const Distribution& v, Cost standard,
                                    std::vector<Distribution>& operands, Planner& planner) {
  const PoolShape& pool = planner.pool();
  const std::string_view label = eigh.has_b() ? "B" : "B's factor";
  ASSIGN_OR_RETURN(const PlannedOperand b,
                   planner.OperandOfSameType(label, eigh.has_b() ? eigh.b() : eigh.b_factor()));
  const Distribution c = EighLayout(pool, problem.order);
  if (b.shape() != c.shape()) {
    return LinearAlgebraError(absl::StrCat("A is ", ToString(c.shape()), " but ", label, " is ",
                                           ToString(b.shape()), "; they must have one shape"));
  }
  operands.push_back(b.distribution);
  const Distribution l = eigh.has_b() ? pool.Distribute(c.shape(), Layout::kGrid) : b.distribution;
  const Cost factor =
      InSequence({LoadCost(b.distribution, l, pool.device), CholeskyCost(l, pool.device)});
  const Cost solves =
      Holding(Held(c), {TrsmCost(l, c, pool.device),
                        ChooseTriangularStrategy(Side::kRight, l.Transposed(), c, pool.device).cost,
                        problem.vectors > 0 ? TrsmCost(l.Transposed(), v, pool.device) : Cost{}});
  const auto n = static_cast<double>(problem.order);
  planner.AddFlops(
      problem.type,
      n * n * ((eigh.has_b() ? n / 3 : 0) + 2 * n + static_cast<double>(problem.vectors)));
  return Holding(eigh.has_b() ? Held(l) : 0,
                 {eigh.has_b() ? factor : Cost{}, ConditionCost(l, pool.device), solves, standard});
}

absl::Status PlanEigh(const v1::Eigh& eigh, Planner& planner) {
  const PoolShape& pool = planner.pool();
  ASSIGN_OR_RETURN(const PlannedOperand a, SquareOperand("A", eigh.a(), planner));
  const Index n = a.shape().rows;
  if (eigh.has_b() && eigh.has_b_factor()) return Wrong("give B or its factor, not both");
  if (!v1::HermitianPart_IsValid(eigh.triangle())) {
    return Wrong(eigh.triangle(), " is not a known triangle");
  }
  ASSIGN_OR_RETURN(const Index count, CountWanted(eigh, n));
  // Eigenvalues are verified by their vectors, which are then workspace.
  const bool hidden_vectors = eigh.values_only() && eigh.verify();
  const EighProblem problem{a.type, n, eigh.values_only() && !hidden_vectors ? 0 : count};
  ASSIGN_OR_RETURN(const EighMethod method, MethodFor(eigh, pool, problem));
  RETURN_IF_ERROR(planner.AddOutput(RealType(a.type), {count, 1}).status());
  Distribution v;
  if (!eigh.values_only()) {
    ASSIGN_OR_RETURN(v, planner.AddOutput(a.type, {n, count}));
  } else if (hidden_vectors) {
    v = pool.Distribute({n, count}, Layout::kGrid);
  }

  const Distribution work = EighLayout(pool, n);
  Cost cost = Holding(Held(work), {LoadCost(a.distribution, work, pool.device),
                                   EighCost(pool, problem, method, v)});
  std::vector matrices = {a.distribution, v};
  if (eigh.has_b() || eigh.has_b_factor()) {
    ASSIGN_OR_RETURN(cost, AddGeneralized(eigh, problem, v, cost, matrices, planner));
  }
  const Index held = hidden_vectors ? Held(v) : 0;
  planner.AddPhase(a.type, Holding(held, {cost}));
  if (eigh.verify()) AddVerification(eigh, a.type, matrices, held, planner);
  const double reductions = PredictSeconds(pool, a.type, {.flops = planner.plan().flops()});
  planner.plan().set_predicted_seconds(EighSeconds(pool, problem, method) +
                                       reductions / pool.grid.ranks());
  planner.AddFlops(a.type, EighFlops(problem, method));
  const bool direct = method == EighMethod::kDirect;
  planner.SetAlgorithm(direct ? "direct" : kTwoStage, work, direct ? n : BandWidth(pool, a.type));
  // LAPACK's work arrays, and a few numbers for each eigenvalue.
  const Index lapack = direct && pool.device.lanes == 1 ? 2 * n * n : 0;
  planner.AddHostBytes(lapack * SizeOf(a.type) + 64 * n * SizeOf(ScalarType::kFloat64));
  // Eigenvectors are not unique, so ranks that worked alone might keep different copies.
  planner.RequireAllRanks();
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<Planner>::Add(PlanEigh);

}  // namespace

EighMethod EighMethodOf(const v1::StepPlan& plan) {
  return plan.algorithm() == kTwoStage ? EighMethod::kTwoStage : EighMethod::kDirect;
}

}  // namespace tilewise
