#include "core/pool.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/envelope.h"
#include "core/error.h"

namespace privface {

Pooled pool(const float* vectors, const Pooled* parts, size_t count, size_t dimension, float* mean) {
  uint64_t frames = 0;
  std::vector<double> sum(dimension);
  for (size_t row = 0; row < count; ++row) {
    frames += parts[row].frames;
    const double weight = double(parts[row].frames) * parts[row].coherence;
    for (size_t i = 0; i < dimension; ++i) sum[i] += weight * vectors[row * dimension + i];
  }
  if (frames == 0 || frames > kMaxPooled) {
    throw Error(Error::kInput, "A signature pools 1 to 65,535 frames. Pool the best few of one visit.");
  }
  double square = 0;
  for (const double value : sum) square += value * value;
  const double length = std::sqrt(square);
  if (!(length > 1e-3 * double(frames))) {
    throw Error(Error::kInput, "These signatures cancel each other out. Pool frames of one person.");
  }
  for (size_t i = 0; i < dimension; ++i) mean[i] = float(sum[i] / length);
  return {uint32_t(frames), frames == 1 ? 1 : float(std::min(length / double(frames), 1.0))};
}

}  // namespace privface
