#include "server/monitor/endpoint.h"

#include <httplib.h>

#include "absl/strings/strip.h"

namespace tilewise::server {
namespace {

using httplib::Request;
using httplib::Response;

constexpr char kText[] = "text/plain; version=0.0.4; charset=utf-8";
// A connection has a thread to itself, so a silent one must not keep it for long.
constexpr time_t kPatienceSeconds = 2;

}  // namespace

absl::StatusOr<std::unique_ptr<MonitorEndpoint>> MonitorEndpoint::Start(
    const std::string& address, std::function<std::string()> metrics, std::function<bool()> ready) {
  auto server = std::make_unique<httplib::Server>();
  server->Get("/metrics", [metrics = std::move(metrics)](const Request&, Response& response) {
    response.set_content(metrics(), kText);
  });
  server->Get("/livez",
              [](const Request&, Response& response) { response.set_content("live\n", kText); });
  server->Get("/readyz", [ready = std::move(ready)](const Request&, Response& response) {
    const bool yes = ready();
    response.status = yes ? httplib::OK_200 : httplib::ServiceUnavailable_503;
    response.set_content(yes ? "ready\n" : "not ready\n", kText);
  });
  server->set_error_handler([](const Request&, Response& response) {
    if (response.body.empty()) response.set_content("GET /metrics, /livez or /readyz\n", kText);
  });
  server->set_keep_alive_max_count(1).set_keep_alive_timeout(kPatienceSeconds);
  server->set_read_timeout(kPatienceSeconds).set_write_timeout(kPatienceSeconds);
  server->set_payload_max_length(1);
  // The library's default would let a second service share the port.
  server->set_socket_options([](int socket) {
    constexpr int kOn = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  });

  const size_t colon = address.rfind(':');
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const int asked = std::stoi(address.substr(colon + 1));
  const int port = asked == 0 ? server->bind_to_any_port(host) : asked;
  if (port < 0 || (asked != 0 && !server->bind_to_port(host, port))) {
    return absl::UnavailableError("cannot listen on " + address +
                                  ": it is in use, or is not this host's");
  }
  return std::unique_ptr<MonitorEndpoint>(new MonitorEndpoint(std::move(server), port));
}

MonitorEndpoint::MonitorEndpoint(std::unique_ptr<httplib::Server> server, int port)
    : server_(std::move(server)), port_(port), thread_([this] { server_->listen_after_bind(); }) {
  server_->wait_until_ready();  // or `stop` could come too early to stop it
}

MonitorEndpoint::~MonitorEndpoint() {
  server_->stop();
  thread_.join();
}

}  // namespace tilewise::server
