// What each path at `--metrics-listen` answers: the probes, the metrics and the live page.
#pragma once

#include "server/monitor/http_server.h"
#include "server/monitor/page_access.h"

namespace tilewise::server {

class Gateway;

// Thread-safe.
HttpResponse AnswerMonitor(const HttpRequest& request, const ServiceAccess& service, Users& users,
                           Gateway& gateway);

}  // namespace tilewise::server
