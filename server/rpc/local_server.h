// Serves the local socket of proto/tilewise/v1/local.proto.
#pragma once

#include <list>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "core/host/message_socket.h"
#include "server/auth/listener.h"
#include "server/gateway.h"
#include "tilewise/v1/local.pb.h"

namespace tilewise::server {

// Takes connections from this process's account alone, and gives each a thread. Destroying it ends
// their calls and waits for them.
class LocalServer {
 public:
  static absl::StatusOr<std::unique_ptr<LocalServer>> Start(Users& users, Gateway& gateway);
  LocalServer(const LocalServer&) = delete;
  LocalServer& operator=(const LocalServer&) = delete;
  ~LocalServer();

  const v1::LocalSocket& description() const { return description_; }

 private:
  struct Connection {
    std::weak_ptr<const MessageSocket> socket;  // expired once the thread has done its work
    std::jthread thread;
  };

  LocalServer(Users& users, Gateway& gateway) : users_(users), gateway_(gateway) {}

  void Accept(int connection, Peer peer);

  Users& users_;
  Gateway& gateway_;
  v1::LocalSocket description_;
  std::list<Connection> connections_;  // the listener's thread's, while that runs
  std::unique_ptr<Listener> listener_;
};

}  // namespace tilewise::server
