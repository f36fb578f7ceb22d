// Several frames of one visit as one signature.
#pragma once

#include <cstddef>
#include <cstdint>

namespace privface {

// Writes the mean of `count` unit vectors, which lie one after another, scaled to length 1. Vector i stands
// for pooled[i] frames and weighs as much. Returns how many frames the mean stands for.
uint32_t pool(const float* vectors, const uint32_t* pooled, size_t count, size_t dimension, float* mean);

}  // namespace privface
