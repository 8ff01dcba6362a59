// The whole C++ SDK.
#pragma once

#include "client/cpp/blas.h"
#include "client/cpp/files.h"
#include "client/cpp/session.h"
