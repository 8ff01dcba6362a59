// One connection to the local socket of a service on this host, and the memory that they share.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/functional/function_ref.h"
#include "client/cpp/host_matrix.h"
#include "core/host/message_socket.h"
#include "core/host/shared_memory.h"
#include "tilewise/v1/local.pb.h"

namespace tilewise::internal {

// Copies one tile to or from the memory while the pool works on another. Of no further use after an
// error. For one thread at a time.
class LocalChannel {
 public:
  struct Tile {
    Rect rect;
    HostView elements;
  };

  // Asks the service by another way whether it still answers. The socket itself cannot tell a busy
  // service from a frozen one.
  using Probe = std::function<absl::Status()>;

  // Null unless this account serves the socket on this host. A stop request ends a transfer.
  static std::unique_ptr<LocalChannel> Open(const v1::LocalSocket& address,
                                            const std::string& token, const std::stop_token& stop,
                                            Probe probe);

  // Sends tiles as `type`, until `next` has none. After an error, the last two may be missing.
  absl::Status Upload(uint64_t matrix_id, ScalarType type,
                      absl::FunctionRef<std::optional<Tile>()> next);
  absl::Status Download(uint64_t matrix_id, std::optional<uint64_t> generation, Rect window,
                        MutableHostView out);
  bool Ended() const { return socket_.Ended(); }

 private:
  LocalChannel(int socket, const std::stop_token& stop, Probe probe)
      : descriptor_(socket),
        socket_(socket),
        probe_(std::move(probe)),
        stop_(stop),
        on_stop_(stop, [this] { socket_.Shut(); }) {}

  void Send(const google::protobuf::MessageLite& message);
  void SendTile(Index number, Rect rect, Order order);
  absl::Status AwaitAnswer() const;
  absl::Status WaitUntilAtMost(int unanswered, int* descriptor = nullptr);
  MutableHostView Slot(Index number, ScalarType type, Shape shape, Order order) const;

  const int descriptor_;
  const MessageSocket socket_;
  const Probe probe_;
  const std::stop_token stop_;
  const std::stop_callback<std::function<void()>> on_stop_;
  v1::LocalCall call_;
  std::unique_ptr<SharedMemory> memory_;
  int unanswered_ = 0;
};

}  // namespace tilewise::internal
