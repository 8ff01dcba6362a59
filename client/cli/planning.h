// What the `plan` commands share: the pool that they plan for, and shapes in place of files.
#pragma once

#include <optional>

#include "client/cli/command.h"
#include "client/cpp/session.h"

namespace tilewise::cli {

// These take the place of PoolOptions.
Options PoolModelOptions();

struct PlanTarget {
  Session session;
  // Absent if the session's own pool is meant.
  std::optional<PoolModel> model;
};
// With a model and no server, a private pool of one rank does the planning.
absl::StatusOr<PlanTarget> OpenPlanTarget(const Arguments& arguments);

// A matrix that takes no memory, if `text` is like 1000x500 or 1000x500:complex64 and names no
// file.
std::optional<Operand> ParseStandIn(const std::string& text);

}  // namespace tilewise::cli
