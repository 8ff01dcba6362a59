#include "core/host/shared_channel.h"

#include <future>
#include <random>
#include <string>
#include <vector>

#include "core/host/shared_memory.h"
#include "gtest/gtest.h"

namespace tilewise {
namespace {

// Some messages are larger than the channel, and the echoes fill it both ways at once.
TEST(SharedChannelTest, MessagesComeBackWholeAndInOrderWhoeverReadsThem) {
  std::mt19937 random(1);
  std::vector<std::string> sent(2000);
  for (std::string& message : sent) {
    message.assign(random() % (random() % 100 == 0 ? 2 * SharedChannel::kBytes : 300),
                   static_cast<char>(random()));
  }
  const auto memory = SharedMemory::Create(SharedChannel::kBytes);
  ASSERT_TRUE(memory.ok());
  std::byte* const bytes = (*memory)->bytes().data();
  std::vector<std::string> echoes;
  std::promise<void> all_back;
  SharedChannel echo(bytes, 1, [&echo](std::string_view message) { echo.Send(message); });
  SharedChannel channel(bytes, 0, [&](std::string_view message) {
    echoes.emplace_back(message);
    if (echoes.size() == sent.size()) all_back.set_value();
  });
  for (const std::string& message : sent) {
    channel.BeginPolling();
    channel.Send(message);
    for (size_t polls = random() % 3; polls > 0; --polls) channel.Poll();
    channel.EndPolling();
  }
  ASSERT_EQ(all_back.get_future().wait_for(std::chrono::minutes(1)), std::future_status::ready);
  EXPECT_TRUE(echoes == sent);
}

}  // namespace
}  // namespace tilewise
