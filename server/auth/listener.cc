#include "server/auth/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/status_macros.h"
#include "server/auth/peer.h"
#include "server/host/host.h"

namespace tilewise::server {
namespace {

namespace fs = std::filesystem;

constexpr int kFileCheckMs = 250;
constexpr int kOn = 1;

absl::StatusOr<int> ListenAt(const sockaddr* name, socklen_t size, const std::string& address) {
  const int listener = socket(name->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  if (listener >= 0 && bind(listener, name, size) == 0 && listen(listener, SOMAXCONN) == 0) {
    return listener;
  }
  const int cause = errno;
  close(listener);
  const std::string failure = "cannot listen on " + address;
  if (cause == EADDRINUSE) return absl::UnavailableError(failure + ": it is in use");
  return absl::ErrnoToStatus(cause, failure);
}

absl::StatusOr<int> ListenOnUnix(const std::string& address) {
  sockaddr_un name{.sun_family = AF_UNIX};
  // A path ends with a zero byte, and an abstract name starts with one.
  const size_t start = address.starts_with(kAbstractScheme) ? 1 : 0;
  const std::string text = address.substr(address.find(':') + 1);
  if (text.empty() || text.size() >= sizeof name.sun_path) {
    return absl::InvalidArgumentError(
        absl::StrCat("the socket path ", text, " must have from 1 to 107 bytes"));
  }
  text.copy(name.sun_path + start, text.size());
  const auto* const generic = reinterpret_cast<const sockaddr*>(&name);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + text.size() + 1);
  if (struct stat info{}; lstat(name.sun_path, &info) == 0 && S_ISSOCK(info.st_mode)) {
    // A file on which nothing answers is a killed server's.
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(probe, generic, size) != 0 && errno == ECONNREFUSED) unlink(name.sun_path);
    close(probe);
  }
  return ListenAt(generic, size, address);
}

bool DeniesOthers(const fs::path& path, mode_t rights) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && info.st_uid == geteuid() && (info.st_mode & rights) == 0;
}

int PortOf(int listener) {
  sockaddr_in6 name{};  // IPv4 has its port in the same place
  socklen_t size = sizeof name;
  getsockname(listener, reinterpret_cast<sockaddr*>(&name), &size);
  return ntohs(name.sin6_port);
}

}  // namespace

absl::StatusOr<TcpListener> ListenOnTcp(const std::string& address) {
  const size_t colon = address.rfind(':');
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), &address[colon + 1], &hints, &found)) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot listen on ", address, ": ", gai_strerror(error)));
  }
  const absl::Cleanup free_found = [found] { freeaddrinfo(found); };
  ASSIGN_OR_RETURN(const int listener, ListenAt(found->ai_addr, found->ai_addrlen, address));
  return TcpListener{listener, PortOf(listener)};
}

Listener::Listener(std::string address)
    : address_(std::move(address)),
      file_(address_.starts_with(kUnixScheme) ? address_.substr(kUnixScheme.size()) : ""),
      stop_event_(eventfd(0, EFD_CLOEXEC)) {}

absl::StatusOr<std::unique_ptr<Listener>> Listener::Bind(const std::string& address) {
  std::unique_ptr<Listener> listener(new Listener(address));
  if (listener->stop_event_ < 0) return absl::ErrnoToStatus(errno, "cannot listen on " + address);
  if (IsUnixAddress(address)) {
    ASSIGN_OR_RETURN(listener->socket_, ListenOnUnix(address));
  } else {
    ASSIGN_OR_RETURN(const TcpListener tcp, ListenOnTcp(address));
    listener->socket_ = tcp.socket;
    listener->port_ = tcp.port;
  }
  return listener;
}

Listener::~Listener() {
  eventfd_write(stop_event_, 1);
  if (thread_.joinable()) thread_.join();
  if (socket_ >= 0 && !file_.empty()) unlink(file_.c_str());
  close(socket_);
  close(stop_event_);
}

void Listener::Start(Handler handler) {
  thread_ = std::thread(&Listener::Serve, this, std::move(handler));
}

void Listener::Serve(const Handler& handler) {
  while (true) {
    pollfd sources[] = {{stop_event_, POLLIN}, {socket_, POLLIN}};
    if (poll(sources, 2, file_.empty() ? -1 : kFileCheckMs) == 0) RestoreFile();
    if (sources[0].revents != 0) return;
    if (const int connection = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        connection >= 0) {
      if (port_ != 0) setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
      handler(connection, Identify(connection));
    } else if (errno == EMFILE || errno == ENFILE) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
}

Peer Listener::Identify(int connection) const {
  if (const std::optional<uid_t> uid = PeerUid(connection)) {
    return *uid == geteuid() ? Peer::kOwner : Peer::kStranger;
  }
  // Connecting takes the rights to enter the socket's folder and to write to its file.
  const bool is_private = DeniesOthers(file_, S_IWGRP | S_IWOTH) ||
                          DeniesOthers(fs::path(file_).parent_path(), S_IXGRP | S_IXOTH);
  return is_private ? Peer::kOwner : Peer::kUnknown;
}

void Listener::RestoreFile() {
  struct stat info{};
  if (lstat(file_.c_str(), &info) == 0 || errno != ENOENT) return;
  std::error_code ignored;
  MakePrivateFolders(fs::absolute(file_, ignored).parent_path());
  if (const absl::StatusOr<int> renewed = ListenOnUnix(address_); renewed.ok()) {
    close(std::exchange(socket_, *renewed));
  }
}

}  // namespace tilewise::server
