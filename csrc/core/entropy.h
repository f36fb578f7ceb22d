#pragma once

#include "maths/chacha20.h"

namespace privface {

// A key from the operating system, for one call, wiped afterwards. No state outlives the call, so forks
// and threads cannot share noise.
struct FreshKey : NoiseKey {
  FreshKey();
  ~FreshKey();
  FreshKey(const FreshKey&) = delete;
  FreshKey& operator=(const FreshKey&) = delete;
};

}  // namespace privface
