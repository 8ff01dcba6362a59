// Reads a matrix file to its end, and prints the time taken and the sum of its float64 elements.
#include <chrono>
#include <cstdio>
#include <cstring>
#include <string>

#include "core/formats/matrix_file.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

absl::Status ReadAndReport(const std::string& path) {
  const auto start = std::chrono::steady_clock::now();
  ASSIGN_OR_RETURN(const auto reader, OpenMatrixReader(path));
  double sum = 0;
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<MatrixBlock> block, reader->Next());
    if (!block) break;
    for (size_t offset = 0; offset < block->data.size(); offset += sizeof(double)) {
      double value = 0;
      std::memcpy(&value, block->data.data() + offset, sizeof(value));
      sum += value;
    }
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::printf("{\"seconds\": %g, \"sum\": %.17g}\n", seconds.count(), sum);
  return absl::OkStatus();
}

}  // namespace
}  // namespace tilewise

int main(int argc, char** argv) {
  const absl::Status status = argc == 2 ? tilewise::ReadAndReport(argv[1])
                                        : absl::InvalidArgumentError("give one matrix file");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
