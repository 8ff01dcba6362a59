// Brings the rows of an older state directory up to today's format.
#pragma once

#include "server/store/tables.h"

namespace tilewise::server {

void MigrateFromFormat1(Tables& tables);

}  // namespace tilewise::server
