// Checks and converts the small fields that many messages share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/shape.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/timestamp.pb.h"
#include "server/base/call.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise::server {

inline constexpr size_t kMaxNameBytes = 256;

// The name that a matrix has or will take, and how long it stays once it has it.
struct Naming {
  std::string name;
  std::optional<Clock::duration> ttl;
};

absl::StatusOr<Naming> ParseNaming(const std::string& name, const google::protobuf::Duration* ttl);

// For any message with `name` and `ttl` fields.
template <typename Message>
absl::StatusOr<Naming> ParseNaming(const Message& message) {
  return ParseNaming(message.name(), message.has_ttl() ? &message.ttl() : nullptr);
}

// Only a single row or column can be marked as a vector.
absl::Status CheckVector(Shape shape);

// From 0 to 100 years. `what` names the field in the error.
absl::StatusOr<Clock::duration> ParseDuration(const google::protobuf::Duration& duration,
                                              std::string_view what);
google::protobuf::Duration ToDuration(Clock::duration duration);
google::protobuf::Timestamp TimestampIn(Clock::duration from_now = {});
Clock::time_point TimePointOf(const google::protobuf::Timestamp& timestamp);

// The ids above `after`, at most `size` of them. A page token is the last id of the page before.
struct Page {
  uint64_t after = 0;
  int size = 0;
};
absl::StatusOr<Page> ParsePage(int size, const std::string& token);

// Ids count up from the clock, so that a handle from an earlier gateway names nothing in this one.
uint64_t FirstId();

// A user's text, made safe and short enough for an error message.
std::string Quote(std::string_view text);
absl::Status Prefixed(std::string_view prefix, const absl::Status& status);
absl::Status ToStatus(const v1::JobError& error);
v1::JobError ToJobError(const absl::Status& status);

}  // namespace tilewise::server
