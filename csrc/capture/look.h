// Whether two crops are nearly the same picture, as those of one face in consecutive frames are.
#pragma once

#include <array>
#include <cstdint>

#include "maths/dct.h"

namespace privface {

class Look {
 public:
  explicit Look(const uint8_t* crop);

  // Different people's photos seldom do, even in the same light and pose.
  bool resembles(const Look& other) const;

 private:
  static constexpr int kCells = kSide / 2 - 1;  // along a side

  double correlation(const Look& other, int shift) const;

  std::array<uint16_t, kCells * kCells> cells_;  // the green of 4x4 pixels, at every other pixel
};

}  // namespace privface
