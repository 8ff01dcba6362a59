// `tilewise doctor`.
#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/advice/advice.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/examination.h"
#include "client/cli/json_output.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

// What keeps the pool from being trusted.
std::vector<std::string> Faults(const Examination& found) {
  std::vector<std::string> faults;
  if (found.pool.state() == v1::POOL_STATE_STOPPING) faults.emplace_back("the service is stopping");
  if (found.pool.state() == v1::POOL_STATE_STARTING) {
    const std::string& cause = found.pool.last_failure();
    faults.push_back(
        absl::StrCat("the pool is not ready; ",
                     cause.empty() ? "it waits for its ranks" : "last failure: ", cause));
  }
  for (const v1::RankDiagnosis& diagnosis : found.diagnoses) {
    for (const v1::KernelCheck& check : diagnosis.checks()) {
      if (check.failure().empty()) continue;
      faults.push_back(absl::StrFormat("rank %d, %s on %s: %s", diagnosis.rank(), check.kernel(),
                                       check.type(), check.failure()));
    }
  }
  for (const ResultCheck& check : found.results) {
    if (check.failure.empty()) continue;
    faults.push_back(
        absl::StrFormat("%s on %s: %s", check.operation, Name(check.type), check.failure));
  }
  return faults;
}

// In thousands of millions, or a dash for what was not measured.
std::string Giga(double rate) { return rate > 0 ? absl::StrFormat("%.1f", rate / 1e9) : "-"; }

void PrintSection(Table table) {
  if (table.size() == 1) return;
  absl::PrintF("\n");
  PrintTable(std::move(table));
}

void PrintRanks(const v1::Pool& pool) {
  Table table = {{"RANK", "HOST", "CORES", "THREADS", "DEVICE", "DRIVER", "LIBRARIES"}};
  for (const v1::Rank& rank : pool.ranks()) {
    table.push_back(
        {absl::StrCat(rank.rank()), rank.host(), absl::StrCat(rank.cores()),
         absl::StrCat(rank.threads()), absl::StrCat(rank.device(), " (", rank.device_name(), ")"),
         rank.driver().empty() ? "-" : rank.driver(), absl::StrJoin(rank.libraries(), ", ")});
  }
  PrintSection(std::move(table));
}

void PrintRates(const std::vector<v1::RankDiagnosis>& diagnoses) {
  Table table = {{"RANK", "PRODUCT GFLOP/s", "MEMORY GB/s", "FROM HOST GB/s", "SLOWEST LINK"}};
  for (const v1::RankDiagnosis& diagnosis : diagnoses) {
    const auto& links = diagnosis.links();
    const auto slowest = std::ranges::min_element(links, {}, &v1::LinkSpeed::bytes_per_second);
    table.push_back(
        {absl::StrCat(diagnosis.rank()), Giga(diagnosis.flops_per_second()),
         Giga(diagnosis.memory_bytes_per_second()), Giga(diagnosis.host_bytes_per_second()),
         links.empty() ? "-"
                       : absl::StrFormat("%.2f GB/s and %.1f µs, from rank %d",
                                         slowest->bytes_per_second() / 1e9,
                                         slowest->latency_seconds() * 1e6, slowest->from_rank())});
  }
  PrintSection(std::move(table));
}

// A row for each kernel, over all ranks and types.
void PrintKernels(const std::vector<v1::RankDiagnosis>& diagnoses) {
  std::map<std::string, v1::KernelCheck> kernels;
  for (const v1::RankDiagnosis& diagnosis : diagnoses) {
    for (const v1::KernelCheck& check : diagnosis.checks()) {
      v1::KernelCheck& all = kernels[check.kernel()];
      all.set_cases(all.cases() + check.cases());
      all.set_error(std::max(all.error(), check.error()));
      if (!check.failure().empty()) all.set_failure(check.failure());
    }
  }
  Table table = {{"KERNEL", "CASES", "ERROR", "RESULT"}};
  for (const auto& [name, all] : kernels) {
    table.push_back({name, absl::StrCat(all.cases()), absl::StrFormat("%.2g", all.error()),
                     all.failure().empty() ? "ok" : "FAILED"});
  }
  PrintSection(std::move(table));
}

void PrintResults(const Examination& found) {
  Table table = {{"OPERATION", "TYPE", "ORDER", "RESIDUAL", "RESULT"}};
  for (const ResultCheck& check : found.results) {
    table.push_back({check.operation, std::string(Name(check.type)), absl::StrCat(found.order),
                     check.residual ? absl::StrFormat("%.2g", *check.residual) : "-",
                     check.failure.empty() ? "ok" : "FAILED"});
  }
  PrintSection(std::move(table));
}

void PrintReport(const Examination& found, const std::vector<std::string>& advice,
                 const std::vector<std::string>& faults) {
  const v1::Pool& pool = found.pool;
  PrintTable({{"version", pool.version()},
              {"grid", absl::StrFormat("%d×%d, blocks of %d", pool.grid_rows(), pool.grid_cols(),
                                       pool.block_size())},
              {"transport", pool.communicator().empty() ? "-" : pool.communicator()}});
  PrintRanks(pool);
  PrintRates(found.diagnoses);
  PrintKernels(found.diagnoses);
  PrintResults(found);
  absl::PrintF("\n");
  for (const std::string& text : advice) absl::PrintF("advice: %s\n", Printable(text));
  for (const std::string& text : faults) absl::PrintF("fault: %s\n", Printable(text));
  if (advice.empty() && faults.empty()) absl::PrintF("Nothing needs to change.\n");
}

Json ReportJson(const Examination& found, const std::vector<std::string>& advice,
                const std::vector<std::string>& faults) {
  Json diagnoses = Json::array();
  for (const v1::RankDiagnosis& each : found.diagnoses) diagnoses.push_back(MessageJson(each));
  Json results = Json::array();
  for (const ResultCheck& check : found.results) {
    results.push_back({{"operation", check.operation},
                       {"type", Name(check.type)},
                       {"order", found.order},
                       {"residual", check.residual ? Json(*check.residual) : Json()},
                       {"failure", check.failure}});
  }
  return {{"pool", MessageJson(found.pool)},
          {"diagnoses", std::move(diagnoses)},
          {"results", std::move(results)},
          {"advice", advice},
          {"faults", faults}};
}

absl::Status RunDoctor(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Session session, ConnectOrStartPool(arguments));
  ASSIGN_OR_RETURN(const Examination found, Examine(session, arguments.Has("--full")));
  const std::vector<std::string> advice = Advise(found.pool, found.diagnoses);
  const std::vector<std::string> faults = Faults(found);
  HideProgress();
  if (arguments.Has("--json")) {
    PrintJson(ReportJson(found, advice, faults));
  } else {
    PrintReport(found, advice, faults);
  }
  if (faults.empty()) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("found ", faults.size(), faults.size() == 1 ? " fault" : " faults"));
}

}  // namespace

Command DoctorCommand() {
  return {"doctor", "Measure and test a pool's devices and links, and say what to change",
          Join({{FlagOption("--full", "Also test every kernel, and every solver in every type"),
                 JobTimeoutOption()},
                PoolOptions(),
                ServerOptions()}),
          RunDoctor};
}

}  // namespace tilewise::cli
