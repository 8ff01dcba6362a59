// Declares commands and their options, apart from the library that parses them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/scalar.h"
#include "core/shape.h"

namespace tilewise::cli {

struct Option {
  // A list takes all the arguments that follow. A repeated option takes one each time.
  enum class Kind { kValue, kFlag, kList, kRepeated };

  // "A" for a positional argument, otherwise "--alpha" or "-o,--output". The last name is its key.
  std::string names;
  std::string help;
  // What the help shows for the value, such as "FILE".
  std::string value_name;
  bool required = false;
  Kind kind = Kind::kValue;
  // The only values allowed, if there are any.
  std::vector<std::string> choices;
  // The environment variable that gives the value when the command line does not.
  std::string variable;

  std::string key() const { return names.substr(names.rfind(',') + 1); }
};
using Options = std::vector<Option>;

// A file or "@name".
inline Option MatrixOption(std::string names, std::string help, bool required = false) {
  return {std::move(names), std::move(help), "FILE|@NAME", required};
}

inline Option FlagOption(std::string names, std::string help) {
  return {.names = std::move(names), .help = std::move(help), .kind = Option::Kind::kFlag};
}

Options Join(std::initializer_list<Options> groups);

// What the user gave, by the options' keys.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> values)
      : values_(std::move(values)) {}

  bool Has(const std::string& key) const { return values_.contains(key); }
  std::vector<std::string> List(const std::string& key) const;
  // Empty if absent.
  std::string Text(const std::string& key) const;
  absl::StatusOr<int64_t> Integer(const std::string& key, int64_t absent, int64_t least = 0,
                                  int64_t most = INT64_MAX) const;
  // A real or complex number as Python writes it: 2, -1e3, 2j, 1+2j.
  absl::StatusOr<Coefficient> Number(const std::string& key, Coefficient absent) const;
  absl::StatusOr<std::optional<double>> Real(const std::string& key) const;
  // Above zero, such as 90s or 2h.
  absl::StatusOr<std::optional<absl::Duration>> Time(const std::string& key) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

// Has either `run` or subcommands.
struct Command {
  std::string name;
  std::string help;
  Options options;
  std::function<absl::Status(const Arguments&)> run;
  std::vector<Command> subcommands;
};

// Runs the command that `argv` names, or prints the help that it asks for.
absl::Status ParseAndRun(const Command& program, int argc, char** argv);

}  // namespace tilewise::cli
