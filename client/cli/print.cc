#include "client/cli/print.h"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/attempts.h"
#include "client/cli/terminal.h"

namespace tilewise::cli {
namespace {

using Json = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

const char* Name(Layout layout) {
  return std::array{"grid", "tall", "wide", "replicated"}[static_cast<int>(layout)];
}

const char* Name(MatrixState state) {
  return std::array{"uploading", "pending", "ready", "failed"}[static_cast<int>(state)];
}

const char* Name(PoolState state) {
  return std::array{"starting", "ready", "stopping"}[static_cast<int>(state)];
}

const char* Name(JobState state) {
  return std::array{"queued", "running", "succeeded", "failed",
                    "cancelled"}[static_cast<int>(state)];
}

std::string Text(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

std::string Text(Grid grid, int layers = 1) {
  const std::string layer = ToString(Shape{grid.rows, grid.cols});
  return layers > 1 ? absl::StrCat(layer, "×", layers) : layer;
}

// Empty for plain native arithmetic.
std::string PrecisionText(std::string_view name, std::string_view note) {
  if (!note.empty()) return absl::StrCat(name, " (", note, ")");
  return name == Precision().name() ? "" : std::string(name);
}

std::string Text(Shape shape, bool vector) {
  return vector ? absl::StrCat(shape.elements()) : ToString(shape);
}

std::string ByteSize(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  const int unit = std::ilogb(bytes) / 10;
  return absl::StrFormat("%.1f %ciB", std::ldexp(bytes, -10 * unit), " KMGTPE"[unit]);
}

int64_t Bytes(const MatrixSpec& spec) {
  return spec.shape.elements() * SizeOf(spec.type) * std::max(1, 2 * spec.history_slots);
}

// As NumPy gives it.
Json ToJson(Shape shape, bool vector) {
  return vector ? Json::array({shape.elements()}) : Json::array({shape.rows, shape.cols});
}

Json ToJson(Grid grid) { return Json::array({grid.rows, grid.cols}); }

Json ToJson(const Rates& rates) {
  return {{"latency_seconds", rates.latency_seconds},
          {"bytes_per_second", rates.bytes_per_second},
          {"flops_per_second", rates.flops_per_second},
          {"memory_bytes_per_second", rates.memory_bytes_per_second}};
}

Json ToJson(const MatrixSpec& spec) {
  return {{"type", Name(spec.type)},
          {"shape", ToJson(spec.shape, false)},
          {"layout", Name(spec.layout)}};
}

Json ToJson(const MatrixInfo& matrix) {
  return {{"name", matrix.name},
          {"id", matrix.id},
          {"type", Name(matrix.spec.type)},
          {"shape", ToJson(matrix.spec.shape, matrix.vector)},
          {"layout", Name(matrix.spec.layout)},
          {"history_slots", matrix.spec.history_slots},
          {"bytes", Bytes(matrix.spec)},
          {"state", Name(matrix.state)},
          {"create_time", Text(matrix.create_time)},
          {"expire_time", matrix.expire_time ? Json(Text(*matrix.expire_time)) : Json()}};
}

Json ToJson(const StoredMatrix& stored) {
  return {{"destination", stored.destination},
          {"type", Name(stored.matrix.type())},
          {"shape", ToJson(stored.matrix.shape(), stored.matrix.is_vector())}};
}

Json ToJson(const RankInfo& rank) {
  return {{"rank", rank.rank},
          {"pid", rank.pid},
          {"host", rank.host},
          {"device", rank.device},
          {"device_name", rank.device_name},
          {"memory_limit_bytes", rank.memory_limit_bytes},
          {"memory_used_bytes", rank.memory_used_bytes},
          {"host_memory_limit_bytes", rank.host_memory_limit_bytes},
          {"threads", rank.threads}};
}

Json ToJson(const StepInfo& step) {
  const StepReport report = step.report.value_or(StepReport());
  return {{"operation", report.operation},
          {"algorithm", report.algorithm},
          {"grid", ToJson(report.grid)},
          {"grid_layers", report.grid_layers},
          {"precision", report.precision},
          {"precision_note", report.precision_note},
          {"seconds", report.seconds},
          {"compute_seconds", report.compute_seconds},
          {"communication_seconds", report.communication_seconds},
          {"transfer_seconds", report.transfer_seconds},
          {"flops_per_second", report.flops_per_second},
          {"bytes_moved", report.bytes_moved},
          {"peak_workspace_bytes", report.peak_workspace_bytes},
          {"peak_memory_bytes", report.peak_memory_bytes},
          {"residual", report.residual ? Json(*report.residual) : Json()}};
}

Json ToJson(const JobInfo& job) {
  const Attempt attempt = Attempt::Of(job);
  return {{"id", job.id},
          {"request_id", attempt.request_id},
          {"attempt", attempt.number},
          {"state", Name(job.state)},
          {"progress", job.progress},
          {"error", job.error.ok() ? Json() : Json(std::string(job.error.message()))},
          {"create_time", Text(job.create_time)},
          {"end_time", job.end_time ? Json(Text(*job.end_time)) : Json()}};
}

Json ToJson(const StepPlan& plan);

template <typename T>
Json ToJson(const std::vector<T>& values) {
  Json array = Json::array();
  for (const T& value : values) array.push_back(ToJson(value));
  return array;
}

Json ToJson(const StepPlan& plan) {
  return {{"operation", plan.operation},
          {"algorithm", plan.algorithm},
          {"outputs", ToJson(plan.outputs)},
          {"grid", ToJson(plan.grid)},
          {"grid_layers", plan.grid_layers},
          {"panel_width", plan.panel_width},
          {"streamed", plan.streamed},
          {"precision", plan.precision.name()},
          {"precision_note", plan.precision_note},
          {"predicted_seconds", plan.predicted_seconds},
          {"flops", plan.flops},
          {"bytes_moved", plan.bytes_moved},
          {"received_bytes_per_rank", plan.received_bytes_per_rank},
          {"output_bytes_per_rank", plan.output_bytes_per_rank},
          {"workspace_bytes_per_rank", plan.workspace_bytes_per_rank},
          {"peak_host_bytes_per_rank", plan.peak_host_bytes_per_rank},
          {"peak_device_bytes_per_rank", plan.peak_device_bytes_per_rank}};
}

void PrintJson(const Json& value) {
  absl::PrintF("%s\n", value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

// Counts UTF-8 characters.
size_t Width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

void PrintTable(Table table) {
  std::vector<size_t> widths(table.front().size());
  for (std::vector<std::string>& row : table) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = Printable(row[i]);
      widths[i] = std::max(widths[i], Width(row[i]));
    }
  }
  for (const std::vector<std::string>& row : table) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      absl::PrintF("%s%s", row[i], std::string(widths[i] + 2 - Width(row[i]), ' '));
    }
    absl::PrintF("%s\n", row.back());
  }
}

}  // namespace

