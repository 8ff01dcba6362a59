// Checks a step and collects its plan. Each operation is planned by a function in a *_plan.cc file
// of its family, which adds itself to OperationTable<Planner>.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/cost/panels.h"
#include "core/cost/traffic.h"
#include "core/plan/operation_table.h"
#include "core/plan/plan.h"

namespace tilewise {

Op FromProto(v1::Op op);
Coefficient FromProto(const v1::Number& number);

// An operand after its window and op.
struct PlannedOperand {
  ScalarType type;
  Distribution distribution;

  Shape shape() const { return distribution.shape(); }
};

// Checks one step's parts and collects its plan.
class Planner {
 public:
  Planner(const v1::Step& step, const PoolShape& pool, OperandLookup lookup)
      : step_(step), pool_(pool), lookup_(lookup), received_bytes_(pool.grid.ranks()) {}

  const PoolShape& pool() const { return pool_; }
  const v1::Step& step() const { return step_; }
  // For the fields that only some operations have. One that sets no `predicted_seconds` gets a
  // rough figure from its flops and bytes.
  v1::StepPlan& plan() { return plan_; }

  // The step's operands and outputs may be bool and int64 too. Comes before they are added.
  void AllowAllTypes() { all_types_ = true; }
  // `label` names the operand in errors, as in "A". A missing operand is an error.
  absl::StatusOr<PlannedOperand> Operand(std::string_view label, const v1::Operand& operand);
  // Also requires the operand to have the type of the step's first operand.
  absl::StatusOr<PlannedOperand> OperandOfSameType(std::string_view label,
                                                   const v1::Operand& operand);
  // The operand that names an L-BFGS history, which Operand() refuses.
  absl::StatusOr<MatrixSpec> History(const v1::Operand& operand);
  // Rejects an imaginary part when `type` is real.
  absl::StatusOr<Coefficient> Number(std::string_view label, const v1::Number& number,
                                     ScalarType type) const;
  // Adds the next output. Its layout is the one the caller forced, else `preferred`, else by shape.
  absl::StatusOr<Distribution> AddOutput(ScalarType type, Shape shape,
                                         std::optional<Layout> preferred = std::nullopt);
  // Makes a history the step's one output, and returns the distribution of its vectors.
  absl::StatusOr<Distribution> AddHistory(ScalarType type, Shape shape, int slots);

  // `resting` is the matrix whose distribution decides where the work is done.
  void SetAlgorithm(std::string_view name, const Distribution& resting, Index panel_width);
  // `flops` counts a multiply-add as 2; it is quadrupled for complex types.
  void AddFlops(ScalarType type, double flops);
  // For phases that follow one another: traffic adds up, and the largest workspace counts.
  void AddPhase(ScalarType type, Cost cost);
  void AddPhase(ScalarType type, Index workspace, const Traffic& exact);
  // Workspace that is held through all phases, on the device or on the host.
  void AddHeldBytes(int64_t bytes) { held_bytes_ += bytes; }
  void AddHostBytes(int64_t bytes) { host_bytes_ += bytes; }
  // The step needs all ranks even if its operands and outputs are replicated.
  void RequireAllRanks() { all_replicated_ = false; }
  // The step makes so few passes that it may use matrices where they lie in host memory.
  void AllowHostMatrices() { may_stream_ = true; }

  // These count what has been added so far. The device's memory that the step leaves.
  int64_t RoomBytes() const;
  // The part of that which no other matrix takes.
  int64_t SpareBytes() const;
  // The part of that which no phase takes either.
  int64_t UnusedBytes() const { return SpareBytes() - phase_bytes_; }
  // Whether some matrices must stay in host memory if a phase has this workspace.
  bool Overflows(int64_t phase_bytes) const;
  // What a phase may then take, which leaves a little for small matrices.
  int64_t StreamingBytes() const;

  absl::StatusOr<v1::StepPlan> Finish() &&;

 private:
  absl::Status CheckType(std::string_view label, ScalarType type) const;

  const v1::Step& step_;
  const PoolShape& pool_;
  OperandLookup lookup_;
  v1::StepPlan plan_;
  std::optional<std::pair<std::string, ScalarType>> first_operand_;
  std::set<std::tuple<uint64_t, std::string, int, int>> sources_;
  std::vector<double> received_bytes_;  // by rank
  int64_t operand_bytes_ = 0;
  int64_t phase_bytes_ = 0;
  int64_t held_bytes_ = 0;
  int64_t host_bytes_ = 0;
  bool all_replicated_ = true;
  bool may_stream_ = false;
  bool all_types_ = false;
};

}  // namespace tilewise
