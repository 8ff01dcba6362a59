#include "client/cli/planning.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/connection.h"
#include "client/cli/read_options.h"
#include "core/host/size_text.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

// 0 if absent.
absl::StatusOr<double> ParseRate(const Arguments& arguments, const std::string& key) {
  double rate = 0;
  if (!arguments.Has(key) || (absl::SimpleAtod(arguments.Text(key), &rate) && rate > 0))
    return rate;
  return absl::InvalidArgumentError(
      absl::StrCat(key, " is '", arguments.Text(key), "' but must be a number above 0"));
}

absl::StatusOr<PoolModel> ParseModel(const Arguments& arguments) {
  PoolModel model;
  ASSIGN_OR_RETURN(model.ranks, arguments.Integer("--ranks", 0, 1, 65536));
  if (arguments.Text("--device") != "auto") model.device = arguments.Text("--device");
  if (arguments.Has("--memory-limit")) {
    model.memory_limit_bytes = ParseSize(arguments.Text("--memory-limit")).value_or(0);
    if (model.memory_limit_bytes <= 0) {
      return absl::InvalidArgumentError(absl::StrCat("--memory-limit is '",
                                                     arguments.Text("--memory-limit"),
                                                     "' but must be a size such as 512MiB or 8GB"));
    }
  }
  ASSIGN_OR_RETURN(model.rates.flops_per_second, ParseRate(arguments, "--flop-rate"));
  ASSIGN_OR_RETURN(model.rates.bytes_per_second, ParseRate(arguments, "--bandwidth"));
  ASSIGN_OR_RETURN(model.rates.latency_seconds, ParseRate(arguments, "--latency"));
  return model;
}

}  // namespace

Options PoolModelOptions() {
  return {
      {"--ranks", "Plan for a pool of so many ranks, which need not exist", "N"},
      {.names = "--device",
       .help = "That pool's device",
       .choices = {"auto", "cpu", "cuda", "hip", "sycl"}},
      {"--memory-limit", "Its memory per rank, such as 512MiB or 8GB", "SIZE"},
      {"--flop-rate", "A rank's float64 flops per second, such as 55e12", "X"},
      {"--bandwidth", "The bytes per second that a rank receives, such as 25e9", "X"},
      {"--latency", "The seconds that one exchange takes, such as 20e-6", "X"},
  };
}

absl::StatusOr<PlanTarget> OpenPlanTarget(const Arguments& arguments) {
  std::optional<PoolModel> model;
  const auto given = [&](const Option& option) { return arguments.Has(option.key()); };
  if (std::ranges::any_of(PoolModelOptions(), given)) {
    ASSIGN_OR_RETURN(model, ParseModel(arguments));
  }
  LocalPoolOptions pool;
  if (model) pool = {.ranks = 1, .device = model->device == "cpu" ? "cpu" : "auto"};
  if (model && model->ranks > 1) pool.threads = 1;
  ASSIGN_OR_RETURN(Session session, arguments.Has("--server") ? ConnectToServer(arguments)
                                                              : StartPool(arguments, pool));
  return PlanTarget{std::move(session), std::move(model)};
}

std::optional<Operand> ParseStandIn(const std::string& text) {
  static constexpr Coefficient kZero = 0;
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits(':', 1));
  const std::pair<std::string, std::string> sizes =
      absl::StrSplit(parts.first, absl::MaxSplits('x', 1));
  Shape shape;
  std::error_code ignored;
  if (!absl::SimpleAtoi(sizes.first, &shape.rows) || !absl::SimpleAtoi(sizes.second, &shape.cols) ||
      std::filesystem::exists(text, ignored)) {
    return std::nullopt;
  }
  const std::optional<ScalarType> type = ParseType(parts.second.empty() ? "float64" : parts.second);
  if (!type) return std::nullopt;
  return HostView{reinterpret_cast<const std::byte*>(&kZero), *type, shape};
}

}  // namespace tilewise::cli