Printer::Printer(const Arguments& arguments) : json_(arguments.Has("--json")) { HideProgress(); }

void Printer::Pool(const std::string& address, const PoolInfo& pool) const {
  if (json_) {
    return PrintJson({{"address", address},
                      {"state", Name(pool.state)},
                      {"version", pool.version},
                      {"epoch", pool.epoch},
                      {"gateway_pid", pool.gateway_pid},
                      {"grid", ToJson(pool.grid)},
                      {"block_size", pool.block_size},
                      {"communicator", pool.communicator},
                      {"data_root", pool.data_root},
                      {"matrices", pool.matrices},
                      {"active_jobs", pool.active_jobs},
                      {"bytes_uploaded", pool.bytes_uploaded},
                      {"bytes_downloaded", pool.bytes_downloaded},
                      {"reserved_bytes_per_rank", pool.reserved_bytes_per_rank},
                      {"rates", ToJson(pool.rates)},
                      {"ranks", ToJson(pool.ranks)}});
  }
  PrintTable({{"server", absl::StrCat(address, ", version ", pool.version)},
              {"pool", absl::StrCat(Name(pool.state), ", epoch ", pool.epoch)},
              {"grid", absl::StrCat(Text(pool.grid), ", blocks of ", pool.block_size, ", over ",
                                    pool.communicator)},
              {"data root", pool.data_root.empty() ? "none" : pool.data_root},
              {"matrices", absl::StrCat(pool.matrices)},
              {"active jobs", absl::StrCat(pool.active_jobs)}});
  Table ranks = {{"RANK", "HOST", "PID", "THREADS", "USED", "LIMIT", "DEVICE"}};
  for (const RankInfo& rank : pool.ranks) {
    ranks.push_back({absl::StrCat(rank.rank), rank.host, absl::StrCat(rank.pid),
                     absl::StrCat(rank.threads), ByteSize(rank.memory_used_bytes),
                     ByteSize(rank.memory_limit_bytes),
                     absl::StrCat(rank.device, " (", rank.device_name, ")")});
  }
  absl::PrintF("\n");
  PrintTable(std::move(ranks));
}

void Printer::Matrices(const std::vector<MatrixInfo>& matrices) const {
  if (json_) return PrintJson({{"matrices", ToJson(matrices)}});
  Table table = {{"NAME", "SHAPE", "TYPE", "SIZE", "LAYOUT", "STATE", "EXPIRES"}};
  for (const MatrixInfo& matrix : matrices) {
    table.push_back(
        {matrix.name.empty() ? absl::StrCat("(id ", matrix.id, ")") : matrix.name,
         Text(matrix.spec.shape, matrix.vector),
         absl::StrCat(Name(matrix.spec.type), matrix.spec.history_slots ? " L-BFGS" : ""),
         ByteSize(Bytes(matrix.spec)), Name(matrix.spec.layout), Name(matrix.state),
         matrix.expire_time ? Text(*matrix.expire_time) : "-"});
  }
  PrintTable(std::move(table));
}

