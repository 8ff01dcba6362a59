#include "client/cli/job_file.h"

#include <filesystem>
#include <set>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/connection.h"
#include "client/cli/read_options.h"
#include "client/cli/step_results.h"
#include "client/cli/step_syntax.h"
#include "client/cli/yaml_value.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise::cli {
namespace {

namespace fs = std::filesystem;

// `NAME: TEXT` is short for `NAME: {first of known: TEXT}`.
absl::StatusOr<YamlValue::Fields> LongForm(const YamlValue& value,
                                           const std::vector<std::string>& known) {
  if (!value.is_map()) return YamlValue::Fields{{known.front(), value}};
  ASSIGN_OR_RETURN(YamlValue::Fields fields, value.Map(known));
  if (!fields.contains(known.front())) return value.Error("`" + known.front() + "` is missing");
  return fields;
}

// One column, or a list of them.
absl::StatusOr<std::vector<TableColumn>> ReadColumns(const YamlValue::Fields& fields,
                                                     const std::string& key) {
  std::vector<TableColumn> columns;
  if (!fields.contains(key)) return columns;
  const YamlValue& value = fields.at(key);
  using Items = absl::StatusOr<std::vector<YamlValue>>;
  const Items items = value.is_list() ? value.List() : Items(std::vector{value});
  RETURN_IF_ERROR(items.status());
  if (items->empty() && key == "columns") return value.Error("the list is empty");
  for (const YamlValue& item : *items) {
    ASSIGN_OR_RETURN(const std::string text, item.Text());
    columns.push_back(ParseColumn(text, item.is_quoted()));
  }
  return columns;
}

absl::StatusOr<ReadOptions> ReadTextOptions(const YamlValue& input,
                                            const YamlValue::Fields& fields) {
  std::map<std::string, std::vector<std::string>> flags;
  if (fields.contains("decimal")) RETURN_IF_ERROR(fields.at("decimal").Choice({".", ","}).status());
  if (fields.contains("missing"))
    RETURN_IF_ERROR(fields.at("missing").Choice({"error", "nan"}).status());
  for (const char* field : {"separator", "decimal", "skip_rows", "missing"}) {
    if (!fields.contains(field)) continue;
    ASSIGN_OR_RETURN(const std::string text, fields.at(field).Text());
    flags["--" + absl::StrReplaceAll(field, {{"_", "-"}})] = {text};
  }
  absl::StatusOr<ReadOptions> options = ParseReadOptions(Arguments(std::move(flags)));
  if (!options.ok()) return input.Error(options.status().message());
  options->style = OptionStyle::kYaml;
  ASSIGN_OR_RETURN(options->columns, ReadColumns(fields, "columns"));
  ASSIGN_OR_RETURN(options->exclude, ReadColumns(fields, "exclude"));
  return options;
}

absl::StatusOr<std::optional<Precision>> ReadPrecision(const YamlValue& value) {
  ASSIGN_OR_RETURN(const std::string text, value.Text());
  const auto precision = ParsePrecision(text);
  return precision.ok() ? precision : value.Error(precision.status().message());
}

class Reader {
 public:
  Reader(const std::string& path, const Arguments& arguments) : arguments_(arguments) {
    job_.path = path;
  }

  absl::StatusOr<JobFile> Read() && {
    ASSIGN_OR_RETURN(const YamlValue root, YamlValue::Load(job_.path));
    ASSIGN_OR_RETURN(const auto sections,
                     root.Map({"inputs", "steps", "outputs", "precision", "$schema"}));
    for (const char* section : {"steps", "outputs"}) {
      if (!sections.contains(section))
        return root.Error(absl::StrCat("`", section, "` is missing"));
    }
    if (sections.contains("precision")) {
      ASSIGN_OR_RETURN(precision_, ReadPrecision(sections.at("precision")));
    }
    if (sections.contains("inputs")) {
      ASSIGN_OR_RETURN(const auto inputs, sections.at("inputs").Map());
      for (const auto& [name, input] : inputs) RETURN_IF_ERROR(AddInput(name, input));
    }
    ASSIGN_OR_RETURN(const auto steps, sections.at("steps").List());
    if (steps.empty()) return sections.at("steps").Error("the list is empty");
    for (const YamlValue& step : steps) RETURN_IF_ERROR(AddStep(step));
    ASSIGN_OR_RETURN(const auto outputs, sections.at("outputs").Map());
    for (const auto& [name, output] : outputs) RETURN_IF_ERROR(AddOutput(name, output));
    RETURN_IF_ERROR(CheckOverrides("--input", job_.inputs));
    RETURN_IF_ERROR(CheckOverrides("--output", job_.outputs));
    job_.fingerprint = absl::StrCat(absl::Hex(static_cast<uint32_t>(checksum_), absl::kZeroPad8));
    return std::move(job_);
  }

