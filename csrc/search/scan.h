// The first pass of a search: 8-bit dot products that bound each row's score from above.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/targets.h"

namespace privface::search {

constexpr size_t kPanel = 64;  // rows that are stored together
constexpr size_t kStep = 4;    // values of one row that are stored together
constexpr size_t kTile = 4;    // queries that share each load of a panel

// 2 * 255 * 63 fits an int16, so pairwise products never saturate and all targets agree.
constexpr int kRowLimit = 127, kRowZero = 128, kQueryLimit = 63;

struct Codes {
  const uint8_t* values;  // (panels, steps, kPanel, kStep), each plus kRowZero
  const float* scales;    // (panels * kPanel)
  const float* biases;    // a row's rounding error less its offset; NaN in padding rows
  size_t panels, steps;
};

struct Probe {
  const int8_t* values;  // (steps, kStep)
  int32_t start;         // takes kRowZero out again
  float scale;
  float floor;  // a row whose bound is lower cannot be among the best; `visit` raises it
};

using Visit = void (*)(void* context, size_t probe, size_t row);

// Visits each row for which dot * probe.scale * scales[row] + biases[row] >= probe.floor.
using Scan = void(const Codes& codes, const Probe* probes, size_t count, Visit visit, void* context);

// out[i] = the largest dot product of vector i with any of the columns of (dimension, width).
// `width` is a multiple of kColumns. The order of each sum is the same on every target.
constexpr size_t kColumns = 32;
using Nearest = void(const float* vectors, size_t count, size_t dimension, const float* columns, size_t width,
                     float* out);

#define PRIVFACE_DECLARE_SCAN(target) \
  namespace target {                  \
  Scan scan;                          \
  Nearest nearest;                    \
  }
PRIVFACE_EACH_TARGET(PRIVFACE_DECLARE_SCAN)
#undef PRIVFACE_DECLARE_SCAN

}  // namespace privface::search
