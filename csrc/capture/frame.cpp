#include "capture/frame.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/error.h"

namespace privface {
namespace {

// A pixel's channels in the 16-bit fields of one integer, which then blends them together. From the lowest
// field: the first channel, the third, the second, and one to ignore.
using Fields = uint64_t;
constexpr Fields kOnes = 0x0001000100010001;

Fields spread(uint64_t four_bytes) { return (four_bytes | four_bytes << 24) & 0xff * kOnes; }

// `Inside` promises that the pixel is not its row's last, so that one load can take four bytes.
template <PixelFormat Format, bool Inside>
Fields pixel(const Frame& frame, int x, int y) {
  const uint8_t* row = frame.pixels + y * frame.stride;
  if (Format == PixelFormat::kNv21) {
    const uint8_t* vu = frame.pixels + (frame.height + y / 2) * frame.stride + (x & ~1);
    return spread(row[x] | vu[1] << 8 | vu[0] << 16);
  }
  const uint8_t* channels = row + x * (Format == PixelFormat::kRgba ? 4 : 3);
  if (!Inside) return spread(channels[0] | channels[1] << 8 | channels[2] << 16);
  uint32_t bytes;
  std::memcpy(&bytes, channels, sizeof bytes);
  return spread(bytes);
}

// Weights are in 64ths. The result drops four bits, with rounding, to leave room for the next product or sum.
Fields blend(Fields first, Fields second, uint64_t weight) {
  return (first * (64 - weight) + second * weight + 8 * kOnes) >> 4 & 0x0fff * kOnes;
}

// A position with 16 fraction bits.
struct Fixed {
  int64_t x, y;
  explicit Fixed(Point point) : x(int64_t(point.real() * 65536)), y(int64_t(point.imag() * 65536)) {}
};

// Bilinear at 1/64 of a pixel. Each field comes out scaled by 16.
template <PixelFormat Format, bool Inside>
Fields sample(const Frame& frame, Fixed at) {
  int64_t x = (at.x + 512) >> 10, y = (at.y + 512) >> 10;
  if (!Inside) {
    x = std::clamp<int64_t>(x, 0, 64 * (frame.width - 1));
    y = std::clamp<int64_t>(y, 0, 64 * (frame.height - 1));
  }
  const int left = int(x >> 6), right = Inside ? left + 1 : int((x + 63) >> 6);
  const int top = int(y >> 6), bottom = Inside ? top + 1 : int((y + 63) >> 6);
  const auto across = [&](int row) {
    return blend(pixel<Format, Inside>(frame, left, row), pixel<Format, Inside>(frame, right, row), x & 63);
  };
  return blend(across(top), across(bottom), y & 63);
}

// Adds a line of samples, `stride` apart, to `sums`.
template <PixelFormat Format>
void add_line(const Frame frame, Fixed at, const Fixed stride, std::vector<Fields>& sums) {
  const int64_t columns = std::max(frame.width - 3, 0), rows = std::max(frame.height - 2, 0);
  for (Fields& sum : sums) {
    const bool inside = uint64_t(at.x >> 16) < uint64_t(columns) && uint64_t(at.y >> 16) < uint64_t(rows);
    sum += inside ? sample<Format, true>(frame, at) : sample<Format, false>(frame, at);
    at.x += stride.x;
    at.y += stride.y;
  }
}

// `unit` takes a field to grey levels, with 20 fraction bits.
template <PixelFormat Format>
void store(Fields sum, uint32_t unit, uint8_t* rgb) {
  const auto channel = [&](int shift) { return uint32_t(sum >> shift & 0xffff) * unit; };
  const uint32_t first = channel(0), second = channel(32), third = channel(16);
  if (Format == PixelFormat::kNv21) {  // full range, as Android's cameras deliver it
    constexpr float kLevel = 1.0f / (1 << 20);
    const float y = float(first) * kLevel, cb = float(second) * kLevel - 128,
                cr = float(third) * kLevel - 128;
    const float levels[3] = {y + 1.402f * cr, y - 0.344136f * cb - 0.714136f * cr, y + 1.772f * cb};
    for (int c = 0; c < 3; ++c) rgb[c] = uint8_t(std::clamp(int(levels[c] + 0.5f), 0, 255));
    return;
  }
  const auto rounded = [](uint32_t value) { return uint8_t((value + (1 << 19)) >> 20); };
  rgb[0] = rounded(Format == PixelFormat::kBgr ? third : first);
  rgb[1] = rounded(second);
  rgb[2] = rounded(Format == PixelFormat::kBgr ? first : third);
}

template <PixelFormat Format>
void resample_as(const Frame& frame, const Placement& placement, int samples, int width, int height,
                 uint8_t* rgb) {
  const auto offset = [&](int index) { return (index + 0.5) / samples - 0.5; };
  const uint32_t unit = (1 << 16) / (samples * samples);
  std::vector<Fields> sums(width);
  for (int row = 0; row < height; ++row) {
    std::fill(sums.begin(), sums.end(), 0);
    for (int down = 0; down < samples; ++down) {
      for (int across = 0; across < samples; ++across) {
        const Point start = placement.at({offset(across), row + offset(down)});
        add_line<Format>(frame, Fixed(start), Fixed(placement.step), sums);
      }
    }
    for (const Fields sum : sums) {
      store<Format>(sum, unit, rgb);
      rgb += 3;
    }
  }
}

}  // namespace

void check_frame_size(int width, int height) {
  if (width < 1 || height < 1 || width > kMaxFrameSide || height > kMaxFrameSide) {
    throw Error(Error::kInput, "A frame's width and height must be from 1 to 1,048,576 pixels.");
  }
}

void resample(const Frame& frame, const Placement& placement, int samples, int width, int height,
              uint8_t* rgb) {
  check_frame_size(frame.width, frame.height);
  constexpr decltype(&resample) kByFormat[] = {resample_as<PixelFormat::kRgb>, resample_as<PixelFormat::kBgr>,
                                               resample_as<PixelFormat::kRgba>,
                                               resample_as<PixelFormat::kNv21>};
  kByFormat[int(frame.format)](frame, placement, std::clamp(samples, 1, kMaxSamples), width, height, rgb);
}

}  // namespace privface
