#include "core/align.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "maths/dct.h"

namespace privface {
namespace {

// The five-point ArcFace template.
constexpr double kTemplate[5][2] = {
    {38.2946, 51.6963}, {73.5318, 51.5014}, {56.0252, 71.7366}, {41.5493, 92.3655}, {70.7299, 92.2041}};
constexpr int kMaxSide = 1 << 20;

// Crop pixel (u, v) lies at (a u - b v + x, b u + a v + y) in the frame.
struct Similarity {
  double a, b, x, y;
};

// Least squares with the residuals measured in the crop, as recognisers are trained; then inverted.
Similarity fit(const float* landmarks) {
  double x = 0, y = 0, u = 0, v = 0;
  for (int i = 0; i < 5; ++i) {
    x += landmarks[2 * i] / 5.0, y += landmarks[2 * i + 1] / 5.0;
    u += kTemplate[i][0] / 5, v += kTemplate[i][1] / 5;
  }
  double dot = 0, cross = 0, spread = 0;
  for (int i = 0; i < 5; ++i) {
    const double dx = landmarks[2 * i] - x, dy = landmarks[2 * i + 1] - y;
    const double du = kTemplate[i][0] - u, dv = kTemplate[i][1] - v;
    dot += dx * du + dy * dv, cross += dy * du - dx * dv, spread += dx * dx + dy * dy;
  }
  const double gain = spread / (dot * dot + cross * cross), a = dot * gain, b = cross * gain;
  return {a, b, x - a * u + b * v, y - b * u - a * v};
}

// Three channels in the 21-bit fields of one integer, which then blends them together.
template <PixelFormat Format>
uint64_t pixel(const Frame& frame, int x, int y) {
  const auto fields = [](uint64_t a, uint64_t b, uint64_t c) { return a | b << 21 | c << 42; };
  const uint8_t* row = frame.pixels + y * frame.stride;
  if (Format == PixelFormat::kNv21) {
    const uint8_t* vu = frame.pixels + (frame.height + y / 2) * frame.stride + (x & ~1);
    return fields(row[x], vu[1], vu[0]);
  }
  const uint8_t* p = row + x * (Format == PixelFormat::kRgba ? 4 : 3);
  return Format == PixelFormat::kBgr ? fields(p[2], p[1], p[0]) : fields(p[0], p[1], p[2]);
}

// Bilinear at 1/64 of a pixel; each field comes out scaled by 4096. x and y have 16 fraction bits.
template <PixelFormat Format>
uint64_t sample(const Frame& frame, int64_t x, int64_t y) {
  x = std::clamp<int64_t>((x + 512) >> 10, 0, 64 * (frame.width - 1));
  y = std::clamp<int64_t>((y + 512) >> 10, 0, 64 * (frame.height - 1));
  const int left = int(x >> 6), right = int((x + 63) >> 6), top = int(y >> 6), bottom = int((y + 63) >> 6);
  const uint64_t across = x & 63, down = y & 63;
  const auto blend = [&](int row) {
    return pixel<Format>(frame, left, row) * (64 - across) + pixel<Format>(frame, right, row) * across;
  };
  return blend(top) * (64 - down) + blend(bottom) * down;
}

// Averages n x n samples for each crop pixel, so that a large face does not alias.
template <PixelFormat Format>
void warp(const Frame& frame, const Similarity& map, int n, uint8_t* crop) {
  const double first = 0.5 / n - 0.5;
  const auto fixed = [](double value) { return int64_t(value * 65536); };
  const int64_t a = fixed(map.a / n), b = fixed(map.b / n);
  const int64_t x = fixed(map.x + (map.a - map.b) * first), y = fixed(map.y + (map.a + map.b) * first);
  const float unit = 1.0f / float(4096 * n * n);
  for (int row = 0; row < kSide; ++row) {
    for (int column = 0; column < kSide; ++column, crop += 3) {
      int32_t sum[3] = {};
      for (int v = row * n; v < (row + 1) * n; ++v) {
        for (int u = column * n; u < (column + 1) * n; ++u) {
          const uint64_t fields = sample<Format>(frame, x + a * u - b * v, y + b * u + a * v);
          for (int c = 0; c < 3; ++c) sum[c] += int32_t(fields >> 21 * c & 0x1fffff);
        }
      }
      float rgb[3] = {float(sum[0]) * unit, float(sum[1]) * unit, float(sum[2]) * unit};
      if (Format == PixelFormat::kNv21) {  // full range, as Android's cameras deliver it
        const float luma = rgb[0], cb = rgb[1] - 128, cr = rgb[2] - 128;
        rgb[0] = luma + 1.402f * cr, rgb[1] = luma - 0.344136f * cb - 0.714136f * cr,
        rgb[2] = luma + 1.772f * cb;
      }
      for (int c = 0; c < 3; ++c) crop[c] = uint8_t(std::clamp(int(rgb[c] + 0.5f), 0, 255));
    }
  }
}

}  // namespace

bool align(const Frame& frame, const float landmarks[10], uint8_t* crop) {
  if (frame.width < 1 || frame.height < 1 || frame.width > kMaxSide || frame.height > kMaxSide) {
    throw Error(Error::kInput, "A frame's width and height must be from 1 to 1,048,576 pixels.");
  }
  const Similarity map = fit(landmarks);
  const double scale = std::sqrt(map.a * map.a + map.b * map.b);
  const double x = map.x + (map.a - map.b) * 56, y = map.y + (map.a + map.b) * 56;
  if (!(scale < kMaxSide && x > -24 * scale && x < frame.width + 24 * scale && y > -24 * scale &&
        y < frame.height + 24 * scale)) {  // also true for NaN
    throw Error(Error::kInput,
                "The landmarks do not mark a face in the frame. Pass five (x, y) points in pixels.");
  }
  if (scale < kMinFaceScale) return false;
  constexpr decltype(&warp<PixelFormat::kRgb>) warps[] = {warp<PixelFormat::kRgb>, warp<PixelFormat::kBgr>,
                                                          warp<PixelFormat::kRgba>, warp<PixelFormat::kNv21>};
  warps[int(frame.format)](frame, map, std::clamp(int(scale + 0.5), 1, 4), crop);
  return true;
}

}  // namespace privface
