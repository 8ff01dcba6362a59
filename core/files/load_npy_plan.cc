#include "absl/strings/str_cat.h"
#include "core/files/data_root.h"
#include "core/files/npy_panels.h"
#include "core/plan/planner.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {
namespace {

absl::Status Plan(const v1::LoadNpy& load, Planner& planner) {
  if (load.shards().empty() || load.shards_size() > kMaxShards) {
    return absl::InvalidArgumentError(absl::StrCat("there are ", load.shards_size(),
                                                   " shards; give 1 to ", kMaxShards,
                                                   ", as InspectFiles returns them"));
  }
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(load.type()));
  Shape shape = {0, load.cols()};
  for (const v1::NpyShard& shard : load.shards()) {
    RETURN_IF_ERROR(CheckDataPath(shard.path()));
    RETURN_IF_ERROR(CheckShape(type, {shard.rows(), shape.cols}));
    shape.rows += shard.rows();
  }
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(type, shape));
  PlanNpyPanels(planner, type, output);
  planner.AllowHostMatrices();
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<Planner>::Add(Plan);

}  // namespace
}  // namespace tilewise
