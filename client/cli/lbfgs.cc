// `tilewise lbfgs`: named L-BFGS histories on a server.
#include "client/cpp/lbfgs.h"

#include "client/cli/commands.h"
#include "client/cli/connection.h"
#include "client/cli/print.h"
#include "client/cli/read_options.h"
#include "client/cpp/files.h"
#include "core/status_macros.h"

namespace tilewise::cli {
namespace {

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
  return OpenFile(text, options);
}

absl::Status Create(const Arguments& arguments) {
  LbfgsOptions options;
  Shape shape;
  ASSIGN_OR_RETURN(options.matrix.name, ResidentName(arguments.Text("NAME")));
  ASSIGN_OR_RETURN(options.matrix.ttl, arguments.Time("--ttl"));
  ASSIGN_OR_RETURN(options.history, arguments.Integer("--history", options.history, 1, INT32_MAX));
  ASSIGN_OR_RETURN(shape.rows, arguments.Integer("ROWS", 0));
  ASSIGN_OR_RETURN(shape.cols, arguments.Integer("COLS", 1));
  options.matrix.vector = !arguments.Has("COLS");
  options.type = ParseType(arguments.Text("--type")).value_or(options.type);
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
    ASSIGN_OR_RETURN(version, arguments.Integer("--expected-version", 0));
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
  RETURN_IF_ERROR(CheckDestination(arguments, destination));
  ASSIGN_OR_RETURN(const std::optional<absl::Duration> ttl, arguments.Time("--ttl"));
  ASSIGN_OR_RETURN(const std::optional<double> gamma, arguments.Real("--gamma"));
  ASSIGN_OR_RETURN(const Opened opened, Open(arguments));
  ASSIGN_OR_RETURN(const Operand v, OpenVector(opened.session, arguments, "V"));
  const Step step =
      hessian ? opened.history.MultiplyStep(v, gamma) : opened.history.SolveStep(v, gamma);
  ASSIGN_OR_RETURN(const Job job, opened.session.Submit({step}));
  ASSIGN_OR_RETURN(const JobInfo finished, job.Wait());
  ASSIGN_OR_RETURN(const Matrix result, job.Output(0));
  RETURN_IF_ERROR(Store(result, destination, ttl));
  Printer(arguments).Computed({{destination, result}}, finished);
  return absl::OkStatus();
}

}  // namespace

Command LbfgsCommand() {
  const auto with = [](const Options& own) {
    return Join({{{"NAME", "The history's name", "", true}}, own, ServerOptions()});
  };
  const Options create = {{"ROWS", "The length of each vector", "", true},
                          {"COLS", "Its columns, if the unknowns form a matrix"},
                          {"--history", "The most pairs to keep; 16 by default", "M"},
                          TypeOption("The vectors' type; float64 by default"),
                          TimeToLiveOption()};
  const Options push = {
      MatrixOption("S", "The change in the unknowns", true),
      MatrixOption("Y", "The change in the gradient", true),
      {"--expected-version", "The version before this push; a retry then counts once", "N"}};
  const Options product = with(
      Join({{MatrixOption("V", "The vector", true),
             MatrixOption("-o,--output", "Where the result goes", true),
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
