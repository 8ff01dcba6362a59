// A small server for GET requests, behind an interface that needs no header of the HTTP library.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/auth/server_tls.h"

namespace tilewise::server {

struct HttpRequest {
  std::string path;
  std::multimap<std::string, std::string> query;
  std::string host;           // the header
  std::string authorization;  // the header
  std::string local_ip;
  std::string remote_ip;
  bool encrypted = false;  // with a `client_ca`, the client has then shown a certificate
  int socket = -1;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
};

// Calls its handler on threads of its own. Destroying it waits for them.
class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  // `address` is HOST:PORT. As in gRPC, 0.0.0.0 and [::] both mean all addresses of both families.
  // The port takes plain HTTP and, with a certificate, HTTPS too.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address,
                                                           const ServerTls& tls, Handler handler);
  virtual ~HttpServer() = default;

  virtual int port() const = 0;
};

}  // namespace tilewise::server
