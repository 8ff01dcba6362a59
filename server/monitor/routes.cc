#include "server/monitor/routes.h"

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/status_macros.h"
#include "server/gateway.h"
#include "server/monitor/page_data.h"
#include "server/monitor/page_files.h"

namespace tilewise::server {
namespace {

constexpr char kJson[] = "application/json";
constexpr char kPrometheusText[] = "text/plain; version=0.0.4; charset=utf-8";

absl::Status NoSuchPath() { return absl::NotFoundError("GET /, /metrics, /livez or /readyz"); }

HttpResponse Failure(const absl::Status& error) {
  int status = 500;
  if (absl::IsInvalidArgument(error)) status = 400;
  if (absl::IsUnauthenticated(error)) status = 401;
  if (absl::IsPermissionDenied(error)) status = 403;
  if (absl::IsNotFound(error)) status = 404;
  return {status, std::string(error.message()) + "\n"};
}

HttpResponse PageFile(std::string_view name) {
  const auto file = PageFiles().find(name);
  if (file == PageFiles().end()) return Failure(NoSuchPath());
  std::string type = "text/html";
  if (name.ends_with(".css")) type = "text/css";
  if (name.ends_with(".js")) type = "text/javascript";
  if (name.ends_with(".svg")) type = "image/svg+xml";
  return {.body = std::string(file->second), .type = type + "; charset=utf-8"};
}

// 0 if it is absent.
absl::StatusOr<uint64_t> IdParameter(const HttpRequest& request, const std::string& name) {
  const auto found = request.query.find(name);
  uint64_t id = 0;
  if (found == request.query.end() || absl::SimpleAtoi(found->second, &id)) return id;
  return absl::InvalidArgumentError(name + " is not a whole number of 64 bits");
}

absl::StatusOr<std::string> UserData(const HttpRequest& request, const ServiceAccess& service,
                                     Users& users, Gateway& gateway) {
  ASSIGN_OR_RETURN(User* const user, AdmitViewer(request, service, users));
  if (request.path == "/api/overview") {
    ASSIGN_OR_RETURN(const uint64_t after, IdParameter(request, "matrices_after"));
    return OverviewJson(gateway, *user, after);
  }
  ASSIGN_OR_RETURN(const uint64_t id, IdParameter(request, "id"));
  if (request.path == "/api/job") return JobJson(gateway, *user, id);
  if (request.path == "/api/trace") return TraceJson(gateway, *user, id);
  return NoSuchPath();
}

}  // namespace

HttpResponse AnswerMonitor(const HttpRequest& request, const ServiceAccess& service, Users& users,
                           Gateway& gateway) {
  const std::string& path = request.path;
  if (path == "/livez") return {200, "live\n"};
  if (path == "/readyz") {
    return gateway.ready() ? HttpResponse{200, "ready\n"} : HttpResponse{503, "not ready\n"};
  }
  if (path == "/metrics") {
    return {200, FormatMetrics(gateway.Measure(), users.totals()), kPrometheusText};
  }
  if (path == "/api/totals") return {200, TotalsJson(gateway.Measure(), users.totals()), kJson};
  if (path.starts_with("/api/")) {
    absl::StatusOr<std::string> data = UserData(request, service, users, gateway);
    return data.ok() ? HttpResponse{200, *std::move(data), kJson} : Failure(data.status());
  }
  return PageFile(path == "/" ? "index.html" : absl::StripPrefix(path, "/"));
}

}  // namespace tilewise::server
