// Times the C++ SDK's transfers and its smallest call, each beside bare gRPC. Prints JSON lines.
//
//   wire transfer SERVER GIB [ROUNDS [CONNECTIONS]]
//   wire latency SERVER [CALLS]
#include <grpcpp/create_channel.h>
#include <grpcpp/server_builder.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cpp/tilewise.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "tilewise/v1/service.grpc.pb.h"

namespace tilewise {
namespace {

using Stub = v1::TilewiseService::Stub;

// Ends streams in memory: no relay, no checksum and no placement.
class Sink final : public v1::TilewiseService::Service {
  grpc::Status UploadTiles(grpc::ServerContext*, grpc::ServerReader<v1::UploadTilesRequest>* reader,
                           v1::UploadTilesResponse* response) override {
    for (v1::UploadTilesRequest request; reader->Read(&request);) {
      response->set_bytes(response->bytes() + request.tile().data().size());
    }
    return grpc::Status::OK;
  }

  // Sends as many tiles as the window has rows.
  grpc::Status DownloadTiles(grpc::ServerContext*, const v1::DownloadTilesRequest* request,
                             grpc::ServerWriter<v1::DownloadTilesResponse>* writer) override {
    v1::DownloadTilesResponse response;
    response.mutable_tile()->mutable_data()->assign(kTileBytes, 'x');
    for (int64_t i = 0; i < request->window().rows() && writer->Write(response); ++i) {
    }
    return grpc::Status::OK;
  }
};

// Serves a Sink from a child process, which dies with this one. Call it before any use of gRPC.
absl::StatusOr<std::string> StartSink() {
  int ends[2];
  if (pipe(ends) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  int port = 0;
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Sink sink;
    const auto server =
        grpc::ServerBuilder()
            .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
            .RegisterService(&sink)
            .BuildAndStart();
    if (server && write(ends[1], &port, sizeof(port)) == sizeof(port)) server->Wait();
    _exit(1);
  }
  close(ends[1]);
  const bool started = read(ends[0], &port, sizeof(port)) == sizeof(port);
  close(ends[0]);
  if (!started) return absl::InternalError("the sink did not start");
  return absl::StrCat("127.0.0.1:", port);
}

std::unique_ptr<Stub> Dial(const std::string& address) {
  return v1::TilewiseService::NewStub(
      grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
}

absl::Status Check(const grpc::Status& status, bool complete = true) {
  if (status.ok() && complete) return absl::OkStatus();
  return absl::InternalError("a bare call failed or fell short: " + status.error_message());
}

absl::Status BareUpload(Stub& stub, int64_t tiles) {
  grpc::ClientContext context;
  v1::UploadTilesRequest request;
  request.mutable_tile()->mutable_data()->assign(kTileBytes, 'x');
  v1::UploadTilesResponse response;
  const auto writer = stub.UploadTiles(&context, &response);
  for (int64_t i = 0; i < tiles && writer->Write(request); ++i) {
  }
  writer->WritesDone();
  const grpc::Status status = writer->Finish();
  return Check(status, response.bytes() == tiles * kTileBytes);
}

absl::Status BareDownload(Stub& stub, int64_t tiles) {
  grpc::ClientContext context;
  v1::DownloadTilesRequest request;
  request.mutable_window()->set_rows(tiles);
  const auto reader = stub.DownloadTiles(&context, request);
  for (v1::DownloadTilesResponse response; reader->Read(&response);) --tiles;
  return Check(reader->Finish(), tiles == 0);
}

template <typename Work>
absl::StatusOr<double> Seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(work());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <typename Work>
absl::Status PrintRate(std::string_view name, int64_t bytes, Work work) {
  ASSIGN_OR_RETURN(const double seconds, Seconds(work));
  absl::PrintF(R"({"name": "%s", "bytes": %d, "seconds": %g, "gb_per_second": %g})"
               "\n",
               name, bytes, seconds, static_cast<double>(bytes) / seconds / 1e9);
  return absl::OkStatus();
}

absl::Status Transfer(const std::string& server, double gib, int rounds, int connections) {
  ASSIGN_OR_RETURN(const std::string sink_address, StartSink());
  const std::unique_ptr<Stub> sink = Dial(sink_address);
  ASSIGN_OR_RETURN(const Session session, Connect(server, {.connections = connections}));

  // One buffer is both source and destination, so that the client holds the matrix once.
  constexpr Index kRows = 16384;
  const Index tiles = std::max<Index>(1, static_cast<Index>(gib * (1 << 30)) / kTileBytes);
  const int64_t bytes = tiles * kTileBytes;
  std::vector<double> elements(bytes / sizeof(double));
  const MutableHostView view = ColumnMajor(elements.data(), kRows, std::ssize(elements) / kRows);
  std::iota(elements.begin(), elements.end(), 1.0);

  for (int round = 0; round < rounds; ++round) {
    absl::StatusOr<Matrix> matrix;
    RETURN_IF_ERROR(PrintRate("upload", bytes, [&] {
      matrix = session.Upload(view);
      return matrix.status();
    }));
    RETURN_IF_ERROR(PrintRate("bare_upload", bytes, [&] { return BareUpload(*sink, tiles); }));
    std::ranges::fill(elements, 0);
    RETURN_IF_ERROR(PrintRate("download", bytes, [&] { return matrix->Download(view); }));
    RETURN_IF_ERROR(PrintRate("bare_download", bytes, [&] { return BareDownload(*sink, tiles); }));
    for (size_t i = 0; i < elements.size(); ++i) {
      if (elements[i] != static_cast<double>(i + 1)) {
        return absl::DataLossError(absl::StrCat("element ", i, " came back as ", elements[i]));
      }
    }
  }
  return absl::OkStatus();
}

void PrintMedian(std::string_view name, std::vector<double> seconds) {
  std::ranges::sort(seconds);
  absl::PrintF(R"({"name": "%s", "calls": %d, "median_seconds": %g, "p99_seconds": %g})"
               "\n",
               name, seconds.size(), seconds[seconds.size() / 2],
               seconds[seconds.size() * 99 / 100]);
}

// Adds 1 to a number `steps` times and reads it. Prints the time for each step.
absl::Status PrintChain(const Session& session, std::string_view name, int steps, int rounds) {
  ASSIGN_OR_RETURN(const Matrix one, Compute(session, FillStep(ScalarType::kFloat64, {1, 1}, 1)));
  const auto chain = [&]() -> absl::Status {
    Matrix sum = one;
    for (int step = 0; step < steps; ++step) {
      ASSIGN_OR_RETURN(sum, Compute(session, CombineStep(sum, one)));
    }
    ASSIGN_OR_RETURN(const HostMatrix number, sum.Download());
    return number.at<double>(0, 0) == steps + 1 ? absl::OkStatus()
                                                : absl::DataLossError("a wrong sum");
  };
  std::vector<double> times;
  for (int round = 0; round < rounds; ++round) {
    ASSIGN_OR_RETURN(const double seconds, Seconds(chain));
    times.push_back(seconds / steps);
  }
  PrintMedian(name, times);
  return absl::OkStatus();
}

absl::Status Latency(const std::string& server, int calls) {
  ASSIGN_OR_RETURN(const Session session, Connect(server));
  const std::unique_ptr<Stub> stub = Dial(server);
  const std::vector<double> ones(64, 1);
  const HostView a = RowMajor(ones.data(), 8, 8);
  const auto multiply = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const HostMatrix product, MultiplyToHost(session, a, a));
    return product.at<double>(7, 7) == 8 ? absl::OkStatus()
                                         : absl::DataLossError("a wrong product");
  };
  // The cheapest call that succeeds: an empty request, and an empty list in reply.
  const auto round_trip = [&] {
    grpc::ClientContext context;
    v1::ListMatricesResponse response;
    return Check(stub->ListMatrices(&context, {}, &response));
  };
  constexpr int kWarmUpCalls = 50;
  std::vector<double> multiplies;
  std::vector<double> round_trips;
  for (int call = -kWarmUpCalls; call < calls; ++call) {
    ASSIGN_OR_RETURN(const double multiply_seconds, Seconds(multiply));
    ASSIGN_OR_RETURN(const double round_trip_seconds, Seconds(round_trip));
    if (call < 0) continue;
    multiplies.push_back(multiply_seconds);
    round_trips.push_back(round_trip_seconds);
  }
  PrintMedian("multiply_8x8", multiplies);
  PrintMedian("empty_round_trip", round_trips);
  RETURN_IF_ERROR(PrintChain(session, "number", 1, calls));
  return PrintChain(session, "chained_step", 1000, 1 + calls / 100);
}

absl::Status Main(const std::vector<std::string>& arguments) {
  absl::Status usage = absl::InvalidArgumentError(
      "usage: wire transfer SERVER GIB [ROUNDS [CONNECTIONS]] | wire latency SERVER [CALLS]");
  std::vector<double> numbers;
  for (size_t i = 2; i < arguments.size(); ++i) {
    if (!absl::SimpleAtod(arguments[i], &numbers.emplace_back())) return usage;
  }
  const auto count = [&](size_t i, int absent) {
    return i < numbers.size() ? std::max(1, static_cast<int>(numbers[i])) : absent;
  };
  if (arguments.size() >= 3 && arguments[0] == "transfer") {
    return Transfer(arguments[1], numbers[0], count(1, 3), count(2, 0));
  }
  if (arguments.size() >= 2 && arguments[0] == "latency") {
    return Latency(arguments[1], count(0, 1000));
  }
  return usage;
}

}  // namespace
}  // namespace tilewise

int main(int argc, char** argv) {
  const absl::Status status = tilewise::Main({argv + 1, argv + argc});
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
