// When a step that does not end counts as hung.
#include "worker/runtime/group_queue.h"

#include "gtest/gtest.h"

namespace tilewise {
namespace {

// The seconds that pass, up to an hour, before a group that never runs is taken to hang.
int SecondsUntilHung(double predicted_seconds, bool cancelled) {
  GroupQueue groups(nullptr, nullptr);
  internal::GroupCommand command;
  command.add_steps()->mutable_plan()->set_predicted_seconds(predicted_seconds);
  internal::RunGroup message;
  message.set_sequence(1);
  message.set_command(command.SerializeAsString());
  groups.Push(message);
  if (cancelled) groups.Cancel(1);
  int seconds = 0;
  while (seconds < 3600 && groups.CheckForHang().ok()) ++seconds;
  return seconds;
}

TEST(GroupQueueTest, OnlyACancelledStepHangsAndALongOneGetsLonger) {
  EXPECT_EQ(SecondsUntilHung(0, /*cancelled=*/false), 3600);
  EXPECT_EQ(SecondsUntilHung(0, /*cancelled=*/true), 20);
  EXPECT_EQ(SecondsUntilHung(60, /*cancelled=*/true), 620);
}

}  // namespace
}  // namespace tilewise
