// `tilewise put`, `get`, `ls`, `head`, `cp`, `mv` and `rm`: named matrices on a server.
#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/pipes.h"
#include "client/cli/print.h"
#include "client/cli/read_options.h"
#include "client/cli/terminal.h"
#include "client/cpp/files.h"
#include "core/host/file.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

absl::Status Put(const Arguments& arguments) {
  LoadOptions options{.type = ParseType(arguments.Text("--type"))};
  ASSIGN_OR_RETURN(options.matrix.name, ResidentName(arguments.Text("NAME")));
  ASSIGN_OR_RETURN(options.matrix.ttl, arguments.Time("--ttl"));
  RETURN_IF_ERROR(RequireServer(arguments, "put"));
  ASSIGN_OR_RETURN(const ReadOptions read_options, ParseReadOptions(arguments));
  ASSIGN_OR_RETURN(const auto file, OpenFile(arguments.Text("FILE"), read_options));
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const Matrix matrix, file->Load(session, options));
  Printer(arguments).Stored({"@" + options.matrix.name, matrix});
  return absl::OkStatus();
}

absl::Status Get(const Arguments& arguments) {
  const std::string path = arguments.Text("--output");
  RETURN_IF_ERROR(CheckOutputPath(path));
  ReserveStandardOutput(path);
  ASSIGN_OR_RETURN(const std::string name, ResidentName(arguments.Text("NAME")));
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const Matrix matrix, session.GetMatrix(name));
  RETURN_IF_ERROR(Save(matrix, path));
  Printer(arguments).Stored({path, matrix});
  return absl::OkStatus();
}

// Unnamed matrices come last, and stay in the order in which they were made.
void SortByName(std::vector<MatrixInfo>& matrices) {
  std::vector<std::string> names;
  names.reserve(matrices.size());
  for (const MatrixInfo& matrix : matrices) names.push_back(matrix.name);
  SortNaturally(names);
  std::map<std::string_view, size_t> places = {{"", names.size()}};
  for (size_t i = 0; i < names.size(); ++i) places.emplace(names[i], i);
  std::ranges::stable_sort(matrices, {}, [&](const MatrixInfo& m) { return places.at(m.name); });
}

absl::Status List(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(auto matrices, session.ListMatrices(arguments.Has("--all")));
  SortByName(matrices);
  Printer(arguments).Matrices(matrices);
  return absl::OkStatus();
}

absl::Status Head(const Arguments& arguments) {
  constexpr Index kDefaultCount = 10;
  constexpr Index kMaxElements = 1'000'000;
  ASSIGN_OR_RETURN(const std::string name, ResidentName(arguments.Text("NAME")));
  ASSIGN_OR_RETURN(const Index rows, arguments.Integer("--rows", kDefaultCount));
  ASSIGN_OR_RETURN(const Index cols, arguments.Integer("--cols", kDefaultCount, 1));
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(Matrix matrix, session.GetMatrix(name));
  if (matrix.is_vector() && matrix.shape().cols != 1) matrix = matrix.Transposed();
  const Shape shown{std::min(rows, matrix.shape().rows), std::min(cols, matrix.shape().cols)};
  if (std::max(shown.rows, shown.elements()) > kMaxElements) {
    return absl::InvalidArgumentError(absl::StrCat("head prints at most ", kMaxElements,
                                                   " elements, not ", ToString(shown),
                                                   "; `tilewise get` writes a whole matrix"));
  }
  ASSIGN_OR_RETURN(const Matrix window, matrix.Window(Whole(shown)));
  ASSIGN_OR_RETURN(const HostMatrix corner, window.Download());
  Printer(arguments).Head(name, matrix, corner);
  if (shown.cols < matrix.shape().cols && !arguments.Has("--cols")) {
    PrintMessage("note", absl::StrCat("these are the first ", shown.cols, " of ",
                                      matrix.shape().cols, " columns; --cols N shows more"));
  }
  return absl::OkStatus();
}

// What `cp` and `mv` are given.
struct NewName {
  std::string from;
  std::string to;
  std::optional<absl::Duration> ttl;
};

