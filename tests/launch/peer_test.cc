// Both ways of asking the kernel who is at the other end of a loopback connection.
#include "server/auth/peer.h"

#include <netdb.h>
#include <poll.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <tuple>

#include "gtest/gtest.h"
#include "server/auth/listener.h"

namespace tilewise::server {
namespace {

struct Route {
  const char* listen;
  const char* dial;
};
using Lookup = std::optional<uid_t> (*)(int);

class PeerTest : public testing::TestWithParam<std::tuple<Route, Lookup>> {
 protected:
  void SetUp() override {
    const Route route = std::get<Route>(GetParam());
    const absl::StatusOr<TcpListener> listener = ListenOnTcp(route.listen);
    if (!listener.ok()) GTEST_SKIP() << listener.status();
    listener_ = listener->socket;
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    ASSERT_EQ(getaddrinfo(route.dial, std::to_string(listener->port).c_str(), &hints, &name_), 0);
    // A socket belongs to the file system uid of the thread that makes it. Only root can change
    // that, and only outside a sandbox.
    setfsuid(54321);
    client_ = socket(name_->ai_family, SOCK_STREAM, 0);
    uid_ = setfsuid(geteuid());
    if (client_ < 0) GTEST_SKIP() << "no socket for " << route.dial;
    ASSERT_EQ(connect(client_, name_->ai_addr, name_->ai_addrlen), 0);
    AwaitInput(listener_);
    accepted_ = accept(listener_, nullptr, nullptr);
    ASSERT_GE(accepted_, 0);
  }

  void TearDown() override {
    for (const int descriptor : {listener_, client_, accepted_}) close(descriptor);
    if (name_ != nullptr) freeaddrinfo(name_);
  }

  static void AwaitInput(int descriptor) {
    pollfd source{descriptor, POLLIN};
    ASSERT_EQ(poll(&source, 1, 30'000), 1);
  }

  std::optional<uid_t> Look() const { return std::get<Lookup>(GetParam())(accepted_); }

  uid_t uid_ = 0;
  addrinfo* name_ = nullptr;
  int listener_ = -1;
  int client_ = -1;
  int accepted_ = -1;
};

TEST_P(PeerTest, NamesTheAccountOfTheOtherEnd) { EXPECT_EQ(Look(), uid_); }

TEST_P(PeerTest, DoesNotTakeAClosedSocketForRoots) {
  close(std::exchange(client_, -1));
  AwaitInput(accepted_);
  EXPECT_EQ(Look(), std::nullopt);
}

INSTANTIATE_TEST_SUITE_P(, PeerTest,
                         testing::Combine(testing::Values(Route{"127.0.0.1:0", "127.0.0.1"},
                                                          Route{"127.0.0.2:0", "::ffff:127.0.0.2"},
                                                          Route{"[::1]:0", "::1"}),
                                          testing::Values(&PeerUid, &PeerUidFromProc)));

}  // namespace
}  // namespace tilewise::server
