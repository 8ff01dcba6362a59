#include "core/host/shared_channel.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace tilewise {
namespace {

constexpr uint64_t kRingBytes = SharedChannel::kBytes / 2 - 128;

// The standard library's atomic waits work only within one process.
void Futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

}  // namespace

// A ring of bytes, in which each message follows its length.
struct SharedChannel::Inbox {
  void Ring() {
    ++bell;
    if (pollers == 0) Futex(bell, FUTEX_WAKE, 1);
  }

  alignas(64) std::atomic<uint64_t> written;
  std::atomic<uint32_t> bell;        // counts the reasons to look at either ring
  std::atomic<uint32_t> wants_room;  // the writer has more, and its bell must ring after a read
  alignas(64) std::atomic<uint64_t> read;
  std::atomic<uint32_t> pollers;
  alignas(64) char bytes[kRingBytes];
};

SharedChannel::SharedChannel(std::byte* memory, int end, Receiver receiver)
    : own_(reinterpret_cast<Inbox*>(memory)[end]),
      other_(reinterpret_cast<Inbox*>(memory)[1 - end]),
      receiver_(std::move(receiver)),
      thread_([this] { Work(); }) {
  static_assert(2 * sizeof(Inbox) == kBytes && std::atomic<uint64_t>::is_always_lock_free);
}

void SharedChannel::Stop() {
  stopping_ = true;
  ++own_.bell;
  Futex(own_.bell, FUTEX_WAKE, 1);
  if (thread_.joinable()) thread_.join();
}

void SharedChannel::Send(std::string_view message) {
  const uint64_t length = message.size();
  const std::lock_guard lock(sending_);
  unsent_.append(reinterpret_cast<const char*>(&length), sizeof length).append(message);
  Flush();
}

void SharedChannel::Flush() {
  if (unsent_.empty()) return;
  uint64_t written = other_.written;
  // The reader may make room between the first look and the request for a ring.
  for (bool asked = false; flushed_ < unsent_.size();) {
    const uint64_t start = written % kRingBytes;
    const auto count = std::min<uint64_t>(
        {unsent_.size() - flushed_, kRingBytes - (written - other_.read), kRingBytes - start});
    if (count == 0 && asked) break;
    asked = count == 0;
    if (asked) other_.wants_room = 1;
    std::memcpy(other_.bytes + start, &unsent_[flushed_], count);
    flushed_ += count;
    written += count;
  }
  if (flushed_ == unsent_.size()) unsent_.erase(0, std::exchange(flushed_, 0));
  if (other_.written.exchange(written) != written) other_.Ring();
}

void SharedChannel::Receive() {
  served_ = own_.bell.load();
  {
    const std::lock_guard lock(sending_);
    Flush();
  }
  for (uint64_t read = own_.read; read != own_.written; own_.read = read) {
    const uint64_t start = read % kRingBytes;
    const uint64_t count = std::min(own_.written - read, kRingBytes - start);
    received_.append(own_.bytes + start, count);
    read += count;
  }
  if (own_.wants_room.exchange(0) != 0) other_.Ring();
  std::string_view rest = received_;
  for (uint64_t length = 0; rest.size() >= sizeof length;
       rest.remove_prefix(sizeof length + length)) {
    std::memcpy(&length, rest.data(), sizeof length);
    if (rest.size() - sizeof length < length) break;
    receiver_(rest.substr(sizeof length, length));
  }
  received_.erase(0, received_.size() - rest.size());
}

void SharedChannel::Work() {
  while (true) {
    const uint32_t rung = own_.bell;
    if (stopping_) return;
    {
      const std::lock_guard lock(receiving_);
      Receive();
    }
    Futex(own_.bell, FUTEX_WAIT, rung);
  }
}

void SharedChannel::BeginPolling() { ++own_.pollers; }

void SharedChannel::EndPolling() {
  if (--own_.pollers == 0 && own_.bell != served_) Futex(own_.bell, FUTEX_WAKE, 1);
}

void SharedChannel::Poll() {
  if (own_.bell == served_) return;
  if (const std::unique_lock lock(receiving_, std::try_to_lock); lock) Receive();
}

// On a busy host, a thread that yields may get its core back only after another's whole time slice,
// where one that sleeps would get it at once. So after such a wait, nobody spins for a while.
bool SpinUntil(std::chrono::steady_clock::time_point end, absl::FunctionRef<bool()> done) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kLongestYield = std::chrono::microseconds(500);
  constexpr int kRestFactor = 100;
  constexpr Clock::duration kLongestRest = std::chrono::seconds(1);
  static std::atomic<Clock::time_point> resting_until;
  while (!done()) {
    const Clock::time_point before = Clock::now();
    if (before > end || before < resting_until.load()) return false;
    std::this_thread::yield();
    if (const Clock::duration away = Clock::now() - before; away > kLongestYield) {
      resting_until = before + std::min(kRestFactor * away, kLongestRest);
    }
  }
  return true;
}

}  // namespace tilewise