Options NewNameOptions(const Option& ttl) {
  return Join({{{"NAME", "The matrix's name", "", true},
                {"NEW", "The new name. A matrix that had it loses it", "", true},
                ttl},
               ServerOptions()});
}

absl::StatusOr<NewName> ParseNewName(const Arguments& arguments) {
  NewName names;
  ASSIGN_OR_RETURN(names.from, ResidentName(arguments.Text("NAME")));
  ASSIGN_OR_RETURN(names.to, ResidentName(arguments.Text("NEW")));
  ASSIGN_OR_RETURN(names.ttl, arguments.Time("--ttl"));
  return names;
}

absl::Status CopyMatrix(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const NewName names, ParseNewName(arguments));
  if (names.from == names.to) {
    return absl::InvalidArgumentError(absl::StrCat("cannot copy @", names.from, " onto itself"));
  }
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const Matrix matrix, session.GetMatrix(names.from));
  ASSIGN_OR_RETURN(const Matrix copy, matrix.Persist(names.to, names.ttl));
  Printer(arguments).Stored({"@" + names.to, copy});
  return absl::OkStatus();
}

absl::Status MoveMatrix(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const NewName names, ParseNewName(arguments));
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const MatrixInfo moved, session.RenameMatrix(names.from, names.to, names.ttl));
  Printer(arguments).Renamed(moved);
  return absl::OkStatus();
}

// As rm does, goes on past a name that is not there.
absl::Status Remove(const Arguments& arguments) {
  std::vector<std::string> names = arguments.List("NAME");
  for (std::string& name : names) {
    ASSIGN_OR_RETURN(name, ResidentName(name));
  }
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  std::vector<std::string> deleted;
  absl::Status first_error;
  for (const std::string& name : names) {
    const absl::Status status = session.DeleteMatrix(name);
    if (status.ok()) deleted.push_back(name);
    if (!absl::IsNotFound(status) || !arguments.Has("--force")) first_error.Update(status);
  }
  Printer(arguments).Deleted(deleted);
  return first_error;
}

}  // namespace

Command PutCommand() {
  return {"put", "Upload a file as a named matrix",
          Join({{{"FILE", "A matrix file, a glob or folder of row shards, or -", "", true},
                 {"NAME", "The matrix's name. A matrix that had the name loses it", "", true},
                 TypeOption("The matrix's type; the file's by default"),
                 TimeToLiveOption()},
                ServerOptions(),
                TextFileOptions()}),
          Put};
}

Command GetCommand() {
  return {
      "get", "Download a named matrix to a file",
      Join({{{"NAME", "The matrix's name", "", true},
             {"-o,--output", "The file to write: .npy, .mtx, .csv or .tsv; or -", "FILE", true}},
            ServerOptions()}),
      Get};
}

Command ListCommand() {
  const Option all = FlagOption("-a,--all", "List unnamed matrices too");
  return {"ls", "List the server's matrices", Join({{all}, ServerOptions()}), List};
}

Command HeadCommand() {
  const Options options = {{"NAME", "The matrix's name", "", true},
                           {"-n,--rows", "How many rows; 10 by default", "N"},
                           {"--cols", "How many columns; 10 by default", "N"}};
  return {"head", "Print the first rows of a named matrix", Join({options, ServerOptions()}), Head};
}

Command CopyCommand() {
  return {"cp", "Copy a named matrix", NewNameOptions(TimeToLiveOption()), CopyMatrix};
}

Command MoveCommand() {
  const Option ttl = {"--ttl", "How long it stays from now; it keeps its expiry by default",
                      "TIME"};
  return {"mv", "Rename a matrix", NewNameOptions(ttl), MoveMatrix};
}

Command RemoveCommand() {
  const Options options = {
      {"NAME", "The matrices' names", "", true, Option::Kind::kList},
      FlagOption("-f,--force", "Pass over names that do not exist"),
  };
  return {"rm", "Delete named matrices", Join({options, ServerOptions()}), Remove};
}

}  // namespace tilewise::cli
