// Accepts connections from this host in gRPC's place, because gRPC does not say who made them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"

namespace tilewise::server {

struct TcpListener {
  int socket = -1;  // the caller's to close; it does not block
  int port = 0;
};

// `address` is HOST:PORT.
absl::StatusOr<TcpListener> ListenOnTcp(const std::string& address);

// Whether a connection is from the account that runs this process.
enum class Peer : uint8_t { kOwner, kStranger, kUnknown };

// Works on a thread of its own. It puts back a socket's file that has been cleaned away, and
// removes the file when it is destroyed.
class Listener {
 public:
  // Takes over the connection, which does not block.
  using Handler = std::function<void(int connection, Peer peer)>;

  // `address` is unix:PATH, unix-abstract:NAME, or HOST:PORT with a numeric loopback host.
  static absl::StatusOr<std::unique_ptr<Listener>> Bind(const std::string& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  void Start(Handler handler);
  // The bound TCP port.
  int port() const { return port_; }

 private:
  explicit Listener(std::string address);

  void Serve(const Handler& handler);
  Peer Identify(int connection) const;
  void RestoreFile();

  const std::string address_;
  const std::string file_;  // empty unless the socket has one
  const int stop_event_;
  int socket_ = -1;
  int port_ = 0;
  std::thread thread_;
};

}  // namespace tilewise::server
