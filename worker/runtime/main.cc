// tilewise-rank: one process of a pool. The gateway's launcher starts it.
#include <getopt.h>
#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "absl/log/initialize.h"
#include "absl/strings/numbers.h"
#include "core/link.h"
#include "core/status_macros.h"
#include "worker/runtime/rank.h"

namespace tilewise {
namespace {

absl::StatusOr<RankOptions> ParseOptions(int argc, char** argv) {
  const absl::Status usage = absl::InvalidArgumentError(
      "`tilewise serve` starts this program, with --gateway ADDR [--device D] [--communicator C] "
      "[--threads N] [--memory-limit BYTES] and a launch token in the environment");
  constexpr option kFlags[] = {{"gateway", required_argument, nullptr, 'g'},
                               {"device", required_argument, nullptr, 'd'},
                               {"communicator", required_argument, nullptr, 'c'},
                               {"threads", required_argument, nullptr, 't'},
                               {"memory-limit", required_argument, nullptr, 'm'},
                               {}};
  RankOptions options;
  for (int flag = 0; (flag = getopt_long(argc, argv, "", kFlags, nullptr)) != -1;) {
    if (flag == 'g') {
      options.link.gateway = optarg;
    } else if (flag == 'd') {
      ASSIGN_OR_RETURN(options.device.kind, ParseDeviceKind(optarg));
    } else if (flag == 'c') {
      ASSIGN_OR_RETURN(options.communicator.kind, ParseCommunicatorKind(optarg));
    } else if (!(flag == 't' && absl::SimpleAtoi(optarg, &options.device.threads)) &&
               !(flag == 'm' && absl::SimpleAtoi(optarg, &options.device.memory_limit))) {
      return usage;
    }
  }
  const char* token = std::getenv(kLaunchTokenVariable);
  const char* epoch = std::getenv(kEpochVariable);
  if (options.link.gateway.empty() || token == nullptr || epoch == nullptr) return usage;
  options.link.token = token;
  options.link.epoch = epoch;
  return options;
}

absl::Status Main(int argc, char** argv) {
  ASSIGN_OR_RETURN(const RankOptions options, ParseOptions(argc, argv));
  absl::InitializeLog();
  // Even a stopped rank must go with its launcher.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // Keep tile buffers in the heap: mapping and faulting in each one halves the transfer rate.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  return RunRank(options);
}

}  // namespace
}  // namespace tilewise

int main(int argc, char** argv) {
  const absl::Status status = tilewise::Main(argc, argv);
  std::cerr << "tilewise-rank: " << status.message() << '\n';
  return EXIT_FAILURE;
}
