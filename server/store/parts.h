// The parts of the gateway that a state directory works on.
#pragma once

#include "server/base/mutex.h"
#include "server/catalogue/catalogue.h"
#include "server/jobs/scheduler.h"

namespace tilewise::server {

// `sync.mutex` guards them, and the store as well.
struct GatewayParts {
  GatewaySync& sync;
  Catalogue& catalogue;
  StepSender& sender;
  Residency& residency;
  JobTable& jobs;
  Scheduler& scheduler;
};

}  // namespace tilewise::server
