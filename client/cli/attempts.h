// The service answers a request id with its first job for ever, even a cancelled one. So that a
// retried task can start again, each attempt is submitted as "REQUEST#FINGERPRINT#NUMBER".
#pragma once

#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cpp/info.h"

namespace tilewise::cli {

struct Attempt {
  // The user's.
  std::string request_id;
  // The job file's. Empty for a job from another client.
  std::string fingerprint;
  int number = 1;

  static Attempt Of(const JobInfo& job) {
    const std::vector<std::string> parts = absl::StrSplit(job.request_id, '#');
    int number = 0;
    if (parts.size() < 3 || parts.end()[-2].size() != 8 ||
        !absl::SimpleAtoi(parts.back(), &number)) {
      return {job.request_id};
    }
    return {absl::StrJoin(parts.begin(), parts.end() - 2, "#"), parts.end()[-2], number};
  }

  std::string ToString() const { return absl::StrCat(request_id, "#", fingerprint, "#", number); }
};

}  // namespace tilewise::cli
