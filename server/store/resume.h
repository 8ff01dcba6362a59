// Takes up where the last gateway left off.
#pragma once

#include <string>

#include "server/store/parts.h"
#include "server/store/saver.h"
#include "server/store/tables.h"

namespace tilewise::server {

// Fills the catalogue, the lineage and the queue from `tables`, all but whose sessions it uses up.
// Needs the gateway's mutex.
absl::Status Resume(Tables& tables, const GatewayParts& parts, Lineage& lineage, Saver& saver,
                    const std::string& matrix_folder);

}  // namespace tilewise::server
