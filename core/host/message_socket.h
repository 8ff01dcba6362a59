// A connection within this host, on which each message follows its length.
#pragma once

#include <string>
#include <string_view>

namespace tilewise {

// The start of the abstract name of a service's local socket; see proto/tilewise/v1/local.proto.
inline constexpr std::string_view kLocalSocketPrefix = "tilewise-local.";

// Owns a Unix stream socket, and blocks on it. One thread may read while another writes, and any
// may call `Ended` and `Shut`.
class MessageSocket {
 public:
  static constexpr size_t kMaxMessageBytes = 4 << 20;

  explicit MessageSocket(int socket);
  MessageSocket(const MessageSocket&) = delete;
  MessageSocket& operator=(const MessageSocket&) = delete;
  ~MessageSocket();

  // Both return false once the connection has ended. A descriptor may travel with a message. One
  // that was asked for is the caller's to close, or −1; any other is dropped.
  bool Read(std::string& message, int* descriptor = nullptr) const;
  bool Write(std::string_view message, int descriptor = -1) const;

  // Either side has closed or shut it.
  bool Ended() const;
  // Ends the connection, and with it a blocked read or write.
  void Shut() const;

 private:
  bool Receive(void* data, size_t bytes, int* descriptor) const;

  const int socket_;
};

}  // namespace tilewise
