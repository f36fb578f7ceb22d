#include "capture/level.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "capture/frame.h"
#include "maths/dct.h"

namespace privface {
namespace {

// The medians of well-lit photos, in grey levels.
constexpr float kBrightness = 128, kRange = 200, kRelief = 42;
constexpr float kLeastRelief = 0.75f;  // of the median
constexpr int kReliefDistance = 3;

// From the darkest to the brightest, without a hundredth of the pixels at each end.
float range_of(const std::vector<uint8_t>& greys) {
  std::array<size_t, 256> counts{};
  for (const uint8_t grey : greys) ++counts[grey];
  const size_t ignored = greys.size() / 100;
  int low = 0, high = 255;
  for (size_t below = counts[low]; below <= ignored; below += counts[low]) ++low;
  for (size_t above = counts[high]; above <= ignored; above += counts[high]) --high;
  return float(high - low);
}

}  // namespace

// The gain is halfway between the one that gives the whole picture a standard range, and the one that gives
// the face's features a standard relief. On validation people this beat either alone, and no levelling.
Tones levelled_tones(const uint8_t* rgb, int width, int height, const Region& face) {
  std::vector<uint8_t> greys(size_t(width) * height);
  for (size_t i = 0; i < greys.size(); ++i) greys[i] = uint8_t(luma(rgb + 3 * i));
  int64_t sum = 0, squares = 0;
  for (int y = face.y; y < face.y + face.height; ++y) {
    const uint8_t* row = &greys[y * width + face.x];
    for (int x = 0; x < face.width; ++x) {
      const int across = row[x + kReliefDistance] - row[x], down = row[x + kReliefDistance * width] - row[x];
      sum += row[x];
      squares += across * across + down * down;
    }
  }
  const auto area = float(face.width * face.height);
  const float by_relief = kRelief / std::max(std::sqrt(float(squares) / area), 1.0f);
  const float by_range = kRange / std::max(range_of(greys), 1.0f);
  const float gain = std::min(std::max(std::sqrt(by_relief * by_range), kLeastRelief * by_relief), kMaxGain);
  Tones tones;
  for (int value = 0; value < 256; ++value) {
    const float levelled = kBrightness + gain * (float(value) - float(sum) / area);
    tones[value] = uint8_t(std::clamp(levelled + 0.5f, 0.0f, 255.0f));
  }
  return tones;
}

void level(uint8_t* crop) {
  const Tones tones = levelled_tones(crop, kSide, kSide, kInnerFace);
  for (int i = 0; i < kCropBytes; ++i) crop[i] = tones[crop[i]];
}

}  // namespace privface
