// `tilewise convert`: from one file format to another, with no service.
#include "client/cli/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/pipes.h"
#include "client/cli/read_options.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

class InterruptibleReader final : public MatrixReader {
 public:
  explicit InterruptibleReader(MatrixReader& reader) : reader_(reader) {}

  const MatrixFileInfo& info() const override { return reader_.info(); }
  absl::StatusOr<std::optional<MatrixBlock>> Next() override {
    absl::StatusOr<std::optional<MatrixBlock>> block = reader_.Next();
    if (InterruptToken().stop_requested()) return absl::CancelledError("interrupted");
    return block;
  }

 private:
  MatrixReader& reader_;
};

absl::Status Convert(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const ReadOptions options, ParseReadOptions(arguments));
  RETURN_IF_ERROR(CheckOutputPath(arguments.Text("--output")));
  ASSIGN_OR_RETURN(const std::vector<MatrixInput> inputs, FindInputs(arguments.Text("IN")));
  ASSIGN_OR_RETURN(auto file, OpenMatrixInputs(inputs, options));
  ASSIGN_OR_RETURN(file,
                   ReadAs(std::move(file), ParseType(arguments.Text("--type")), inputs[0].name));
  PrintNotes(file->info());
  CleanUpOnInterrupt();
  InterruptibleReader reader(*file);
  return ConvertMatrixFile(reader, arguments.Text("--output"));
}

}  // namespace

Command ConvertCommand() {
  return {"convert", "Convert a matrix file to another format, without a server",
          Join({{{"IN", "A matrix file, a glob or folder of row shards, or -", "FILE", true},
                 {"-o,--output", "The file to write: .npy, .mtx, .csv or .tsv; or -", "FILE", true},
                 TypeOption("The type to write; the file's by default")},
                TextFileOptions()}),
          Convert};
}

}  // namespace tilewise::cli
