// Batches of crops on the CPU. Crops are contiguous, (faces, 112, 112, 3).
#pragma once

#include "core/mechanism.h"

namespace privface::cpu {

void transform(Layout layout, const uint8_t* crops, size_t faces, size_t threads, float* out);

// The key must never be used again.
void protect(const MechanismView& mechanism, const NoiseKey& key, const uint8_t* crops, size_t faces,
             size_t threads, int8_t* out);

}  // namespace privface::cpu
