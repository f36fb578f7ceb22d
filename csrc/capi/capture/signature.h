#pragma once

#include "capi/sealing.h"

struct privface_signature : privface::Signature {};