void Printer::Stored(const StoredMatrix& stored) const {
  if (json_) return PrintJson(ToJson(stored));
  absl::PrintF("%s: %s %s\n", Printable(stored.destination),
               Text(stored.matrix.shape(), stored.matrix.is_vector()), Name(stored.matrix.type()));
}

void Printer::History(const std::string& name, const MatrixSpec& spec, LbfgsState state,
                      std::optional<bool> accepted) const {
  if (json_) {
    Json history = ToJson(spec);
    history.update({{"name", name},
                    {"history_slots", spec.history_slots},
                    {"version", state.version},
                    {"pairs", state.pairs}});
    if (accepted) history["accepted"] = *accepted;
    return PrintJson(history);
  }
  if (accepted) absl::PrintF("%s\n", *accepted ? "accepted" : "skipped for bad curvature");
  absl::PrintF("@%s: %d of %d pairs of %s %s, version %d\n", Printable(name), state.pairs,
               spec.history_slots, ToString(spec.shape), Name(spec.type), state.version);
}

void Printer::Deleted(const std::vector<std::string>& names) const {
  if (json_) PrintJson({{"deleted", names}});
}

void Printer::Plans(const std::vector<StepPlan>& plans) const {
  if (json_) return PrintJson({{"steps", ToJson(plans)}});
  for (const StepPlan& plan : plans) {
    Table table = {{plan.operation,
                    absl::StrCat(plan.algorithm, " on a ", Text(plan.grid, plan.grid_layers),
                                 " grid", plan.streamed ? ", streamed from host memory" : "")}};
    if (std::string text = PrecisionText(plan.precision.name(), plan.precision_note);
        !text.empty()) {
      table.push_back({"  precision", std::move(text)});
    }
    for (const MatrixSpec& output : plan.outputs) {
      table.push_back({"  output", absl::StrCat(ToString(output.shape), " ", Name(output.type),
                                                ", ", Name(output.layout), " layout")});
    }
    table.insert(table.end(),
                 {{"  flops", absl::StrFormat("%.3g", plan.flops)},
                  {"  predicted time", absl::StrFormat("%.3g s", plan.predicted_seconds)},
                  {"  moved between ranks", ByteSize(plan.bytes_moved)},
                  {"  received per rank", ByteSize(plan.received_bytes_per_rank)},
                  {"  workspace per rank", ByteSize(plan.workspace_bytes_per_rank)},
                  {"  host memory per rank", ByteSize(plan.peak_host_bytes_per_rank)},
                  {"  GPU memory per rank", ByteSize(plan.peak_device_bytes_per_rank)}});
    PrintTable(std::move(table));
  }
}

void Printer::JobStatus(const JobInfo& job, const std::vector<StoredMatrix>& outputs,
                        std::optional<bool> attached) const {
  const bool succeeded = job.state == JobState::kSucceeded;
  if (json_) {
    Json result = ToJson(job);
    if (attached) result["attached"] = *attached;
    result["outputs"] = ToJson(outputs);
    result["steps"] = succeeded ? ToJson(job.steps) : Json::array();
    return PrintJson(result);
  }
  absl::PrintF("job %d: %s\n", job.id, Name(job.state));
  if (succeeded) Computed(outputs, job);
}

void Printer::Submitted(const JobInfo& job, bool attached) const {
  if (json_) return JobStatus(job, {}, attached);
  absl::PrintF("%d\n", job.id);
}

void Printer::Jobs(const std::vector<JobInfo>& jobs) const {
  if (json_) return PrintJson({{"jobs", ToJson(jobs)}});
  Table table = {{"ID", "STATE", "DONE", "SUBMITTED", "ATTEMPT", "REQUEST"}};
  for (const JobInfo& job : jobs) {
    const Attempt attempt = Attempt::Of(job);
    table.push_back({absl::StrCat(job.id), Name(job.state),
                     absl::StrFormat("%.0f%%", 100 * job.progress), Text(job.create_time),
                     absl::StrCat(attempt.number),
                     attempt.request_id.empty() ? "-" : attempt.request_id});
  }
  PrintTable(std::move(table));
}

void Printer::Computed(const std::vector<StoredMatrix>& outputs, const JobInfo& job) const {
  if (json_) return PrintJson({{"outputs", ToJson(outputs)}, {"steps", ToJson(job.steps)}});
  for (const StepInfo& step : job.steps) {
    const StepReport report = step.report.value_or(StepReport());
    const std::string precision = PrecisionText(report.precision, report.precision_note);
    absl::PrintF(
        "%s: %s on a %s grid, %.3g s, %.4g GFLOP/s%s%s\n", Printable(report.operation),
        Printable(report.algorithm), Text(report.grid, report.grid_layers), report.seconds,
        report.flops_per_second / 1e9, precision.empty() ? "" : ", " + Printable(precision),
        report.residual ? absl::StrFormat(", verified with residual %.3g", *report.residual) : "");
  }
  for (const StoredMatrix& output : outputs) Stored(output);
}

}  // namespace tilewise::cli
