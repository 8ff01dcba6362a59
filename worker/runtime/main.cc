// tilewise-rank: one process of a pool. The gateway's launcher starts it, or a scheduler does.
#include <getopt.h>
#include <malloc.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <iostream>

#include "absl/log/initialize.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/host/size_text.h"
#include "core/link/link.h"
#include "core/link/link_proof.h"
#include "core/status_macros.h"
#include "worker/runtime/rank.h"

namespace tilewise {
namespace {

constexpr int kUsageError = 2;
constexpr std::string_view kUsage =
    R"(usage: tilewise rank --gateway HOST:PORT --link-secret-file FILE [OPTION]...
Runs one rank for `tilewise serve --launcher none`. Start all ranks as one MPI job.
  --device auto|cpu|cuda|hip|sycl      Where the rank computes
  --communicator auto|mpi|nccl|rccl    How the ranks exchange data
  --threads N                          BLAS threads
  --memory-limit SIZE                  Such as 512MiB or 8GB
  --start-timeout SECONDS              How long to wait for the gateway; 60 by default.
                                       NCCL gets half as long to start)";

absl::StatusOr<int> ParseCount(std::string_view flag, std::string_view text) {
  if (int count = 0; absl::SimpleAtoi(text, &count) && count > 0) return count;
  return absl::InvalidArgumentError(absl::StrCat(flag, " ", text, " is not a positive number"));
}

absl::Status SetOption(int flag, const char* value, RankOptions& options) {
  if (flag == 'g') {
    options.link.gateway = value;
  } else if (flag == 's') {
    ASSIGN_OR_RETURN(options.link.secret, ReadLinkSecret(value));
  } else if (flag == 'p') {
    options.link.pool = value;
  } else if (flag == 'w') {
    ASSIGN_OR_RETURN(const int seconds, ParseCount("--start-timeout", value));
    options.link.patience = std::chrono::seconds(seconds);
  } else if (flag == 'd') {
    ASSIGN_OR_RETURN(options.device.kind, ParseDeviceKind(value));
  } else if (flag == 'c') {
    ASSIGN_OR_RETURN(options.communicator.kind, ParseCommunicatorKind(value));
  } else if (flag == 't') {
    ASSIGN_OR_RETURN(options.device.threads, ParseCount("--threads", value));
  } else if (flag == 'm') {
    options.device.memory_limit = ParseSize(value).value_or(0);
    if (options.device.memory_limit > 0) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("--memory-limit ", value, " is not a size"));
  } else if (flag == 'h' || flag == 'v') {
    std::cout << (flag == 'h' ? kUsage : kVersion) << '\n';
    std::exit(EXIT_SUCCESS);
  } else {
    return absl::InvalidArgumentError(kUsage);
  }
  return absl::OkStatus();
}

absl::StatusOr<RankOptions> ParseOptions(int argc, char** argv) {
  constexpr option kFlags[] = {{"gateway", required_argument, nullptr, 'g'},
                               {"link-secret-file", required_argument, nullptr, 's'},
                               {"pool", required_argument, nullptr, 'p'},
                               {"start-timeout", required_argument, nullptr, 'w'},
                               {"device", required_argument, nullptr, 'd'},
                               {"communicator", required_argument, nullptr, 'c'},
                               {"threads", required_argument, nullptr, 't'},
                               {"memory-limit", required_argument, nullptr, 'm'},
                               {"help", no_argument, nullptr, 'h'},
                               {"version", no_argument, nullptr, 'v'},
                               {}};
  RankOptions options;
  if (const char* const secret = std::getenv(kLinkSecretVariable)) options.link.secret = secret;
  for (int flag = 0; (flag = getopt_long(argc, argv, "h", kFlags, nullptr)) != -1;) {
    RETURN_IF_ERROR(SetOption(flag, optarg, options));
  }
  if (optind == argc && !options.link.gateway.empty() && !options.link.secret.empty())
    return options;
  return absl::InvalidArgumentError(kUsage);
}

absl::Status Main(const RankOptions& options) {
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
  const auto options = tilewise::ParseOptions(argc, argv);
  const absl::Status status = options.ok() ? tilewise::Main(*options) : options.status();
  std::cerr << "tilewise-rank: " << status.message() << '\n';
  return options.ok() ? EXIT_FAILURE : tilewise::kUsageError;
}
