#include "capture/level.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "capture/pixels.h"
#include "maths/dct.h"

namespace privface {
namespace {

// The medians of well-lit photos, in grey levels.
constexpr float kRange = 200, kRelief = 42;
constexpr float kLeastRelief = 0.75f;  // of the median
constexpr int kReliefDistance = 3;

// From the darkest to the brightest, without a hundredth of the pixels at each end.
float range_of(const std::vector<uint8_t>& greys) {
  // Neighbours are often equal, and would wait for each other in one table.
  uint32_t tables[4][256] = {}, counts[256];
  size_t done = 0;
  for (; done + 4 <= greys.size(); done += 4) {
    for (int table = 0; table < 4; ++table) ++tables[table][greys[done + table]];
  }
  for (; done < greys.size(); ++done) ++tables[0][greys[done]];
  for (int grey = 0; grey < 256; ++grey)
    counts[grey] = tables[0][grey] + tables[1][grey] + tables[2][grey] + tables[3][grey];
  const size_t ignored = greys.size() / 100;
  int low = 0, high = 255;
  for (size_t below = counts[low]; below <= ignored; below += counts[low]) ++low;
  for (size_t above = counts[high]; above <= ignored; above += counts[high]) --high;
  return float(high - low);
}

// The gain is halfway between the one that gives the whole picture a standard range, and the one that gives
// the face's features a standard relief. On validation people this beat either alone, and no levelling.
Levelling levelling_for(const uint8_t* rgb, int width, int height, const Region& face) {
  std::vector<uint8_t> greys(size_t(width) * height);
  pixel_loops().greys(rgb, greys.size(), greys.data());
  int64_t sum = 0, squares = 0;
  for (int y = face.y; y < face.y + face.height; ++y) {
    const uint8_t* row = &greys[y * width + face.x];
    int row_sum = 0, row_squares = 0;
    for (int x = 0; x < face.width; ++x) {
      const int across = row[x + kReliefDistance] - row[x], down = row[x + kReliefDistance * width] - row[x];
      row_sum += row[x];
      row_squares += across * across + down * down;
    }
    sum += row_sum;
    squares += row_squares;
  }
  const auto area = float(face.width * face.height);
  const float by_relief = kRelief / std::max(std::sqrt(float(squares) / area), 1.0f);
  const float by_range = kRange / std::max(range_of(greys), 1.0f);
  const float gain = std::min(std::max(std::sqrt(by_relief * by_range), kLeastRelief * by_relief), kMaxGain);
  return {gain, float(sum) / area};
}

}  // namespace

Tones levelled_tones(const uint8_t* rgb, int width, int height, const Region& face) {
  Tones tones;
  std::iota(tones.begin(), tones.end(), 0);
  pixel_loops().level(levelling_for(rgb, width, height, face), tones.data(), tones.size());
  return tones;
}

void level(uint8_t* crop) {
  pixel_loops().level(levelling_for(crop, kSide, kSide, kInnerFace), crop, kCropBytes);
}

}  // namespace privface
