// Preloaded into a test's own ranks, to break them. It needs no headers of Open MPI, whose handles
// are pointers, or of NCCL.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

// Weak, because the gateway is also given this library.
__attribute__((weak)) int PMPI_Iallreduce(void*, void*, int, void*, void*, void*, void*);
__attribute__((weak)) int PMPI_Comm_split_type(void*, int, int, void*, void*);
__attribute__((weak)) int PMPI_Comm_split(void*, int, int, void*);

typedef struct {
  char bytes[128];
} NcclId;

static int RankOneHas(const char* fault) {
  const char* const chosen = getenv("FAULT");
  return chosen != NULL && strcmp(chosen, fault) == 0 && strcmp(getenv("PMIX_RANK"), "1") == 0;
}

static void* Nccl(const char* name) { return dlsym(dlopen("libnccl.so.2", RTLD_LAZY), name); }

// Ranks vote with this before every step. If there is a file that is named after this process, it
// shuts down the sockets that the file lists, or hangs if that lists none.
int MPI_Iallreduce(void* from, void* to, int count, void* type, void* op, void* comm, void* out) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%d", getenv("FAULT_FOLDER"), getpid());
  FILE* const order = fopen(path, "r");
  if (order != NULL) {
    unlink(path);
    int broken = 0;
    for (int socket = 0; fscanf(order, "%d", &socket) == 1; ++broken) shutdown(socket, SHUT_RDWR);
    fclose(order);
    while (broken == 0) pause();
  }
  return PMPI_Iallreduce(from, to, count, type, op, comm, out);
}

// With any FAULT, each rank seems to have a host, and so a GPU, of its own.
int MPI_Comm_split_type(void* comm, int type, int rank, void* info, void* out) {
  if (getenv("FAULT") == NULL) return PMPI_Comm_split_type(comm, type, rank, info, out);
  // Unless NCCL is fooled too, it refuses two ranks on one GPU.
  if (strcmp(getenv("FAULT"), "refusal") != 0) setenv("NCCL_HOSTID", getenv("PMIX_RANK"), 1);
  return PMPI_Comm_split(comm, /*color=*/rank, /*key=*/0, out);
}

int ncclCommInitRank(void* out, int ranks, NcclId id, int rank) {
  while (RankOneHas("never joins")) pause();
  return ((typeof(&ncclCommInitRank))Nccl("ncclCommInitRank"))(out, ranks, id, rank);
}

int ncclAllReduce(void* from, void* to, size_t count, int type, int op, void* comm, void* stream) {
  if (RankOneHas("loses a message")) return 0;
  return ((typeof(&ncclAllReduce))Nccl("ncclAllReduce"))(from, to, count, type, op, comm, stream);
}
