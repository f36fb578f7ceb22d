#pragma once

#include "capi/sealing.h"
#include "core/mechanism.h"

struct privface_profile {
  explicit privface_profile(std::string_view file);

  privface::Mechanism mechanism;
  std::string fingerprint;
};
