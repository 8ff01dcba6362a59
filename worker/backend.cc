#include "worker/backend.h"

#include <sched.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/status_macros.h"
#include "worker/comm/mpi/transport.h"
#include "worker/device/cpu/device.h"
#include "worker/gpu_kinds.h"
#include "worker/gpu_transport.h"

namespace tilewise {
namespace {

constexpr int64_t kMax32 = std::numeric_limits<int32_t>::max();
constexpr int64_t kGiB = int64_t{1} << 30;

absl::StatusOr<bool> OnAnyRank(MpiWorld& world, bool mine) {
  ASSIGN_OR_RETURN(const std::vector<std::string> all, world.AllGather(mine ? "yes" : ""));
  return std::ranges::find(all, "yes") != all.end();
}

// How many ranks of this host, this one included, use the hardware `id`.
absl::StatusOr<int> CountSharers(MpiWorld& world, const std::string& id) {
  ASSIGN_OR_RETURN(const std::vector<std::string> ids, world.AllGather(id));
  return std::ranges::count_if(world.neighbors(), [&](int rank) { return ids[rank] == id; });
}

// A launcher may bind ranks to cores, so a rank shares its cores only with those that overlap it.
absl::StatusOr<int> ShareOfCores(MpiWorld& world, const HostResources& host) {
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof(mine), &mine);
  ASSIGN_OR_RETURN(const std::vector<std::string> masks,
                   world.AllGather({reinterpret_cast<const char*>(&mine), sizeof(mine)}));
  int sharers = 0;
  for (const int rank : world.neighbors()) {
    cpu_set_t common;
    std::memcpy(&common, masks[rank].data(), sizeof(common));
    CPU_AND(&common, &common, &mine);
    if (CPU_COUNT(&common) > 0) ++sharers;
  }
  const double cores = std::min(static_cast<double>(CPU_COUNT(&mine)) / std::max(1, sharers),
                                host.core_quota / std::ssize(world.neighbors()));
  return std::max(1, static_cast<int>(cores));
}

absl::StatusOr<DeviceInfo> DescribeGpu(const GpuPlugin& plugin, DeviceKind kind, bool asked,
                                       int local_rank) {
  if (asked || plugin.HasGpu()) return plugin.Describe(local_rank);
  return absl::UnavailableError(absl::StrCat(absl::AsciiStrToUpper(NameOf(kind)),
                                             " finds no GPU; install the card's driver"));
}

}  // namespace

std::string_view NameOf(DeviceKind kind) {
  constexpr std::array kNames = {"auto", "cpu", "cuda", "hip", "sycl"};
  return kNames.at(static_cast<size_t>(kind));
}

absl::StatusOr<DeviceKind> ParseDeviceKind(std::string_view text) {
  using enum DeviceKind;
  for (const DeviceKind kind : {kAuto, kCpu, kCuda, kHip, kSycl}) {
    if (text == NameOf(kind)) return kind;
  }
  return absl::InvalidArgumentError(
      absl::StrFormat("unknown device \"%s\"; use auto, cpu, cuda, hip or sycl", text));
}

absl::StatusOr<CommunicatorKind> ParseCommunicatorKind(std::string_view text) {
  if (text == "auto") return CommunicatorKind::kAuto;
  if (text == "mpi") return CommunicatorKind::kMpi;
  if (text == "nccl" || text == "rccl") return CommunicatorKind::kNccl;
  return absl::InvalidArgumentError(
      absl::StrFormat("unknown communicator \"%s\"; use auto, mpi, nccl or rccl", text));
}

absl::StatusOr<std::unique_ptr<Backend>> Backend::Start() {
  ASSIGN_OR_RETURN(std::unique_ptr<MpiWorld> world, MpiWorld::Start());
  return std::unique_ptr<Backend>(new Backend(std::move(world)));
}

Backend::Backend(std::unique_ptr<MpiWorld> world)
    : world_(std::move(world)), libraries_{CpuLibrary(), MpiLibrary()} {}

Backend::~Backend() = default;

int Backend::rank() const { return world_->rank(); }

int Backend::size() const { return world_->size(); }

int Backend::local_rank() const {
  return std::ranges::find(world_->neighbors(), rank()) - world_->neighbors().begin();
}

int Backend::local_size() const { return std::ssize(world_->neighbors()); }

int64_t Backend::HostMemoryShare() const {
  return ReadHostResources().free_bytes / 4 * 3 / local_size();
}

int Backend::cores() {
  cpu_set_t mine{};
  sched_getaffinity(0, sizeof(mine), &mine);
  return CPU_COUNT(&mine);
}

absl::StatusOr<std::unique_ptr<Device>> Backend::OpenGpu(DeviceKind kind,
                                                         const DeviceOptions& options) {
  const absl::StatusOr<const GpuPlugin*> plugin = LoadPlugin(kind);
  if (plugin.ok()) (*plugin)->Configure(options.threads);
  const absl::StatusOr<DeviceInfo> info =
      plugin.ok() ? DescribeGpu(**plugin, kind, options.kind == kind, local_rank())
                  : plugin.status();
  RETURN_IF_ERROR(world_->Agree(info.status()));
  ASSIGN_OR_RETURN(const int sharers, CountSharers(*world_, info->id));
  int64_t memory_limit = options.memory_limit;
  if (memory_limit == 0) {
    // Room for kernels, the BLAS workspace, the pool's fragments and three NCCL communicators.
    const int64_t share = info->free_bytes / sharers;
    const int64_t reserve = share / 32 + (size() > 1 ? 3 : 1) * kGiB;
    memory_limit = std::max(share - reserve, share / 2);
  }
  absl::StatusOr<std::unique_ptr<Device>> device =
      (*plugin)->OpenDevice(local_rank(), memory_limit);
  RETURN_IF_ERROR(world_->Agree(device.status()));
  plugin_ = *plugin;
  return device;
}

