// Relays a Unix socket, and on request breaks a connection or damages a byte.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace tilewise {

// Owns its sockets and threads. Thread-safe.
class FaultyProxy {
 public:
  enum class Direction { kToServer, kToClient };
  enum class Fault { kCut, kFlipByte };

  // `server` is unix:PATH.
  explicit FaultyProxy(const std::string& server);
  ~FaultyProxy();

  std::string address() const { return "unix:" + path_; }
  // Causes one fault, after `bytes` more have passed in that direction.
  void Arm(Direction direction, Fault fault, int64_t bytes);
  int faults() const { return faults_; }

 private:
  void Accept();
  void Relay(int from, int to, Direction direction);
  // False if the connection is to be cut.
  bool Pass(Direction direction, char* data, int64_t size);

  const std::string server_path_;
  const std::string path_;
  const int listener_;
  std::atomic<int> faults_ = 0;

  std::mutex mutex_;
  Direction direction_ = Direction::kToServer;
  Fault fault_ = Fault::kCut;
  // Negative when no fault is due.
  int64_t bytes_left_ = -1;

  std::vector<int> sockets_;
  std::vector<std::jthread> relays_;
  std::jthread acceptor_;
};

}  // namespace tilewise