 private:
  template <typename... Parts>
  void Fingerprint(const Parts&... parts) {
    ((checksum_ = absl::ExtendCrc32c(checksum_, absl::StrCat(parts, "\n"))), ...);
  }

  void FingerprintColumns(std::string_view key, const std::vector<TableColumn>& columns) {
    for (const TableColumn& column : columns) {
      std::visit([&](const auto& value) { Fingerprint(key, column.index(), value); }, column);
    }
  }

  bool IsDefined(const std::string& name) const {
    return job_.inputs.contains(name) || job_.results.contains(name);
  }

  std::optional<std::string> Override(const std::string& option, const std::string& name) const {
    std::optional<std::string> last;
    for (const std::string& text : arguments_.List(option)) {
      if (text.starts_with(name + "=")) last = text.substr(name.size() + 1);
    }
    return last;
  }

  template <typename Map>
  absl::Status CheckOverrides(const std::string& option, const Map& declared) const {
    for (const std::string& text : arguments_.List(option)) {
      const size_t equals = text.find('=');
      if (equals != std::string::npos && declared.contains(text.substr(0, equals))) continue;
      return absl::InvalidArgumentError(absl::StrCat(option, " is '", text,
                                                     "' but must be NAME=FILE for one of the ",
                                                     option.substr(2), "s of ", job_.path));
    }
    return absl::OkStatus();
  }

  // Never starts with "@", which would make the path a name.
  fs::path Folder() const {
    const fs::path folder = fs::path(job_.path).parent_path();
    return IsResident(folder.native()) ? "." / folder : folder;
  }

  // The folder's own name is not part of a glob.
  std::string InputPath(const std::string& pattern) const {
    std::error_code ignored;
    if (pattern.find_first_of("*?[") == std::string::npos ||
        fs::exists(Folder() / pattern, ignored)) {
      return Folder() / pattern;
    }
    return fs::path(
               absl::StrReplaceAll(Folder().native(), {{"*", "[*]"}, {"?", "[?]"}, {"[", "[[]"}})) /
           pattern;
  }

  absl::Status AddInput(const std::string& name, const YamlValue& value) {
    RETURN_IF_ERROR(CheckName(name, value));
    ASSIGN_OR_RETURN(const auto fields,
                     LongForm(value, {"from", "type", "separator", "decimal", "skip_rows",
                                      "columns", "exclude", "missing"}));
    JobFile::Input& input = job_.inputs[name];
    ASSIGN_OR_RETURN(const std::string written, fields.at("from").Text());
    const std::optional<std::string> given = Override("--input", name);
    input.source =
        given.value_or(IsResident(written) || written == "-" ? written : InputPath(written));
    if (IsResident(input.source)) {
      RETURN_IF_ERROR(job_.About("inputs", name, ResidentName(input.source).status()));
      resident_inputs_.insert(input.source);
    }
    if (fields.contains("type")) {
      ASSIGN_OR_RETURN(const int choice, fields.at("type").Choice(TypeOption("").choices));
      input.type = kScalarTypes[choice];
    }
    ASSIGN_OR_RETURN(input.read_options, ReadTextOptions(value, fields));
    Fingerprint(name, given.value_or(written));
    for (const auto& [key, field] : fields) Fingerprint(key, field.Text().value_or(""));
    FingerprintColumns("columns", input.read_options.columns);
    FingerprintColumns("exclude", input.read_options.exclude);
    if (IsResident(input.source) && input.read_options.selects()) {
      return value.Error("`columns` and `exclude` apply to a file, not to " + input.source);
    }
    return absl::OkStatus();
  }

