// Measures and tests a pool, for `tilewise doctor`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cpp/session.h"
#include "tilewise/v1/diagnosis.pb.h"
#include "tilewise/v1/pool.pb.h"

namespace tilewise::cli {

// Of one operation on matrices that are spread over all ranks.
struct ResultCheck {
  std::string operation;
  ScalarType type = ScalarType::kFloat64;
  // Absent unless it ran to its end.
  std::optional<double> residual;
  // Empty if it passed.
  std::string failure;
};

struct Examination {
  v1::Pool pool;
  // These are empty unless the pool is ready.
  std::vector<v1::RankDiagnosis> diagnoses;
  Index order = 0;
  std::vector<ResultCheck> results;
};

// `full` adds every kernel, and every solver in every type.
absl::StatusOr<Examination> Examine(const Session& session, bool full);

}  // namespace tilewise::cli
