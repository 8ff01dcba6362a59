#include "server/base/fields.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/errors/cause.h"
#include "core/status_macros.h"
#include "google/protobuf/util/time_util.h"

namespace tilewise::server {
namespace {

using google::protobuf::util::TimeUtil;

constexpr int kMaxPageSize = 1000;
constexpr int64_t kMaxSeconds = int64_t{100} * 365 * 24 * 3600;

// C0 and DEL, or C1, which UTF-8 writes as C2 80 to C2 9F.
bool HasControlCharacter(std::string_view text) {
  const auto c1 = [](unsigned char lead, unsigned char next) {
    return lead == 0xC2 && next < 0xA0;
  };
  return std::ranges::any_of(text, [](unsigned char c) { return absl::ascii_iscntrl(c); }) ||
         std::ranges::adjacent_find(text, c1) != text.end();
}

int64_t WallNanoseconds() { return absl::GetCurrentTimeNanos() + Clock::skipped().count(); }

}  // namespace

absl::StatusOr<Naming> ParseNaming(const std::string& name, const google::protobuf::Duration* ttl) {
  if (name.size() > kMaxNameBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("the name has ", name.size(), " bytes; the limit is ", kMaxNameBytes));
  }
  if (HasControlCharacter(name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the name \"", absl::CHexEscape(name), "\" holds a control character"));
  }
  if (ttl == nullptr) return Naming{name};
  if (name.empty()) return absl::InvalidArgumentError("a time to live needs a name");
  ASSIGN_OR_RETURN(const Clock::duration duration, ParseDuration(*ttl, "time to live"));
  return Naming{name, duration};
}

absl::Status CheckVector(Shape shape) {
  if (shape.rows == 1 || shape.cols == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "a ", ToString(shape), " matrix cannot be a vector; that needs one row or one column"));
}

absl::StatusOr<Clock::duration> ParseDuration(const google::protobuf::Duration& duration,
                                              std::string_view what) {
  if (duration.seconds() < 0 || duration.nanos() < 0 || duration.seconds() > kMaxSeconds) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the ", what, " is ", static_cast<double>(duration.seconds()) + duration.nanos() * 1e-9,
        " s; it must be from 0 to 100 years"));
  }
  return std::chrono::seconds(duration.seconds()) + std::chrono::nanoseconds(duration.nanos());
}

google::protobuf::Duration ToDuration(Clock::duration duration) {
  return TimeUtil::NanosecondsToDuration(std::chrono::nanoseconds(duration).count());
}

google::protobuf::Timestamp TimestampIn(Clock::duration from_now) {
  return TimeUtil::NanosecondsToTimestamp(WallNanoseconds() + from_now.count());
}

Clock::time_point TimePointOf(const google::protobuf::Timestamp& timestamp) {
  return Clock::now() +
         Clock::duration(TimeUtil::TimestampToNanoseconds(timestamp) - WallNanoseconds());
}

absl::StatusOr<Page> ParsePage(int size, const std::string& token) {
  if (size < 0) {
    return absl::InvalidArgumentError(absl::StrCat("the page size ", size, " is negative"));
  }
  Page page{.size = size == 0 ? kMaxPageSize : std::min(size, kMaxPageSize)};
  if (!token.empty() && !absl::SimpleAtoi(token, &page.after)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the page token ", Quote(token), " is not from an earlier response"));
  }
  return page;
}

uint64_t FirstId() { return absl::ToUnixMicros(absl::Now()); }

std::string Quote(std::string_view text) {
  if (text.size() > kMaxNameBytes || HasControlCharacter(text)) {
    return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kMaxNameBytes)),
                        text.size() > kMaxNameBytes ? "…\"" : "\"");
  }
  return absl::StrCat("\"", text, "\"");
}

absl::Status Prefixed(std::string_view prefix, const absl::Status& status) {
  if (status.ok()) return status;
  return Reworded(status, absl::StrCat(prefix, status.message()));
}

absl::Status ToStatus(const v1::JobError& error) {
  return StatusOf(error.code(), error.message(), error.cause());
}

v1::JobError ToJobError(const absl::Status& status) {
  v1::JobError error;
  error.set_code(status.raw_code());
  error.set_message(status.message());
  error.set_cause(static_cast<v1::ErrorCause>(CauseOf(status)));
  return error;
}

}  // namespace tilewise::server
