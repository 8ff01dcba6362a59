#include "server/files/upload_files.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "core/formats/matrix_input.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "server/base/fields.h"
#include "server/calls/names.h"
#include "server/calls/sessions.h"
#include "server/calls/uploads.h"
#include "server/files/spool.h"
#include "server/transfer/transfer_slots.h"

namespace tilewise::server {
namespace {

using Request = v1::UploadFilesRequest;

// A call has one of these for as long as it has a spool. Stalled clients make way for others.
TransferSlots& SpoolSlots() {
  static absl::NoDestructor<TransferSlots> slots;
  return *slots;
}

// A reader takes up to about 250 MiB, or 550 MiB with the longest lines.
TransferSlots& ReaderSlots() {
  static absl::NoDestructor<TransferSlots> slots(SlotLimits{.moving = 4});
  return *slots;
}

// The gateway ends a stream of tiles whose client stalls. Here a pause is the reader at work.
class ReaderCall : public UserCall {
 public:
  explicit ReaderCall(UserCall& call) : call_(call) {}
  User& user() const override { return call_.user(); }
  bool Ended() const override { return call_.Ended(); }
  void Abort() override {}

 private:
  UserCall& call_;
};

absl::StatusOr<char> OneCharacter(std::string_view option, const std::string& text) {
  if (text.size() == 1) return text[0];
  return absl::InvalidArgumentError(
      absl::StrCat(option, "=", Quoted(text), " is not allowed; it must be one ASCII character"));
}

absl::StatusOr<std::vector<TableColumn>> ColumnsOf(
    const google::protobuf::RepeatedPtrField<v1::TableColumn>& given) {
  std::vector<TableColumn> columns;
  for (const v1::TableColumn& column : given) {
    if (column.has_name()) {
      columns.emplace_back(column.name());
    } else if (column.has_position()) {
      columns.emplace_back(column.position());
    } else {
      return absl::InvalidArgumentError("each column needs a name or a position");
    }
  }
  return columns;
}

absl::StatusOr<std::optional<ScalarType>> TypeOf(const v1::UploadFilesOptions& given) {
  if (given.type() == v1::ELEMENT_TYPE_UNSPECIFIED) return std::nullopt;
  ASSIGN_OR_RETURN(const ScalarType type, FromProto(given.type()));
  if (IsFloating(type)) return type;
  return absl::InvalidArgumentError(
      absl::StrCat("the type is ", Name(type), "; files are read as floating or complex numbers"));
}

absl::StatusOr<ReadOptions> ReadOptionsOf(const v1::UploadFilesOptions& given) {
  ReadOptions options{.style = OptionStyle::kKeyword};
  if (given.has_separator()) {
    ASSIGN_OR_RETURN(options.separator, OneCharacter("separator", given.separator()));
  }
  if (given.has_decimal()) {
    ASSIGN_OR_RETURN(options.decimal, OneCharacter("decimal", given.decimal()));
  }
  if (given.has_skip_rows()) options.skip_rows = given.skip_rows();
  ASSIGN_OR_RETURN(options.columns, ColumnsOf(given.columns()));
  ASSIGN_OR_RETURN(options.exclude, ColumnsOf(given.exclude()));
  if (!v1::MissingCells_IsValid(given.missing())) {
    return absl::InvalidArgumentError(
        absl::StrCat("missing has the unknown value ", given.missing()));
  }
  if (given.missing() == v1::MISSING_CELLS_NAN) options.missing = MissingCells::kNan;
  RETURN_IF_ERROR(CheckReadOptions(options));
  return options;
}

// Finds these faults before the files are sent, and not after.
absl::Status CheckNameAndSession(Gateway& gateway, const v1::UploadFilesOptions& options,
                                 UserCall& call) {
  RETURN_IF_ERROR(ParseNaming(options).status());
  if (options.session_id() == 0) return absl::OkStatus();
  v1::RenewSessionRequest request;
  request.set_session_id(options.session_id());
  return RenewSession(gateway, request, call).status();
}

absl::Status ReceiveFiles(Reader<Request> read, Spool& spool) {
  for (Request request; read(request); request.Clear()) {
    if (request.has_data()) {
      RETURN_IF_ERROR(spool.Append(request.data()));
    } else if (request.has_file()) {
      const v1::FileHeader& file = request.file();
      RETURN_IF_ERROR(spool.StartFile(file.name(), file.size(),
                                      {file.columns().begin(), file.columns().end()}));
    } else {
      return absl::InvalidArgumentError("each message after the first must have a file or data");
    }
  }
  return absl::OkStatus();
}

v1::CreateMatrixRequest CreationOf(const v1::UploadFilesOptions& options,
                                   const MatrixFileInfo& info) {
  v1::CreateMatrixRequest request;
  v1::MatrixSpec& spec = *request.mutable_spec();
  spec.set_type(ToProto(info.type));
  spec.set_rows(info.shape.rows);
  spec.set_cols(info.shape.cols);
  spec.set_layout(options.layout());
  request.set_name(options.name());
  if (options.has_ttl()) *request.mutable_ttl() = options.ttl();
  request.set_session_id(options.session_id());
  request.set_vector(info.vector);
  request.set_scratch(options.scratch());
  return request;
}

absl::StatusOr<v1::Matrix> FillAndCommit(Gateway& gateway, uint64_t id, MatrixReader& reader,
                                         UserCall& call) {
  absl::Status reading;
  bool opened = false;
  const auto next_tile = [&](internal::SharedUpload& upload) {
    upload.set_matrix_id(id);
    // An open stream keeps the upload from being dropped, however long the first block takes.
    if (!std::exchange(opened, true)) return true;
    absl::StatusOr<std::optional<MatrixBlock>> block = reader.Next();
    reading = call.Ended() ? CallEnded() : block.status();
    if (!reading.ok() || !block->has_value()) return false;
    *upload.mutable_tile()->mutable_rect() = ToProto((*block)->rect);
    upload.mutable_tile()->set_order(ToProto((*block)->order));
    upload.mutable_tile()->set_data(absl::Cord(std::move((*block)->data)));
    return true;
  };
  ReaderCall reader_call(call);
  const absl::Status sent = UploadTiles(gateway, next_tile, reader_call).status();
  RETURN_IF_ERROR(reading);
  RETURN_IF_ERROR(sent);
  if (call.Ended()) return CallEnded();
  v1::CommitMatrixRequest commit;
  commit.set_matrix_id(id);
  return CommitMatrix(gateway, commit, call);
}

// A commit can fail after the matrix has taken its name. That matrix is whole, and must stay.
void DeleteIfUnfinished(Gateway& gateway, uint64_t id, UserCall& call) {
  v1::GetMatrixRequest get;
  get.mutable_matrix()->set_id(id);
  const absl::StatusOr<v1::Matrix> matrix = GetMatrix(gateway, get, call);
  if (matrix.ok() && matrix->state() == v1::MATRIX_STATE_READY && !matrix->name().empty()) return;
  v1::DeleteMatrixRequest request;
  request.mutable_matrix()->set_id(id);
  DeleteMatrix(gateway, request, call).IgnoreError();
}

absl::StatusOr<v1::UploadFilesResponse> ReadIntoMatrix(Gateway& gateway,
                                                       const v1::UploadFilesOptions& options,
                                                       const std::string& first_file,
                                                       MatrixReader& reader, UserCall& call) {
  const absl::StatusOr<v1::Matrix> created =
      CreateMatrix(gateway, CreationOf(options, reader.info()), call);
  if (absl::IsResourceExhausted(created.status())) {
    return Prefixed(first_file + ": ", created.status());
  }
  RETURN_IF_ERROR(created.status());
  absl::StatusOr<v1::Matrix> matrix = FillAndCommit(gateway, created->id(), reader, call);
  if (!matrix.ok()) {
    DeleteIfUnfinished(gateway, created->id(), call);
    return matrix.status();
  }
  v1::UploadFilesResponse response;
  *response.mutable_matrix() = *std::move(matrix);
  for (const std::string& note : reader.info().notes) response.add_notes(note);
  return response;
}

}  // namespace

absl::StatusOr<v1::UploadFilesResponse> UploadFiles(Gateway& gateway, Reader<Request> read,
                                                    UserCall& call) {
  TransferSlot spool_slot(SpoolSlots(), call);
  RETURN_IF_ERROR(spool_slot.Take());
  const auto read_in_turn = [&](Request& request) {
    return spool_slot.WaitOnClient([&] { return read(request); });
  };
  Request first;
  if (!read_in_turn(first) || !first.has_options()) {
    return absl::InvalidArgumentError("the first message must have the options");
  }
  const v1::UploadFilesOptions& options = first.options();
  RETURN_IF_ERROR(CheckNameAndSession(gateway, options, call));
  ASSIGN_OR_RETURN(const ReadOptions read_options, ReadOptionsOf(options));
  ASSIGN_OR_RETURN(const std::optional<ScalarType> type, TypeOf(options));
  Spool spool(call);
  RETURN_IF_ERROR(spool.Expect(options.file_count()));
  RETURN_IF_ERROR(ReceiveFiles(read_in_turn, spool));
  ASSIGN_OR_RETURN(std::vector<MatrixInput> inputs, spool.Finish());

  TransferSlot reader_slot(ReaderSlots(), call);
  RETURN_IF_ERROR(reader_slot.Take());
  const std::string first_file = inputs[0].name;
  ASSIGN_OR_RETURN(auto reader, OpenMatrixInputs(std::move(inputs), read_options));
  ASSIGN_OR_RETURN(reader, ReadAs(std::move(reader), type, first_file));
  return ReadIntoMatrix(gateway, options, first_file, *reader, call);
}

}  // namespace tilewise::server
