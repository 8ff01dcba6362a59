// Times ELPA's two-stage solver on a random symmetric N×N matrix and prints {"seconds": ...}.
//
//   elpa-peer P Q BLOCK WIDTH N
//
// WIDTH is 2, 4 or 6, and chooses among its AVX2 kernels.
// ELPA has an environment of its own, so bench/elpa.py builds this, and not Bazel.
#include <elpa/elpa.h>

#include <cstdio>
#include <string>

#include "bench/peers/eigenproblem.h"

namespace {

void Require(int error) {
  if (error == ELPA_OK) return;
  std::fprintf(stderr, "ELPA: %s\n", elpa_strerr(error));
  MPI_Abort(MPI_COMM_WORLD, 1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) {
    std::fputs("usage: elpa-peer P Q BLOCK WIDTH N\n", stderr);
    return 2;
  }
  const int p = std::stoi(argv[1]);
  const int q = std::stoi(argv[2]);
  const int block = std::stoi(argv[3]);
  const int width = std::stoi(argv[4]);
  const int n = std::stoi(argv[5]);
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Eigenproblem problem(p, q, block, n);

  Require(elpa_init(ELPA_API_VERSION));
  int error = ELPA_OK;
  const elpa_t solver = elpa_allocate(&error);
  Require(error);
  const auto set = [&](const char* name, auto value) {
    elpa_set(solver, name, static_cast<int>(value), &error);
    Require(error);
  };
  set("na", n);
  set("nev", n);
  set("local_nrows", problem.rows.size());
  set("local_ncols", problem.cols.size());
  set("nblk", block);
  set("mpi_comm_parent", MPI_Comm_c2f(MPI_COMM_WORLD));
  set("process_row", rank / q);
  set("process_col", rank % q);
  Require(elpa_setup(solver));
  set("solver", ELPA_SOLVER_2STAGE);
  set("real_kernel", ELPA_2STAGE_REAL_AVX2_BLOCK2 + width / 2 - 1);

  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  elpa_eigenvectors(solver, problem.a.data(), problem.w.data(), problem.v.data(), &error);
  MPI_Barrier(MPI_COMM_WORLD);
  const double seconds = MPI_Wtime() - start;
  Require(error);
  problem.Check();
  if (rank == 0) std::printf("{\"seconds\": %.6g}\n", seconds);
  elpa_deallocate(solver, &error);
  elpa_uninit(&error);
  return MPI_Finalize();
}
