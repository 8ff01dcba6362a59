// `tilewise put`, `get`, `ls` and `rm`: named matrices on a server.
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/print.h"
#include "client/cli/read_options.h"
#include "client/cpp/files.h"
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
  ASSIGN_OR_RETURN(const std::string name, ResidentName(arguments.Text("NAME")));
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const Matrix matrix, session.GetMatrix(name));
  RETURN_IF_ERROR(Save(matrix, path));
  Printer(arguments).Stored({path, matrix});
  return absl::OkStatus();
}

absl::Status List(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const auto matrices, session.ListMatrices(arguments.Has("--all")));
  Printer(arguments).Matrices(matrices);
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
          Join({{{"FILE", "A matrix file, or a glob of row shards", "", true},
                 {"NAME", "The matrix's name. A matrix that had the name loses it", "", true},
                 TypeOption("The matrix's type; the file's by default"),
                 TimeToLiveOption()},
                ServerOptions(),
                TextFileOptions()}),
          Put};
}

Command GetCommand() {
  return {"get", "Download a named matrix to a file",
          Join({{{"NAME", "The matrix's name", "", true},
                 {"-o,--output", "The file to write: .npy, .mtx, .csv or .tsv", "FILE", true}},
                ServerOptions()}),
          Get};
}

Command ListCommand() {
  const Option all = FlagOption("-a,--all", "List unnamed matrices too");
  return {"ls", "List the server's matrices", Join({{all}, ServerOptions()}), List};
}

Command RemoveCommand() {
  const Options options = {
      {"NAME", "The matrices' names", "", true, Option::Kind::kList},
      FlagOption("-f,--force", "Pass over names that do not exist"),
  };
  return {"rm", "Delete named matrices", Join({options, ServerOptions()}), Remove};
}

}  // namespace tilewise::cli
