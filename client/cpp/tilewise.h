// The whole C++ SDK.
#pragma once

#include "client/cpp/blas.h"
#include "client/cpp/cyclic.h"
#include "client/cpp/eigh.h"
#include "client/cpp/elements.h"
#include "client/cpp/files.h"
#include "client/cpp/indexing.h"
#include "client/cpp/lbfgs.h"
#include "client/cpp/least_squares.h"
#include "client/cpp/qr.h"
#include "client/cpp/session.h"
#include "client/cpp/solve.h"
#include "client/cpp/svd.h"
#include "client/cpp/triangular.h"
#include "core/errors/cause.h"
