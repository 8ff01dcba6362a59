// Who gets the ranks' memory, and who gets the gateway's.
#include "server/memory/admission.h"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <random>
#include <thread>

#include "server/transfer/transfer_slots.h"

namespace tilewise::server {
namespace {

TEST(Admission, RefusesWithTheBytesNeededAndFree) {
  Admission admission;
  admission.set_limit(100);
  admission.Hold(70);
  EXPECT_TRUE(admission.Check(30, "it").ok());
  const absl::Status status = admission.Check(31, "it");
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_TRUE(status.message().starts_with("it needs 31 bytes per rank but 30 of 100 are free"));
}

TEST(Admission, SmallClaimsOvertakeOnlyWithinTheRoomThatOlderOnesLeave) {
  Admission admission;
  admission.set_limit(100);
  ASSERT_TRUE(admission.TryStart(admission.Enqueue(40)));
  const Admission::Ticket large = admission.Enqueue(80);
  EXPECT_FALSE(admission.TryStart(large));
  EXPECT_TRUE(admission.TryStart(admission.Enqueue(15)));
  const Admission::Ticket late = admission.Enqueue(15);
  EXPECT_FALSE(admission.TryStart(late));
  admission.Release(40);
  EXPECT_TRUE(admission.TryStart(large));
  EXPECT_EQ(admission.reserved(), 95);
  admission.Release(80);
  EXPECT_TRUE(admission.TryStart(late));
}

// Claims keep part of their bytes for ever, and try to start in any order.
TEST(Admission, EveryAcceptedClaimRunsWithinTheLimit) {
  struct Claim {
    Admission::Ticket ticket;
    int64_t workspace;
  };
  std::mt19937 random(3);
  for (int round = 0; round < 500; ++round) {
    Admission admission;
    admission.set_limit(1000);
    std::vector<Claim> waiting;
    int64_t workspace = 0;
    int64_t kept = 0;
    for (int turn = 0; turn < 100 || !waiting.empty(); ++turn) {
      ASSERT_LT(turn, 10'000) << "a claim is stuck";
      const int64_t keeps = random() % 100;
      const int64_t needs = random() % 800;
      if (turn < 100 && admission.Fits(keeps + needs)) {
        waiting.push_back({admission.Enqueue(keeps + needs), needs});
        admission.Hold(keeps);
        kept += keeps;
      }
      if (random() % 4 == 0) admission.Release(std::exchange(workspace, 0));
      if (waiting.empty()) continue;
      if (const auto claim = waiting.begin() + random() % waiting.size();
          admission.TryStart(claim->ticket)) {
        workspace += claim->workspace;
        waiting.erase(claim);
      }
      ASSERT_LE(admission.reserved(), 1000);
    }
    EXPECT_EQ(admission.reserved(), kept + workspace);
  }
}

struct FakeCall : Call {
  bool Ended() const override { return ended; }
  void Abort() override { ended = true; }

  std::atomic<bool> ended = false;
};

// A stream that takes a slot, then waits on a client that says nothing until the call ends.
class StalledStream {
 public:
  explicit StalledStream(TransferSlots& slots) {
    std::promise<void> stalled;
    const std::future<void> has_stalled = stalled.get_future();
    thread_ = std::thread([this, &slots, stalled = std::move(stalled)]() mutable {
      TransferSlot slot(slots, call);
      EXPECT_TRUE(slot.Take().ok());
      slot.WaitOnClient([&] {
        stalled.set_value();
        while (!call.ended) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        return false;
      });
    });
    has_stalled.wait();
  }
  ~StalledStream() {
    call.Abort();
    thread_.join();
  }

  FakeCall call;

 private:
  std::thread thread_;
};

TEST(TransferSlots, SlowStreamsAreParkedAndOnlyThenEnded) {
  TransferSlots slots({.moving = 1, .parked = 1, .park_after = {}, .abort_after = {}});
  const StalledStream first(slots);
  const StalledStream second(slots);
  EXPECT_FALSE(first.call.ended);
  const StalledStream third(slots);
  EXPECT_TRUE(first.call.ended);
  EXPECT_FALSE(second.call.ended);
}

TEST(TransferSlots, ABusyStreamKeepsItsSlotUntilItYields) {
  TransferSlots slots({.moving = 1, .park_after = {}});
  FakeCall busy_call;
  FakeCall other_call;
  TransferSlot busy(slots, busy_call);
  TransferSlot other(slots, other_call);
  ASSERT_TRUE(busy.Take().ok());
  EXPECT_FALSE(busy.ShouldYield());
  other_call.ended = true;
  EXPECT_TRUE(absl::IsCancelled(other.Take()));

  other_call.ended = false;
  std::future<absl::Status> turn = std::async(std::launch::async, [&] { return other.Take(); });
  while (!busy.ShouldYield()) std::this_thread::yield();
  busy.Give();
  EXPECT_TRUE(turn.get().ok());
}

}  // namespace
}  // namespace tilewise::server
