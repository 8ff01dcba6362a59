#include "client/cli/print.h"

#include <charconv>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/cli/attempts.h"
#include "client/cli/json_output.h"
#include "client/cli/step_syntax.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"
#include "core/wire.h"
#include "tilewise/v1/pool.pb.h"

namespace tilewise::cli {
namespace {

// The SDK's enums list their values in the messages' order.
template <typename MessageEnum>
std::string EnumName(auto value) {
  return ShortNames(*google::protobuf::GetEnumDescriptor<MessageEnum>())[static_cast<int>(value)];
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

// How long the job has run, or ran.
std::string DurationText(const JobInfo& job) {
  if (!job.start_time) return "-";
  // The server's clock may be ahead of this one.
  const absl::Duration time =
      std::max(job.end_time.value_or(absl::Now()) - *job.start_time, absl::ZeroDuration());
  if (time < absl::Minutes(1)) return absl::StrFormat("%.3fs", absl::ToDoubleSeconds(time));
  return absl::FormatDuration(absl::Trunc(time, absl::Seconds(1)));
}

// The fewest digits that read back as the same value.
template <Stored T>
std::string ElementText(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    char digits[32];
    return {digits, std::to_chars(digits, std::end(digits), value).ptr};
  } else {
    return absl::StrCat(ElementText(value.real()), std::signbit(value.imag()) ? "" : "+",
                        ElementText(value.imag()), "j");
  }
}

// JSON has no number for NaN or infinity, so those are text. A complex number is a pair.
template <Stored T>
Json ElementJson(T value) {
  if constexpr (std::same_as<T, Bool>) {
    return value != 0;
  } else if constexpr (std::is_arithmetic_v<T>) {
    return std::isfinite(value) ? Json(value) : Json(ElementText(value));
  } else {
    return Json::array({ElementJson(value.real()), ElementJson(value.imag())});
  }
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

Json ToJson(const MatrixInfo& matrix) {
  Json json = MessageJson(*matrix.message);
  json.update(Json(std::move(json["spec"])));
  json.erase("spec");
  json.update({{"shape", ToJson(matrix.spec.shape, matrix.vector)}, {"bytes", Bytes(matrix.spec)}});
  return json;
}

Json ToJson(const std::string& destination, ScalarType type, Shape shape, bool vector) {
  return {{"destination", destination}, {"type", Name(type)}, {"shape", ToJson(shape, vector)}};
}

Json ToJson(const StoredMatrix& stored) {
  return ToJson(stored.destination, stored.matrix.type(), stored.matrix.shape(),
                stored.matrix.is_vector());
}

// Its steps are their reports, once all have succeeded.
Json ToJson(const JobInfo& job) {
  Json json = MessageJson(*job.message);
  for (Json& step : json["steps"]) step = Json(step["report"]);
  if (job.state != JobState::kSucceeded) json["steps"].clear();
  if (!job.error.ok()) json["error"] = std::string(job.error.message());
  const Attempt attempt = Attempt::Of(job);
  json.update({{"request_id", attempt.request_id}, {"attempt", attempt.number}});
  return json;
}

Json ToJson(const StepPlan& plan) {
  Json json = MessageJson(*plan.message);
  json["precision"] = plan.precision.name();
  return json;
}

template <typename T>
Json ToJson(const std::vector<T>& values) {
  Json array = Json::array();
  for (const T& value : values) array.push_back(ToJson(value));
  return array;
}

}  // namespace

Printer::Printer(const Arguments& arguments) : json_(arguments.Has("--json")) { HideProgress(); }

void Printer::Pool(const std::string& address, const PoolInfo& pool) const {
  if (json_) {
    Json json = MessageJson(*pool.message);
    json["address"] = address;
    return PrintJson(json);
  }
  Table table = {
      {"server", absl::StrCat(address, ", version ", pool.version)},
      {"pool", absl::StrCat(EnumName<v1::PoolState>(pool.state), ", epoch ", pool.epoch)},
      {"grid", pool.ranks.empty() ? "none"
                                  : absl::StrCat(Text(pool.grid), ", blocks of ", pool.block_size,
                                                 ", over ", pool.communicator)},
      {"data root", pool.data_root.empty() ? "none" : pool.data_root},
      {"matrices", absl::StrCat(pool.matrices)},
      {"active jobs", absl::StrCat(pool.active_jobs)}};
  if (pool.failed_starts > 0) table.push_back({"failed starts", absl::StrCat(pool.failed_starts)});
  if (!pool.last_failure.empty()) table.push_back({"last failure", pool.last_failure});
  for (const std::string& warning : pool.warnings) table.push_back({"warning", warning});
  PrintTable(std::move(table));
  if (pool.ranks.empty()) return;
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

void Printer::Stopped(const std::string& address) const {
  if (json_) return PrintJson({{"stopped", address}});
  absl::PrintF("the server at %s has stopped\n", Printable(address));
}

void Printer::Matrices(const std::vector<MatrixInfo>& matrices) const {
  if (json_) return PrintJson({{"matrices", ToJson(matrices)}});
  Table table = {{"NAME", "SHAPE", "TYPE", "SIZE", "LAYOUT", "STATE", "EXPIRES"}};
  for (const MatrixInfo& matrix : matrices) {
    table.push_back(
        {matrix.name.empty() ? absl::StrCat("(id ", matrix.id, ")") : matrix.name,
         Text(matrix.spec.shape, matrix.vector),
         absl::StrCat(Name(matrix.spec.type), matrix.spec.history_slots ? " L-BFGS" : ""),
         ByteSize(Bytes(matrix.spec)), EnumName<v1::Layout>(matrix.spec.layout),
         EnumName<v1::MatrixState>(matrix.state),
         matrix.expire_time ? Text(*matrix.expire_time) : "-"});
  }
  PrintTable(std::move(table));
}

void Printer::Destination(const std::string& destination, ScalarType type, Shape shape,
                          bool vector) const {
  if (json_) return PrintJson(ToJson(destination, type, shape, vector));
  absl::PrintF("%s: %s %s\n", Printable(destination), Text(shape, vector), Name(type));
}

void Printer::Stored(const StoredMatrix& stored) const {
  const Matrix& matrix = stored.matrix;
  Destination(stored.destination, matrix.type(), matrix.shape(), matrix.is_vector());
}

void Printer::Renamed(const MatrixInfo& matrix) const {
  Destination("@" + matrix.name, matrix.spec.type, matrix.spec.shape, matrix.vector);
}

void Printer::Head(const std::string& name, const Matrix& matrix, const HostMatrix& corner) const {
  Table table(corner.shape().rows);
  Json rows(table.size(), Json::array());
  DispatchStored(corner.type(), [&]<tilewise::Stored T>() {
    for (Index i = 0; i < corner.shape().rows; ++i) {
      for (Index j = 0; j < corner.shape().cols; ++j) {
        table[i].push_back(ElementText(corner.at<T>(i, j)));
        rows[i].push_back(ElementJson(corner.at<T>(i, j)));
      }
      if (matrix.is_vector()) rows[i] = Json(rows[i][0]);
    }
  });
  if (json_) {
    return PrintJson({{"name", name},
                      {"type", Name(matrix.type())},
                      {"shape", ToJson(matrix.shape(), matrix.is_vector())},
                      {"rows", rows}});
  }
  if (!corner.shape().empty()) PrintTable(std::move(table));
}

void Printer::History(const std::string& name, const MatrixSpec& spec, LbfgsState state,
                      std::optional<bool> accepted) const {
  if (json_) {
    Json history = MessageJson(ToProto(spec));
    history.update({{"name", name}, {"version", state.version}, {"pairs", state.pairs}});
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
      table.push_back(
          {"  output", absl::StrCat(ToString(output.shape), " ", Name(output.type), ", ",
                                    EnumName<v1::Layout>(output.layout), " layout")});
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
  if (json_) {
    Json result = ToJson(job);
    if (attached) result["attached"] = *attached;
    result["outputs"] = ToJson(outputs);
    return PrintJson(result);
  }
  absl::PrintF("job %d: %s%s\n", job.id, EnumName<v1::JobState>(job.state),
               job.stage.empty() ? "" : absl::StrCat(" (", Printable(job.stage), ")"));
  if (job.state == JobState::kSucceeded) Computed(outputs, job);
}

void Printer::Submitted(const JobInfo& job, bool attached) const {
  if (json_) return JobStatus(job, {}, attached);
  absl::PrintF("%d\n", job.id);
}

void Printer::Jobs(const std::vector<JobInfo>& jobs) const {
  if (json_) return PrintJson({{"jobs", ToJson(jobs)}});
  Table table = {
      {"ID", "STATE", "DONE", "SUBMITTED", "DURATION", "OPERATION", "ATTEMPT", "REQUEST"}};
  for (const JobInfo& job : jobs) {
    const Attempt attempt = Attempt::Of(job);
    table.push_back(
        {absl::StrCat(job.id), EnumName<v1::JobState>(job.state),
         absl::StrFormat("%.0f%%", 100 * job.progress), Text(job.create_time), DurationText(job),
         job.operations.empty() ? "-" : absl::StrJoin(job.operations, ","),
         absl::StrCat(attempt.number), attempt.request_id.empty() ? "-" : attempt.request_id});
  }
  PrintTable(std::move(table));
}

void Printer::Computed(const std::vector<StoredMatrix>& outputs, const JobInfo& job) const {
  if (json_) return PrintJson({{"outputs", ToJson(outputs)}, {"steps", ToJson(job)["steps"]}});
  for (const StepInfo& step : job.steps) {
    const StepReport report = step.report.value_or(StepReport());
    const std::string precision = PrecisionText(report.precision, report.precision_note);
    absl::PrintF(
        "%s: %s on a %s grid, %.3g s, %.4g GFLOP/s%s%s\n", Printable(report.operation),
        Printable(report.algorithm), Text(report.grid, report.grid_layers), report.seconds,
        report.flops_per_second / 1e9, precision.empty() ? "" : ", " + Printable(precision),
        report.residual ? absl::StrFormat(", verified with residual %.3g", *report.residual) : "");
    for (const StageReport& stage : report.stages) {
      absl::PrintF("  %s: %.3g s\n", Printable(stage.name), stage.seconds);
    }
  }
  for (const StoredMatrix& output : outputs) Stored(output);
}

}  // namespace tilewise::cli
