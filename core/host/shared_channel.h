// Messages both ways between two processes on one host. While the receiver polls, a message costs
// neither side a system call.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "absl/functional/function_ref.h"

namespace tilewise {

// One end of a channel. Its own thread sleeps until a message comes, and passes it to the receiver.
// A thread that expects a message soon can poll instead, which spares both wake-ups. Thread-safe.
// It does not notice the death of the other end.
class SharedChannel {
 public:
  // Gets the messages one at a time and in order. It may send, but must not poll.
  using Receiver = std::function<void(std::string_view)>;
  static constexpr int64_t kBytes = 512 << 10;

  // Both ends give the same `kBytes` of shared memory, which start as zeros and outlive them.
  // `end` is 0 for one and 1 for the other.
  SharedChannel(std::byte* memory, int end, Receiver receiver);
  SharedChannel(const SharedChannel&) = delete;
  SharedChannel& operator=(const SharedChannel&) = delete;
  ~SharedChannel() { Stop(); }
  // Ends the thread, and so waits for its call of the receiver.
  void Stop();

  // Never blocks: what does not fit follows when the other end has read.
  void Send(std::string_view message);

  // Between these two the channel's thread is not woken, so the caller must poll soon.
  void BeginPolling();
  void EndPolling();
  // Runs the receiver on the calling thread, if a message has come.
  void Poll();

 private:
  struct Inbox;

  void Work();
  // This needs `sending_`, and the next `receiving_`.
  void Flush();
  void Receive();

  Inbox& own_;
  Inbox& other_;
  const Receiver receiver_;
  std::mutex sending_;
  std::string unsent_;
  size_t flushed_ = 0;  // so many at the front of `unsent_`
  std::mutex receiving_;
  std::string received_;              // the start of the next message
  std::atomic<uint32_t> served_ = 0;  // the last ring of the bell that was acted on
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

// How long a thread polls before it sleeps. Beside a GPU, the host's cores have nothing else to do.
constexpr std::chrono::microseconds SpinTime(bool gpu) {
  return std::chrono::microseconds(gpu ? 3000 : 300);
}

// Calls `done` until it returns true or the time is over, and lets other threads go first
// meanwhile.
bool SpinUntil(std::chrono::steady_clock::time_point end, absl::FunctionRef<bool()> done);

}  // namespace tilewise
