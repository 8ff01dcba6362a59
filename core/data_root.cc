#include "core/data_root.h"
