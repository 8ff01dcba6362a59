#include "worker/launch/pmix_server.h"

#include <unistd.h>

#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/host/secrets.h"
#include "core/status_macros.h"
#include "worker/launch/pmix_abi.h"

namespace tilewise {
namespace {

using pmix::Type;

absl::Status PmixStatus(const char* call, int code) {
  if (code == pmix::kSuccess || code == pmix::kOperationSucceeded) return absl::OkStatus();
  return absl::InternalError(absl::StrCat(call, " failed: ", pmix::PMIx_Error_string(code)));
}

// Keys with copies of their values. The first error is kept for `ToArray`.
class InfoList {
 public:
  InfoList() = default;
  InfoList(const InfoList&) = delete;
  InfoList& operator=(const InfoList&) = delete;
  ~InfoList() {
    if (array_.elements != nullptr) pmix::PMIx_Data_array_destruct(&array_);
    pmix::PMIx_Info_list_release(list_);
  }

  void Add(const char* key, const void* value, Type type) {
    status_.Update(PmixStatus(key, pmix::PMIx_Info_list_add(list_, key, value, type)));
  }
  void Add(const char* key, const std::string& text) { Add(key, text.c_str(), Type::kString); }
  void Add(const char* key, uint16_t number) { Add(key, &number, Type::kUint16); }
  void Add(const char* key, uint32_t number) { Add(key, &number, Type::kUint32); }

  // Call it once. The array lasts as long as the list.
  absl::StatusOr<pmix::DataArray> ToArray() {
    RETURN_IF_ERROR(status_);
    RETURN_IF_ERROR(
        PmixStatus("PMIx_Info_list_convert", pmix::PMIx_Info_list_convert(list_, &array_)));
    return array_;
  }

 private:
  void* list_ = pmix::PMIx_Info_list_start();
  pmix::DataArray array_{};
  absl::Status status_;
};

absl::Status InitServer(const std::string& folder, const std::string& host) {
  InfoList settings;
  settings.Add("pmix.srvr.tmpdir", folder);
  settings.Add("pmix.sys.tmpdir", folder);
  settings.Add("pmix.hname", host);
  ASSIGN_OR_RETURN(const pmix::DataArray infos, settings.ToArray());
  // The library completes a fence among local processes by itself. With no functions of ours to
  // call, it refuses all else, such as a request to start a process.
  return PmixStatus("PMIx_server_init",
                    pmix::PMIx_server_init(nullptr, infos.elements, infos.size));
}

absl::Status RegisterJob(const char* name, uint32_t ranks, const std::string& folder,
                         const std::string& host) {
  std::vector<uint32_t> peers(ranks);
  std::iota(peers.begin(), peers.end(), 0);
  InfoList job;
  for (const char* key : {"pmix.univ.size", "pmix.max.size", "pmix.job.size", "pmix.local.size"}) {
    job.Add(key, ranks);
  }
  job.Add("pmix.num.nodes", uint32_t{1});
  job.Add("pmix.job.napps", uint32_t{1});
  job.Add("pmix.lpeers", absl::StrJoin(peers, ","));
  job.Add("pmix.tmpdir", folder);
  job.Add("pmix.nsdir", folder);
  for (const uint32_t rank : peers) {
    InfoList process;
    process.Add("pmix.rank", &rank, Type::kRank);  // must come first
    process.Add("pmix.lrank", static_cast<uint16_t>(rank));
    process.Add("pmix.nrank", static_cast<uint16_t>(rank));
    process.Add("pmix.appnum", uint32_t{0});
    process.Add("pmix.nodeid", uint32_t{0});
    process.Add("pmix.hname", host);
    ASSIGN_OR_RETURN(const pmix::DataArray infos, process.ToArray());
    job.Add("pmix.pdata", &infos, Type::kDataArray);
  }
  ASSIGN_OR_RETURN(const pmix::DataArray infos, job.ToArray());
  return PmixStatus("PMIx_server_register_nspace",
                    pmix::PMIx_server_register_nspace(name, static_cast<int>(ranks), infos.elements,
                                                      infos.size, nullptr, nullptr));
}

absl::StatusOr<Variables> RegisterRank(const pmix::Process& process) {
  RETURN_IF_ERROR(PmixStatus("PMIx_server_register_client",
                             pmix::PMIx_server_register_client(&process, geteuid(), getegid(),
                                                               nullptr, nullptr, nullptr)));
  char** entries = nullptr;
  RETURN_IF_ERROR(
      PmixStatus("PMIx_server_setup_fork", pmix::PMIx_server_setup_fork(&process, &entries)));
  Variables variables;
  for (char** entry = entries; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  pmix::PMIx_Argv_free(entries);
  return variables;
}

}  // namespace

absl::StatusOr<std::vector<Variables>> StartPmixServer(int ranks, const std::string& folder) {
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  RETURN_IF_ERROR(InitServer(folder, host));
  // Over TCP, PMIx takes a client's word for its uid. A client must name its job, though, so a
  // name that cannot be guessed keeps other accounts out.
  pmix::Process process{};
  NewSecret().copy(process.name_space, sizeof process.name_space - 1);
  RETURN_IF_ERROR(RegisterJob(process.name_space, ranks, folder, host));
  std::vector<Variables> variables(ranks);
  for (Variables& of_rank : variables) {
    ASSIGN_OR_RETURN(of_rank, RegisterRank(process));
    ++process.rank;
  }
  return variables;
}

}  // namespace tilewise
