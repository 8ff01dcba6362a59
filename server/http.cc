#include "server/http.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tilewise::server {
namespace {

// Beyond this many unfinished requests, the oldest is dropped.
constexpr size_t kMaxConnections = 64;
constexpr size_t kMaxRequestBytes = 16 << 10;

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& address,
                                                              Handler handler) {
  const std::string failure = absl::StrCat("cannot listen on ", address);
  const size_t colon = address.rfind(':');
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), &address[colon + 1], &hints, &found)) {
    return absl::InvalidArgumentError(absl::StrCat(failure, ": ", gai_strerror(error)));
  }
  const absl::Cleanup free_found = [found] { freeaddrinfo(found); };
  const int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int on = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(listener, found->ai_addr, found->ai_addrlen) != 0 || listen(listener, SOMAXCONN) != 0) {
    absl::Status status = absl::ErrnoToStatus(errno, failure);
    close(listener);
    return status;
  }
  return std::unique_ptr<HttpServer>(new HttpServer(listener, std::move(handler)));
}

HttpServer::~HttpServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

int HttpServer::port() const {
  sockaddr_in6 address{};  // IPv4 has its port in the same place
  socklen_t size = sizeof address;
  getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

void HttpServer::Serve() const {
  std::vector<pollfd> sockets = {{listener_, POLLIN}};
  std::vector<std::string> requests(1);
  const auto drop = [&](size_t i) {
    close(sockets[i].fd);
    sockets.erase(sockets.begin() + i);
    requests.erase(requests.begin() + i);
  };
  while ((sockets[0].revents & POLLHUP) == 0) {
    if (poll(sockets.data(), sockets.size(), -1) <= 0) continue;
    for (size_t i = sockets.size() - 1; i > 0; --i) {
      if (sockets[i].revents != 0 && !Advance(sockets[i].fd, requests[i])) drop(i);
    }
    if (const int added = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
        added >= 0) {
      if (sockets.size() > kMaxConnections) drop(1);
      sockets.push_back({added, POLLIN});
      requests.emplace_back();
    } else if (errno == EMFILE || errno == ENFILE) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  }
  while (sockets.size() > 1) drop(1);
}

bool HttpServer::Advance(int connection, std::string& request) const {
  char part[4096];
  const ssize_t size = read(connection, part, sizeof part);
  if (size <= 0) return size < 0 && errno == EAGAIN;
  request.append(part, size);
  if (!absl::StrContains(request, "\r\n\r\n")) return request.size() < kMaxRequestBytes;
  const std::vector<std::string_view> words =
      absl::StrSplit(request, absl::MaxSplits(absl::ByAnyChar(" ?"), 2));
  const HttpAnswer answer = words.size() == 3 && words[0] == "GET"
                                ? handler_(words[1])
                                : HttpAnswer{"405 Method Not Allowed", "use GET\n"};
  // It is a few kilobytes, which an empty socket takes at once.
  const std::string response = absl::StrCat(
      "HTTP/1.1 ", answer.status, "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8",
      "\r\nContent-Length: ", answer.text.size(), "\r\nConnection: close\r\n\r\n", answer.text);
  send(connection, response.data(), response.size(), MSG_NOSIGNAL);
  return false;
}

}  // namespace tilewise::server
