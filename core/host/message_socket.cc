#include "core/host/message_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstring>

namespace tilewise {
namespace {

static_assert(std::endian::native == std::endian::little);

// The header of a call that moves `part`, with room for exactly one descriptor if that is wanted.
struct Envelope {
  Envelope(iovec& part, bool with_descriptor) : header{.msg_iov = &part, .msg_iovlen = 1} {
    if (!with_descriptor) return;
    header.msg_control = control;
    header.msg_controllen = CMSG_LEN(sizeof(int));
  }

  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header;
};

}  // namespace

MessageSocket::MessageSocket(int socket) : socket_(socket) {
  fcntl(socket_, F_SETFL, fcntl(socket_, F_GETFL) & ~O_NONBLOCK);
}

MessageSocket::~MessageSocket() { close(socket_); }

bool MessageSocket::Receive(void* data, size_t bytes, int* descriptor) const {
  for (size_t done = 0; done < bytes;) {
    iovec rest{static_cast<char*>(data) + done, bytes - done};
    Envelope envelope(rest, descriptor != nullptr && *descriptor < 0);
    const ssize_t count = recvmsg(socket_, &envelope.header, MSG_CMSG_CLOEXEC);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
        descriptor != nullptr && rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      std::memcpy(descriptor, CMSG_DATA(rights), sizeof(int));
    }
    done += count;
  }
  return true;
}

bool MessageSocket::Read(std::string& message, int* descriptor) const {
  if (descriptor != nullptr) *descriptor = -1;
  uint32_t length = 0;
  if (!Receive(&length, sizeof length, descriptor) || length > kMaxMessageBytes) return false;
  message.resize(length);
  return Receive(message.data(), length, nullptr);
}

bool MessageSocket::Write(std::string_view message, int descriptor) const {
  const auto length = static_cast<uint32_t>(message.size());
  std::string frame(reinterpret_cast<const char*>(&length), sizeof length);
  frame += message;
  for (size_t done = 0; done < frame.size();) {
    iovec rest{&frame[done], frame.size() - done};
    Envelope envelope(rest, descriptor >= 0 && done == 0);
    if (cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header)) {
      rights->cmsg_len = CMSG_LEN(sizeof(int));
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(rights), &descriptor, sizeof(int));
    }
    const ssize_t count = sendmsg(socket_, &envelope.header, MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

bool MessageSocket::Ended() const {
  pollfd state{socket_, POLLRDHUP};
  return poll(&state, 1, 0) > 0;
}

void MessageSocket::Shut() const { shutdown(socket_, SHUT_RDWR); }

}  // namespace tilewise
