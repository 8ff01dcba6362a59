// `tilewise lbfgs`: named L-BFGS histories on a server.
#include "client/cpp/lbfgs.h"

#include <limits>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/print.h"
#include "client/cli/read_options.h"
#include "client/cpp/files.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

constexpr int64_t kMaxInteger = std::numeric_limits<int64_t>::max();

struct Opened {
  std::string name;
  Session session;
  Lbfgs history;
};

absl::StatusOr<Opened> Open(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::string name, ResidentName(arguments.Text("NAME")));
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const Lbfgs history, Lbfgs::Open(session, name));
  return Opened{name, session, history};
}

absl::StatusOr<Operand> OpenVector(const Session& session, const Arguments& arguments,
                                   const std::string& key) {
  const std::string text = arguments.Text(key);
  if (IsResident(text)) {
    ASSIGN_OR_RETURN(const std::string name, ResidentName(text));
    return session.GetMatrix(name);
  }
  ASSIGN_OR_RETURN(const ReadOptions options, ParseReadOptions(arguments));
  ASSIGN_OR_RETURN(std::shared_ptr<MatrixFile> file, MatrixFile::Open(text, options));
  PrintNotes(file->info());
  return file;
}

absl::Status Create(const Arguments& arguments) {
  LbfgsOptions options;
  Shape shape;
  ASSIGN_OR_RETURN(options.matrix.name, ResidentName(arguments.Text("NAME")));
  ASSIGN_OR_RETURN(options.matrix.ttl, ParseTimeToLive(arguments));
  ASSIGN_OR_RETURN(options.history, arguments.Integer("--history", options.history, 1,
                                                      std::numeric_limits<int>::max()));
  ASSIGN_OR_RETURN(shape.rows, arguments.Integer("ROWS", 0, 0, kMaxInteger));
  ASSIGN_OR_RETURN(shape.cols, arguments.Integer("COLS", 1, 0, kMaxInteger));
  options.matrix.vector = !arguments.Has("COLS");
  for (const ScalarType type : kScalarTypes) {
    if (arguments.Text("--type") == Name(type)) options.type = type;
  }
  ASSIGN_OR_RETURN(const Session session, ConnectToServer(arguments));
  ASSIGN_OR_RETURN(const Lbfgs history, Lbfgs::Create(session, shape, options));
  Printer(arguments).History(options.matrix.name, history.spec(), {});
  return absl::OkStatus();
}

absl::Status Show(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Opened opened, Open(arguments));
  ASSIGN_OR_RETURN(const LbfgsState state, opened.history.State());
  Printer(arguments).History(opened.name, opened.history.spec(), state);
  return absl::OkStatus();
}

absl::Status Push(const Arguments& arguments) {
  std::optional<int64_t> version;
  if (arguments.Has("--expected-version")) {
    ASSIGN_OR_RETURN(version, arguments.Integer("--expected-version", 0, 0, kMaxInteger));
  }
  ASSIGN_OR_RETURN(Opened opened, Open(arguments));
  ASSIGN_OR_RETURN(const Operand s, OpenVector(opened.session, arguments, "S"));
  ASSIGN_OR_RETURN(const Operand y, OpenVector(opened.session, arguments, "Y"));
  ASSIGN_OR_RETURN(const LbfgsPushResult result, opened.history.Push(s, y, version));
  Printer(arguments).History(opened.name, opened.history.spec(), result.state, result.accepted);
  return absl::OkStatus();
}

absl::Status Product(bool hessian, const Arguments& arguments) {
  const std::string destination = arguments.Text("--output");
  RETURN_IF_ERROR(IsResident(destination) ? ResidentName(destination).status()
                                          : CheckOutputPath(destination));
  ASSIGN_OR_RETURN(const std::optional<absl::Duration> ttl, ParseTimeToLive(arguments));
  ASSIGN_OR_RETURN(const Coefficient number, arguments.Number("--gamma", 1));
  if (number.imag() != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("--gamma is ", arguments.Text("--gamma"), "; it must be real"));
  }
  const auto gamma = arguments.Has("--gamma") ? std::optional(number.real()) : std::nullopt;
  ASSIGN_OR_RETURN(const Opened opened, Open(arguments));
  ASSIGN_OR_RETURN(const Operand v, OpenVector(opened.session, arguments, "V"));
  const Step step =
      hessian ? opened.history.MultiplyStep(v, gamma) : opened.history.SolveStep(v, gamma);
  ASSIGN_OR_RETURN(const Job job, opened.session.Submit({step}));
  ASSIGN_OR_RETURN(const JobInfo finished, job.Wait());
  ASSIGN_OR_RETURN(const Matrix result, job.Output(0));
  RETURN_IF_ERROR(IsResident(destination) ? result.Persist(destination.substr(1), ttl).status()
                                          : Save(result, destination));
  Printer(arguments).Computed({{destination, result}}, finished);
  return absl::OkStatus();
}

}  // namespace

Command LbfgsCommand() {
  const auto with = [](const Options& own) {
    return Join({{{"NAME", "The history's name", "", true}}, own, ServerOptions()});
  };
  Option type = {"--type", "The vectors' type; float64 by default"};
  for (const ScalarType each : kScalarTypes) type.choices.emplace_back(Name(each));
  const Options create = {{"ROWS", "The length of each vector", "", true},
                          {"COLS", "Its columns, if the unknowns form a matrix"},
                          {"--history", "The most pairs to keep; 16 by default", "M"},
                          type,
                          TimeToLiveOption()};
  const Options push = {
      {"S", "The change in the unknowns", "FILE|@NAME", true},
      {"Y", "The change in the gradient", "FILE|@NAME", true},
      {"--expected-version", "The version before this push; a retry then counts once", "N"}};
  const Options product = with(
      Join({{{"V", "The vector", "FILE|@NAME", true},
             {"-o,--output", "Where the result goes", "FILE|@NAME", true},
             {"--gamma", "H starts from this multiple of I; from the newest pair by default", "X"},
             TimeToLiveOption()},
            TextFileOptions()}));
  return {.name = "lbfgs",
          .help = "Keep an L-BFGS history on a server, and apply its inverse Hessian H",
          .subcommands = {
              {"create", "Make an empty history", with(create), Create},
              {"push", "Offer a pair", with(Join({push, TextFileOptions()})), Push},
              {"solve", "Compute H V, whose negative is a descent direction", product,
               std::bind_front(Product, false)},
              {"multiply", "Compute inv(H) V", product, std::bind_front(Product, true)},
              {"show", "Print the version and the number of pairs", with({}), Show},
          }};
}

}  // namespace tilewise::cli