absl::StatusOr<std::unique_ptr<Device>> Backend::OpenDevice(const DeviceOptions& options) {
  if (options.threads < 0 || options.memory_limit < 0) {
    return absl::InvalidArgumentError(
        absl::StrFormat("threads (%d) and the memory limit (%d) must not be negative",
                        options.threads, options.memory_limit));
  }
  if (options.max_blas_size < 1 || options.max_blas_size > kMax32) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the largest BLAS size is %d but must be from 1 to %d", options.max_blas_size, kMax32));
  }
  const HostResources host = ReadHostResources();
  ASSIGN_OR_RETURN(const int own_cores, ShareOfCores(*world_, host));
  const int threads = options.threads > 0 ? options.threads : own_cores;
  SetCpuThreads(threads);  // some of a GPU's kernels run on its host
  DeviceOptions settled = options;
  settled.threads = threads;
  if (options.kind == DeviceKind::kAuto) {
    for (const DeviceKind kind : kGpuKinds) {
      ASSIGN_OR_RETURN(const bool present, OnAnyRank(*world_, HasHardware(kind)));
      if (!present) continue;
      absl::StatusOr<std::unique_ptr<Device>> gpu = OpenGpu(kind, settled);
      if (gpu.ok()) return gpu;
      warnings_.push_back(absl::StrCat("a GPU goes unused: ", gpu.status().message(),
                                       ". If that is intended, choose the device \"cpu\""));
    }
  } else if (options.kind != DeviceKind::kCpu) {
    return OpenGpu(options.kind, settled);
  }
  // The rest is for the gateway, the libraries' own buffers and the system.
  const int64_t share = host.free_bytes / 5 * 4 / local_size();
  return OpenCpuDevice(host, threads, options.memory_limit > 0 ? options.memory_limit : share,
                       options.max_blas_size);
}

absl::StatusOr<std::unique_ptr<Transport>> Backend::OpenGpuTransport(
    Device& device, Grid grid, const CommunicatorOptions& options) {
  const bool asked = options.kind == CommunicatorKind::kNccl;
  ASSIGN_OR_RETURN(const int sharers, CountSharers(*world_, device.info().id));
  ASSIGN_OR_RETURN(const bool shared, OnAnyRank(*world_, sharers > 1));
  // Between ranks that share a GPU, NCCL uses sockets and is slower than MPI.
  if (shared && !asked) return nullptr;
  const std::string name = absl::AsciiStrToUpper(plugin_->TransportName());
  absl::StatusOr<std::unique_ptr<Transport>> transport =
      StartGpuTransport(*plugin_, *world_, device, grid, shared, options.patience);
  if (transport.ok()) {
    libraries_.push_back(absl::StrCat(name, " ", (*transport)->Version()));
    return transport;
  }
  const std::string cause = absl::StrCat(name, " cannot start: ", transport.status().message(),
                                         ". NCCL_DEBUG=INFO shows more");
  if (asked) return absl::UnavailableError(cause);
  warnings_.push_back(absl::StrCat("the GPUs use MPI, which is slower, because ", cause));
  return nullptr;
}

absl::StatusOr<std::unique_ptr<Communicator>> Backend::OpenCommunicator(
    Device& device, Grid grid, const CommunicatorOptions& options) {
  if (grid.rows < 1 || int64_t{grid.rows} * grid.cols != size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the grid is %d×%d but there are %d ranks", grid.rows, grid.cols, size()));
  }
  const int64_t max_bytes = options.max_message_bytes;
  if (max_bytes < 8 || max_bytes > kMax32) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the largest message is %d bytes but must be from 8 to %d", max_bytes, kMax32));
  }
  const std::string_view own =
      device.host_accessible() || plugin_ == nullptr ? "" : plugin_->TransportName();
  RETURN_IF_ERROR(
      world_->Agree(options.kind == CommunicatorKind::kNccl && own.empty()
                        ? absl::FailedPreconditionError(absl::StrCat(
                              "NCCL and RCCL need a GPU of NVIDIA or AMD, but the device is ",
                              device.info().kind, "; use MPI"))
                        : absl::OkStatus()));
  std::string_view name = own.empty() || options.kind == CommunicatorKind::kMpi ? "mpi" : own;
  std::unique_ptr<Transport> data;
  std::unique_ptr<Transport> host;
  if (size() > 1) {
    if (name != "mpi") {
      ASSIGN_OR_RETURN(data, OpenGpuTransport(device, grid, options));
    }
    if (!data) {
      name = "mpi";
      Device* const staged = options.always_stage || !device.host_accessible() ? &device : nullptr;
      ASSIGN_OR_RETURN(data, OpenMpiTransport(*world_, grid, staged, max_bytes));
      RETURN_IF_ERROR(world_->Agree(Warm(*data, device, grid, rank())));
    }
    ASSIGN_OR_RETURN(host, OpenMpiTransport(*world_, {1, size()}, nullptr, max_bytes));
  }
  return std::make_unique<Communicator>(name, grid, rank(), device.stream(), std::move(data),
                                        std::move(host));
}

}  // namespace tilewise
