// The only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/command.h"
#include "core/link/link.h"

namespace tilewise::cli {
namespace {

void Declare(const Option& option, CLI::App& app) {
  if (option.kind == Option::Kind::kFlag) {
    app.add_flag(option.names, option.help)->disable_flag_override();
    return;
  }
  CLI::Option* const declared = app.add_option(option.names, CLI::callback_t(), option.help);
  declared->required(option.required)->type_name(option.value_name)->envname(option.variable);
  if (option.kind == Option::Kind::kList) declared->expected(1, -1)->allow_extra_args();
  if (option.kind == Option::Kind::kRepeated) declared->take_all();
  if (option.choices.empty()) return;
  declared->check(CLI::IsMember(option.choices).description(""));
  declared->type_name(absl::StrJoin(option.choices, "|"));
}

void Declare(const Command& command, CLI::App& app) {
  for (const Option& option : command.options) Declare(option, app);
  for (const Command& subcommand : command.subcommands) {
    Declare(subcommand, *app.add_subcommand(subcommand.name, subcommand.help));
  }
  app.require_subcommand(0, 1);
}

absl::Status RunParsed(const Command& command, const CLI::App& app) {
  for (const Command& subcommand : command.subcommands) {
    if (app.got_subcommand(subcommand.name)) {
      return RunParsed(subcommand, *app.get_subcommand(subcommand.name));
    }
  }
  if (!command.run) {
    std::cerr << app.help();
    return absl::InvalidArgumentError("name one of the subcommands above");
  }
  std::map<std::string, std::vector<std::string>> values;
  for (const Option& option : command.options) {
    const std::vector<std::string>& given = app.get_option(option.key())->results();
    if (!given.empty()) values[option.key()] = given;
  }
  return command.run(Arguments(std::move(values)));
}

}  // namespace

absl::Status ParseAndRun(const Command& program, int argc, char** argv) {
  CLI::App app(program.help, program.name);
  app.set_version_flag("--version", std::string(kVersion));
  Declare(program, app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(absl::StrCat(error.what(), "; see --help"));
  }
  return RunParsed(program, app);
}

}  // namespace tilewise::cli
