// The log's entries about jobs. Neither call blocks.
#pragma once

#include "server/jobs/job.h"

namespace tilewise::server {

void LogSubmitted(const Job& job);
void LogEnded(const Job& job);

}  // namespace tilewise::server
