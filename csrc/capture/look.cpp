#include "capture/look.h"

#include <cmath>
#include <numeric>

#include "capture/level.h"

namespace privface {
namespace {

constexpr double kLeastCorrelation = 0.9;
constexpr int kJitter = 2;  // cells by which landmarks move a crop from one frame to the next

}  // namespace

Look::Look(const uint8_t* crop) {
  for (int y = 0; y < kCells; ++y) {
    const uint8_t* green = crop + 3 * 2 * y * kSide + 1;
    int columns[kSide] = {};
    for (int x = 0; x < kSide; ++x) {
      for (int row = 0; row < 4; ++row) columns[x] += green[3 * (row * kSide + x)];
    }
    for (int x = 0; x < kCells; ++x) {
      cells_[y * kCells + x] = uint16_t(std::accumulate(columns + 2 * x, columns + 2 * x + 4, 0));
    }
  }
}

// Over the inner face.
double Look::correlation(const Look& other, int shift) const {
  int64_t count = 0, mine = 0, theirs = 0, my_squares = 0, their_squares = 0, products = 0;
  for (int y = kInnerFace.y; y + 4 <= kInnerFace.y + kInnerFace.height; y += 4) {
    for (int x = kInnerFace.x; x + 4 <= kInnerFace.x + kInnerFace.width; x += 4) {
      const int cell = y / 2 * kCells + x / 2;
      const int64_t a = cells_[cell], b = other.cells_[cell + shift];
      ++count;
      mine += a;
      theirs += b;
      my_squares += a * a;
      their_squares += b * b;
      products += a * b;
    }
  }
  const auto my_spread = double(count * my_squares - mine * mine);
  const auto their_spread = double(count * their_squares - theirs * theirs);
  return double(count * products - mine * theirs) / std::sqrt(my_spread * their_spread + 1);
}

bool Look::resembles(const Look& other) const {
  for (int down = -kJitter; down <= kJitter; ++down) {
    for (int across = -kJitter; across <= kJitter; ++across) {
      if (correlation(other, down * kCells + across) >= kLeastCorrelation) return true;
    }
  }
  return false;
}

}  // namespace privface
