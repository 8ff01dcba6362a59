// The limits of a spool, set low enough to be reached.
#include "server/files/spool.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <string>

#include "absl/strings/match.h"
#include "core/status_macros.h"

namespace tilewise::server {
namespace {

struct FakeCall : Call {
  bool Ended() const override { return ended; }
  void Abort() override { ended = true; }
  bool ended = false;
};

std::string Gzip(std::string text) {
  constexpr int kGzipWindowBits = 31;
  z_stream stream{};
  deflateInit2(&stream, 1, Z_DEFLATED, kGzipWindowBits, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

// Sends `copies` of a file, and reads them to the end.
absl::Status Load(const SpoolLimits& limits, const std::string& data, int copies) {
  const FakeCall call;
  Spool spool(call, limits);
  RETURN_IF_ERROR(spool.Expect(copies));
  for (int i = 0; i < copies; ++i) {
    RETURN_IF_ERROR(spool.StartFile("a.csv", std::ssize(data), {}));
    RETURN_IF_ERROR(spool.Append(data));
  }
  ASSIGN_OR_RETURN(auto inputs, spool.Finish());
  ASSIGN_OR_RETURN(const auto reader, OpenMatrixInputs(std::move(inputs), {}));
  while (true) {
    ASSIGN_OR_RETURN(const auto block, reader->Next());
    if (!block) return absl::OkStatus();
  }
}

testing::AssertionResult Exhausted(const absl::Status& status, std::string_view cause) {
  if (absl::IsResourceExhausted(status) && absl::StrContains(status.message(), cause)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << status;
}

TEST(Spool, LimitsTheBytesOfAllFilesTogether) {
  EXPECT_EQ(Load({.bytes = 8}, "1,2\n", 2), absl::OkStatus());
  EXPECT_TRUE(Exhausted(Load({.bytes = 8}, "1,2\n", 3), "limit of 8 bytes"));
}

TEST(Spool, CountsTextAfterGzipOnceHoweverOftenItIsRead) {
  const std::string packed = Gzip("1" + std::string(9999, '\n'));
  EXPECT_EQ(Load({.bytes = 20'000}, packed, 2), absl::OkStatus());
  EXPECT_TRUE(Exhausted(Load({.bytes = 20'000}, packed, 3), "after gzip"));
  EXPECT_TRUE(Exhausted(Load({.bytes = 9999}, packed, 1), "after gzip"));
}

TEST(Spool, LimitsNames) {
  EXPECT_EQ(Load({.name_bytes = 10}, "1\n", 2), absl::OkStatus());
  EXPECT_TRUE(Exhausted(Load({.name_bytes = 10}, "1\n", 3), "the names"));
}

TEST(Spool, RefusesAtOnceWhatTheDiskCannotHold) {
  const FakeCall call;
  Spool spool(call, {.bytes = int64_t{1} << 61});
  ASSERT_EQ(spool.Expect(1), absl::OkStatus());
  EXPECT_TRUE(Exhausted(spool.StartFile("a.csv", int64_t{1} << 60, {}),
                        "free bytes in the service's scratch space"));
}

}  // namespace
}  // namespace tilewise::server
