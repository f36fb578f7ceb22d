// Several frames of one visit as one signature.
#pragma once

#include <cstddef>
#include <cstdint>

namespace privface {

// What a unit vector stands for. The coherence is the length of the frames' mean, near 1 if they were alike.
// It tells a matcher how much noise the pooling took away, which also brings the vector closer to strangers.
struct Pooled {
  uint32_t frames = 1;
  float coherence = 1;
};

// Writes the mean of all the frames behind `count` unit vectors, which lie one after another, scaled to
// length 1.
Pooled pool(const float* vectors, const Pooled* parts, size_t count, size_t dimension, float* mean);

}  // namespace privface
