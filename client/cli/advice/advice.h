// Says what an operator should change about a pool. Pure.
#pragma once

#include <string>
#include <vector>

#include "tilewise/v1/diagnosis.pb.h"
#include "tilewise/v1/pool.pb.h"

namespace tilewise::cli {

// `diagnoses` has one for each of the pool's ranks, in order, or none.
std::vector<std::string> Advise(const v1::Pool& pool,
                                const std::vector<v1::RankDiagnosis>& diagnoses);

}  // namespace tilewise::cli
