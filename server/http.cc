#include "server/http.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

// Beyond this many unfinished requests, the oldest is dropped.
constexpr size_t kMaxConnections = 64;
constexpr size_t kMaxRequestBytes = 16 << 10;

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& address,
                                                              Handler handler) {
  ASSIGN_OR_RETURN(const TcpListener listener, ListenOnTcp(address));
  return std::unique_ptr<HttpServer>(new HttpServer(listener, std::move(handler)));
}

HttpServer::~HttpServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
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
