#include "tests/client/faulty_proxy.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "absl/log/check.h"

namespace tilewise {
namespace {

// `attach` is bind or connect.
int OpenSocket(const std::string& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  PCHECK(attach(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0);
  return descriptor;
}

}  // namespace

FaultyProxy::FaultyProxy(const std::string& server)
    : server_path_(server.substr(server.find(':') + 1)),
      path_(server_path_ + "2"),
      listener_(OpenSocket(path_, bind)) {
  PCHECK(listen(listener_, SOMAXCONN) == 0);
  acceptor_ = std::jthread(&FaultyProxy::Accept, this);
}

FaultyProxy::~FaultyProxy() {
  shutdown(listener_, SHUT_RDWR);
  acceptor_.join();
  for (const int socket : sockets_) shutdown(socket, SHUT_RDWR);
  relays_.clear();
  for (const int socket : sockets_) close(socket);
  close(listener_);
  unlink(path_.c_str());
}

void FaultyProxy::Arm(Direction direction, Fault fault, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  direction_ = direction;
  fault_ = fault;
  bytes_left_ = bytes;
}

void FaultyProxy::Accept() {
  for (int client = 0; (client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;) {
    const int server = OpenSocket(server_path_, connect);
    sockets_.insert(sockets_.end(), {client, server});
    relays_.emplace_back(&FaultyProxy::Relay, this, client, server, Direction::kToServer);
    relays_.emplace_back(&FaultyProxy::Relay, this, server, client, Direction::kToClient);
  }
}

void FaultyProxy::Relay(int from, int to, Direction direction) {
  std::vector<char> data(1 << 16);
  for (ssize_t size = 0; (size = read(from, data.data(), data.size())) > 0;) {
    if (!Pass(direction, data.data(), size) || send(to, data.data(), size, MSG_NOSIGNAL) != size) {
      break;
    }
  }
  shutdown(from, SHUT_RDWR);
  shutdown(to, SHUT_RDWR);
}

bool FaultyProxy::Pass(Direction direction, char* data, int64_t size) {
  const std::scoped_lock lock(mutex_);
  if (direction != direction_ || bytes_left_ < 0) return true;
  const int64_t position = bytes_left_;
  bytes_left_ -= size;
  if (bytes_left_ >= 0) return true;
  ++faults_;
  data[position] ^= 1;
  return fault_ != Fault::kCut;
}

}  // namespace tilewise
