// Serves /metrics for Prometheus, and /livez and /readyz for probes, over HTTP.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"

namespace httplib {
class Server;
}

namespace tilewise::server {

// Answers on threads of its own, from which it calls the two functions.
class MonitorEndpoint {
 public:
  // `address` is HOST:PORT.
  static absl::StatusOr<std::unique_ptr<MonitorEndpoint>> Start(
      const std::string& address, std::function<std::string()> metrics,
      std::function<bool()> ready);
  ~MonitorEndpoint();

  int port() const { return port_; }

 private:
  MonitorEndpoint(std::unique_ptr<httplib::Server> server, int port);

  const std::unique_ptr<httplib::Server> server_;
  const int port_;
  std::thread thread_;
};

}  // namespace tilewise::server
