// The few parts of libpmix.so.2 that the launcher calls. conda-forge ships that library without its
// headers. The numbers and layouts are those of the PMIx Standard's ABI.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

namespace tilewise::pmix {

inline constexpr int kSuccess = 0;
inline constexpr int kOperationSucceeded = -157;

// NOLINTNEXTLINE(performance-enum-size): the ABI sets the size.
enum class Type : uint16_t {
  kUndefined = 0,
  kString = 3,
  kUint16 = 13,
  kUint32 = 14,
  kDataArray = 39,
  kRank = 40,
};

struct Process {
  char name_space[256];
  uint32_t rank;
};

struct DataArray {
  Type type;
  size_t size;
  void* elements;
};

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
const char* PMIx_Error_string(int status);
void PMIx_Argv_free(char** strings);

void* PMIx_Info_list_start();
int PMIx_Info_list_add(void* list, const char* key, const void* value, Type type);
int PMIx_Info_list_convert(void* list, DataArray* array);
void PMIx_Info_list_release(void* list);
void PMIx_Data_array_destruct(DataArray* array);

// Without a callback, a registration is complete when it returns.
int PMIx_server_init(void* host_functions, void* infos, size_t count);
int PMIx_server_register_nspace(const char* name_space, int local_processes, void* infos,
                                size_t count, void* callback, void* argument);
int PMIx_server_register_client(const Process* process, uid_t uid, gid_t gid, void* object,
                                void* callback, void* argument);
int PMIx_server_setup_fork(const Process* process, char*** environment);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tilewise::pmix
