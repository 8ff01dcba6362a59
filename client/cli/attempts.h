// Names the attempts to run a job file. The service answers a request id with its first job, even a
// cancelled one. So that a retried task can start again, each attempt is submitted as
// "REQUEST#FINGERPRINT#NUMBER". With a request id of the user's, the inputs' stamp follows the
// fingerprint.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/input_stamp.h"
#include "client/cpp/info.h"

namespace tilewise::cli {

struct Attempt {
  // The user's.
  std::string request_id;
  // The job file's. Empty for a job from another client.
  std::string fingerprint;
  // An InputStamp, or empty.
  std::string stamp;
  int number = 1;

  static Attempt Of(const JobInfo& job) {
    constexpr size_t kFingerprintLength = 8;
    const std::vector<std::string> parts = absl::StrSplit(job.request_id, '#');
    int number = 0;
    if (parts.size() < 3 || !absl::SimpleAtoi(parts.back(), &number)) return {job.request_id};
    const std::string& digests = parts.end()[-2];
    if (digests.size() != kFingerprintLength &&
        digests.size() != kFingerprintLength + InputStamp::kLength) {
      return {job.request_id};
    }
    return {absl::StrJoin(parts.begin(), parts.end() - 2, "#"),
            digests.substr(0, kFingerprintLength), digests.substr(kFingerprintLength), number};
  }

  std::string ToString() const {
    return absl::StrCat(request_id, "#", fingerprint, stamp, "#", number);
  }
};

}  // namespace tilewise::cli
