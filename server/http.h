// Just enough HTTP for Prometheus and for probes: GET, and one small answer a connection.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"
#include "server/listener.h"

namespace tilewise::server {

struct HttpAnswer {
  std::string_view status;  // such as "200 OK"
  std::string text;
};

// Serves on a thread of its own, which a slow client does not hold up.
class HttpServer {
 public:
  using Handler = std::function<HttpAnswer(std::string_view path)>;

  // `address` is HOST:PORT.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address,
                                                           Handler handler);
  ~HttpServer();

  int port() const { return port_; }

 private:
  HttpServer(TcpListener listener, Handler handler)
      : listener_(listener.socket),
        port_(listener.port),
        handler_(std::move(handler)),
        thread_(&HttpServer::Serve, this) {}

  void Serve() const;
  // Reads what has come, and answers a whole request. False when the connection is done with.
  bool Advance(int connection, std::string& request) const;

  const int listener_;
  const int port_;
  const Handler handler_;
  std::thread thread_;
};

}  // namespace tilewise::server