  absl::Status AddStep(const YamlValue& item) {
    const int index = static_cast<int>(job_.steps.size());
    const YamlValue value = item.Labelled(absl::StrCat("step ", index));
    std::vector<std::string> known = OperationNames();
    known.insert(known.end(), {"as", "precision"});
    ASSIGN_OR_RETURN(YamlValue::Fields fields, value.Map(known));
    const auto names = fields.extract("as");
    std::optional<Precision> precision = precision_;
    if (const auto own = fields.extract("precision")) {
      ASSIGN_OR_RETURN(precision, ReadPrecision(own.mapped()));
    }
    if (fields.size() != 1) {
      return value.Error(absl::StrCat("has ", fields.size(), " operations but needs exactly one"));
    }
    const auto& [operation, operands] = *fields.begin();
    ASSIGN_OR_RETURN(
        v1::Step step,
        ReadStep(operation, operands.Labelled(absl::StrCat("step ", index, " (", operation, ")")),
                 [this](const std::string& name) { return IsDefined(name); }));
    if (precision) *step.mutable_precision() = ToProto(*precision);
    Fingerprint(job_.steps.emplace_back(std::move(step)).SerializeAsString());
    if (names.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto results, ReadResults(operation, names.mapped()));
    for (const auto& [name, position] : results)
      RETURN_IF_ERROR(AddResult(name, {index, position}));
    return absl::OkStatus();
  }

  absl::Status AddResult(const YamlValue& value, const StepOutput& result) {
    ASSIGN_OR_RETURN(const std::string name, value.Text());
    if (name == "_") return absl::OkStatus();
    RETURN_IF_ERROR(CheckName(name, value));
    if (IsDefined(name)) return value.Error("'" + name + "' already names an input or a result");
    job_.results[name] = result;
    Fingerprint(name, result.output);
    return absl::OkStatus();
  }

  absl::Status AddOutput(const std::string& name, const YamlValue& value) {
    if (!job_.results.contains(name)) return value.Error("no step has `as: " + name + "`");
    ASSIGN_OR_RETURN(const auto fields, LongForm(value, {"to", "ttl", "vector"}));
    JobFile::Output& output = job_.outputs[name];
    ASSIGN_OR_RETURN(const std::string written, fields.at("to").Text());
    output.destination = Override("--output", name)
                             .value_or(IsResident(written) || IsStandardOutput(written)
                                           ? written
                                           : (Folder() / written).string());
    const bool resident = IsResident(output.destination);
    if (resident) {
      RETURN_IF_ERROR(job_.About("outputs", name, ResidentName(output.destination).status()));
    }
    if (!destinations_.insert(PlaceOf(output.destination)).second) {
      return value.Error("another output also goes to " + output.destination);
    }
    if (resident_inputs_.contains(output.destination)) {
      job_.replaces_an_input = true;
      if (job_.results.at(name).step + 1 != std::ssize(job_.steps)) {
        return value.Error(output.destination +
                           " is also an input, which only the last step may replace; otherwise a "
                           "retry could start from the new matrix");
      }
    }
    if (fields.contains("vector")) {
      ASSIGN_OR_RETURN(output.vector, fields.at("vector").Flag());
    }
    if (fields.contains("ttl")) {
      if (!resident) return fields.at("ttl").Error("applies to an @name, not to a file");
      ASSIGN_OR_RETURN(output.ttl, fields.at("ttl").Time());
    }
    Fingerprint(name, resident ? output.destination : "", output.vector ? "vector" : "");
    return absl::OkStatus();
  }

  const Arguments& arguments_;
  JobFile job_;
  std::optional<Precision> precision_;
  std::set<std::string> resident_inputs_;
  std::set<std::string> destinations_;
  absl::crc32c_t checksum_{0};
};

}  // namespace

absl::Status JobFile::About(std::string_view section, std::string_view name,
                            const absl::Status& status) const {
  return {status.code(), absl::StrCat(path, ": ", section, ".", name, ": ", status.message())};
}

Options JobFileOptions() {
  return {{"--input", "Reads an input from another file, glob or @name", "NAME=FILE", false,
           Option::Kind::kList},
          {"--output", "Sends an output to another file or @name", "NAME=FILE", false,
           Option::Kind::kList}};
}

absl::StatusOr<JobFile> ReadJobFile(const std::string& path, const Arguments& arguments) {
  return Reader(path, arguments).Read();
}

}  // namespace tilewise::cli
