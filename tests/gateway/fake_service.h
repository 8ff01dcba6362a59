// The real gateway on a fake rank, with calls that a test can make directly.
#pragma once

#include <memory>
#include <string>

#include "server/gateway.h"
#include "tests/gateway/fake_rank.h"

namespace tilewise::server {

// A call that ends when it has plainly hung.
class TestCall : public UserCall {
 public:
  explicit TestCall(User& user, std::chrono::seconds patience = std::chrono::seconds(20))
      : user_(user), end_(std::chrono::steady_clock::now() + patience) {}
  User& user() const override { return user_; }
  bool Ended() const override { return std::chrono::steady_clock::now() > end_; }
  void Abort() override {}

 private:
  User& user_;
  const std::chrono::steady_clock::time_point end_;
};

class FakeService {
 public:
  // A durable one has a real state directory, on a file system in memory.
  FakeService(bool durable, int64_t memory_bytes);
  ~FakeService();

  template <typename Method, typename Request>
  auto Call(Method method, const Request& request) {
    TestCall call(user_);
    return method(*gateway_, request, call);
  }
  absl::StatusOr<uint64_t> Upload(double value, v1::CreateMatrixRequest request);
  absl::StatusOr<double> Download(const v1::MatrixRef& matrix);

  Gateway& gateway() { return *gateway_; }
  FakeRank& rank() { return *rank_; }
  // `meanwhile` runs while there is no pool.
  void LosePool(absl::FunctionRef<void()> meanwhile);
  // Ends the gateway without letting its jobs or saves finish, and starts another.
  void Restart();
  // Whether no matrix, job, byte of memory or file is left.
  bool IsEmpty();

 private:
  void Start();
  void Stop();

  const int64_t memory_bytes_;
  std::string folder_;
  User user_;
  uint64_t epoch_ = 0;
  std::unique_ptr<Gateway> gateway_;
  std::unique_ptr<FakeRank> rank_;
};

}  // namespace tilewise::server
