#include "client/cpp/internal/local_channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "client/cpp/internal/tiles.h"
#include "core/errors/cause.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise::internal {
namespace {

constexpr int kSlots = 2;
constexpr int kSilenceBeforeProbeMs = 2000;

// Anyone may listen under an abstract name, so the token goes only to this account.
bool ConnectToOwnAccount(int socket, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.size() >= sizeof address.sun_path) return false;
  name.copy(address.sun_path + 1, name.size());
  ucred peer{};
  socklen_t size = sizeof peer;
  // gVisor answers with the credentials of the process that asks.
  return connect(socket, reinterpret_cast<const sockaddr*>(&address),
                 offsetof(sockaddr_un, sun_path) + 1 + name.size()) == 0 &&
         getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() &&
         peer.pid != getpid();
}

int64_t OffsetOf(Index number) { return number % kSlots * kTileBytes; }

}  // namespace

std::unique_ptr<LocalChannel> LocalChannel::Open(const v1::LocalSocket& address,
                                                 const std::string& token,
                                                 const std::stop_token& stop, Probe probe) {
  // It does not block, so that a listener that accepts nothing cannot hold this process up.
  const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (connection < 0) return nullptr;
  if (!ConnectToOwnAccount(connection, absl::StrCat(kLocalSocketPrefix, address.id()))) {
    close(connection);
    return nullptr;
  }
  std::unique_ptr<LocalChannel> channel(new LocalChannel(connection, stop, std::move(probe)));
  channel->call_.set_key(address.key());
  if (!token.empty()) channel->call_.set_authorization("Bearer " + token);
  channel->call_.set_open_memory(true);
  channel->Send(channel->call_);
  int descriptor = -1;
  const absl::Status opened = channel->WaitUntilAtMost(0, &descriptor);
  channel->memory_ = SharedMemory::Map(descriptor).value_or(nullptr);
  const bool usable = opened.ok() && channel->memory_ &&
                      std::ssize(channel->memory_->bytes()) >= kSlots * kTileBytes;
  return usable ? std::move(channel) : nullptr;
}

void LocalChannel::Send(const google::protobuf::MessageLite& message) {
  // The next read tells why a write failed.
  if (!socket_.Write(message.SerializeAsString())) socket_.Shut();
  ++unanswered_;
}

void LocalChannel::SendTile(Index number, Rect rect, Order order) {
  v1::LocalTile tile;
  *tile.mutable_rect() = ToProto(rect);
  tile.set_order(ToProto(order));
  tile.set_offset(OffsetOf(number));
  Send(tile);
}

absl::Status LocalChannel::AwaitAnswer() const {
  for (pollfd answer{descriptor_, POLLIN}; poll(&answer, 1, kSilenceBeforeProbeMs) <= 0;) {
    if (absl::Status status = probe_(); absl::IsUnavailable(status)) return status;
  }
  return absl::OkStatus();
}

absl::Status LocalChannel::WaitUntilAtMost(int unanswered, int* descriptor) {
  for (std::string bytes; unanswered_ > unanswered; --unanswered_) {
    RETURN_IF_ERROR(AwaitAnswer());
    v1::LocalAnswer answer;
    if (!socket_.Read(bytes, descriptor) || !answer.ParseFromString(bytes)) {
      return stop_.stop_requested() ? absl::CancelledError("the session was stopped or closed")
                                    : absl::UnavailableError("the service closed its local socket");
    }
    if (answer.code() != 0) return StatusOf(answer.code(), answer.message(), answer.cause());
  }
  return absl::OkStatus();
}

MutableHostView LocalChannel::Slot(Index number, ScalarType type, Shape shape, Order order) const {
  return MutableHostView::Packed(&memory_->bytes()[OffsetOf(number)], type, shape, order);
}

absl::Status LocalChannel::Upload(uint64_t matrix_id, ScalarType type,
                                  absl::FunctionRef<std::optional<Tile>()> next) {
  call_.mutable_upload()->set_matrix_id(matrix_id);
  Send(call_);
  for (Index number = 0; const std::optional<Tile> tile = next(); ++number) {
    const Order order = tile->elements.order();
    CopyElements(tile->elements, Slot(number, type, tile->rect.shape(), order));
    SendTile(number, tile->rect, order);
    RETURN_IF_ERROR(WaitUntilAtMost(kSlots - 1));
  }
  Send(v1::LocalTile());
  return WaitUntilAtMost(0);
}

absl::Status LocalChannel::Download(uint64_t matrix_id, std::optional<uint64_t> generation,
                                    Rect window, MutableHostView out) {
  call_.clear_call();
  call_.mutable_download()->set_matrix_id(matrix_id);
  if (generation) call_.mutable_download()->set_generation(*generation);
  Send(call_);
  const Order order = out.order();
  const Tiling tiles(out.shape, kTileBytes / SizeOf(out.type), order);
  const auto ask = [&](Index number) {
    if (number == tiles.size()) return Send(v1::LocalTile());
    const Rect tile = tiles[number];
    SendTile(number, {window.row + tile.row, window.col + tile.col, tile.rows, tile.cols}, order);
  };
  ask(0);
  for (Index number = 0; number < tiles.size(); ++number) {
    ask(number + 1);
    RETURN_IF_ERROR(WaitUntilAtMost(1));
    CopyElements(Slot(number, out.type, tiles[number].shape(), order), out.Window(tiles[number]));
  }
  return WaitUntilAtMost(0);
}

}  // namespace tilewise::internal
