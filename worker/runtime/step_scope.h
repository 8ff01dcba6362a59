// Gives an operation its operands and outputs on a rank. Each operation is a collective function in
// its family's folder under operations/, which adds itself to OperationTable<StepScope>.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "core/plan/planner.h"
#include "worker/linalg/context.h"
#include "worker/runtime/rank_state.h"

namespace tilewise {

// The id under which an output stays for the later steps of its group. The gateway's are smaller.
inline uint64_t TemporaryId(uint64_t step, uint64_t output) {
  return uint64_t{1} << 63 | step << 32 | output;
}

// Holds one step's operands and outputs while it runs. The step was validated when it was planned.
class StepScope {
 public:
  StepScope(RankState& rank, Context& ctx, const v1::StepPlan& plan)
      : rank_(rank), ctx_(ctx), plan_(plan), algorithm_(plan.algorithm()) {}
  StepScope(const StepScope&) = delete;
  StepScope& operator=(const StepScope&) = delete;
  ~StepScope() { rank_.placement.EndStep(); }

  // Finds the operands, allocates the outputs and checks that the workspace fits. Not collective.
  absl::Status Prepare(v1::Step& step);

  Context& ctx() const { return ctx_; }
  const v1::StepPlan& plan() const { return plan_; }
  // Where the step's files are: the data root, or its user's folder in it.
  std::string data_root() const {
    if (rank_.data_root.empty() || data_folder_.empty()) return rank_.data_root;
    return rank_.data_root + "/" + data_folder_;
  }
  void set_data_folder(std::string_view name) { data_folder_ = name; }
  // `message` is a field of the prepared step.
  const Operand& operand(const v1::Operand& message) const { return operands_.at(&message); }
  // For an operand that is not inline.
  Shard& input_shard(const v1::Operand& message) const { return *inputs_.at(message.id()); }
  // The state of the L-BFGS history among the operands; null if there is none.
  HistoryState* history() const;
  // Uninitialized.
  DistView output(int index) const { return outputs_[index]->view(ctx_.pool(), ctx_.rank()); }
  const std::shared_ptr<Shard>& output_shard(int index) const { return outputs_[index]; }

  // What ran, for the report: the plan's algorithm unless an operation says otherwise.
  const std::string& algorithm() const { return algorithm_; }
  void set_algorithm(std::string_view name) { algorithm_ = name; }
  // For the report, if the result was verified.
  std::optional<double>& residual() { return residual_; }
  // For the report, if the step examined this rank.
  std::optional<v1::RankDiagnosis>& diagnosis() { return diagnosis_; }

 private:
  absl::StatusOr<ConstDistView> Resolve(const v1::Operand& message);
  absl::StatusOr<ConstDistView> LoadInline(const v1::InlineMatrix& matrix);

  RankState& rank_;
  Context& ctx_;
  const v1::StepPlan& plan_;
  std::string algorithm_;
  std::optional<double> residual_;
  std::optional<v1::RankDiagnosis> diagnosis_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Shard>> inputs_;
  std::string data_folder_;
  std::vector<Scratch> inline_inputs_;
  std::vector<std::shared_ptr<Shard>> outputs_;
  absl::flat_hash_map<const v1::Operand*, Operand> operands_;
};

}  // namespace tilewise
