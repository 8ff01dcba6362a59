// Prints AᵀA for a 3×2 matrix, computed on a private pool.
#include <tilewise/status_macros.h>
#include <tilewise/tilewise.h>

#include <iostream>

absl::Status PrintGram() {
  const double a[] = {1, 2, 3, 4, 5, 6};
  double g[4];
  ASSIGN_OR_RETURN(tilewise::Session session, tilewise::StartLocal({.ranks = 2}));
  ASSIGN_OR_RETURN(tilewise::Matrix x, session.Upload(tilewise::RowMajor(a, 3, 2)));
  ASSIGN_OR_RETURN(tilewise::Matrix gram, tilewise::Multiply(session, x.Transposed(), x));
  RETURN_IF_ERROR(gram.Download(tilewise::RowMajor(g, 2, 2)));
  std::cout << g[0] << ' ' << g[1] << '\n' << g[2] << ' ' << g[3] << '\n';
  return absl::OkStatus();
}

int main() {
  const absl::Status status = PrintGram();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
