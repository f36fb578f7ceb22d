#include "capture/resample.h"

#include <algorithm>
#include <vector>

#include "capture/pixels.h"

namespace privface {
namespace {

// A position with 16 fraction bits.
struct Fixed {
  int64_t x, y;

  static Fixed of(Point point) { return {int64_t(point.real() * 65536), int64_t(point.imag() * 65536)}; }
  Fixed moved(Fixed step, int times) const { return {x + step.x * times, y + step.y * times}; }
};

// Samples lie at 64ths of a pixel. With this added, dropping the lower bits of a position rounds it.
constexpr Fixed kRounding{512, 512};

Fields pixel(const Frame& frame, int x, int y) {
  const uint8_t* first = frame.pixels + y * frame.stride + x * pixel_bytes(frame.format);
  if (!is_yuv(frame.format)) return spread<Fields>(first[0] | first[1] << 8 | first[2] << 16);
  const auto chroma = [&](const Plane& plane) { return plane.row(y / 2)[x / 2 * plane.step]; };
  return spread<Fields>(first[0] | chroma(frame.u) << 8 | chroma(frame.v) << 16);
}

// Weights are in 64ths. The result drops four bits, with rounding, to leave room for the next product or sum.
Fields blend(Fields first, Fields second, uint64_t weight) {
  return (first * (64 - weight) + second * weight + 8 * kOnes) >> 4 & 0x0fff * kOnes;
}

// Bilinear, anywhere and in any format. Each field comes out scaled by 16.
Fields sample(const Frame& frame, Fixed at) {
  const int64_t x = std::clamp<int64_t>(at.x >> 10, 0, 64 * (frame.width - 1));
  const int64_t y = std::clamp<int64_t>(at.y >> 10, 0, 64 * (frame.height - 1));
  const int left = int(x >> 6), right = int((x + 63) >> 6), top = int(y >> 6), bottom = int((y + 63) >> 6);
  const auto across = [&](int row) {
    return blend(pixel(frame, left, row), pixel(frame, right, row), x & 63);
  };
  return blend(across(top), across(bottom), y & 63);
}

// The part of a frame whose channels lie side by side, for the fast loop. Of YUV, that is a copy.
class Packed {
 public:
  // For `samples` in all, between these corners.
  Packed(const Frame& frame, std::initializer_list<Point> corners, double samples) {
    if (!is_yuv(frame.format)) {
      if (double(frame.stride) * frame.height > INT32_MAX / 2) return;
      set(frame.pixels, frame.stride, pixel_bytes(frame.format), frame.width, frame.height);
      return;
    }
    const auto span = [&](auto coordinate, int size) {
      const auto [low, high] =
          std::minmax(corners, [&](Point a, Point b) { return coordinate(a) < coordinate(b); });
      const auto even = [&](double at) { return int(std::clamp<double>(at, 0, size)) / 2 * 2; };
      return std::pair(even(coordinate(low) - 1), even(coordinate(high) + 6));
    };
    const auto [left, right] = span([](Point point) { return point.real(); }, frame.width);
    const auto [top, bottom] = span([](Point point) { return point.imag(); }, frame.height);
    const int width = right - left, height = bottom - top;
    constexpr double kCopiesForASample = 12;  // that take as long as the slow loop does
    if (width == 0 || double(width) * height > kCopiesForASample * samples) return;
    copy_.resize(size_t(width) * height);
    for (int y = top; y < bottom; ++y) {
      const int chroma = left / 2 * frame.u.step;
      pixel_loops().pack_yuv(frame.pixels + y * frame.stride + left, frame.u.row(y / 2) + chroma,
                             frame.v.row(y / 2) + chroma, frame.u.step, width / 2,
                             &copy_[size_t(y - top) * width]);
    }
    set(reinterpret_cast<const uint8_t*>(copy_.data()), 4 * width, 4, width, height);
    left_ = left;
    top_ = top;
  }

  bool holds(Fixed at) const {
    return uint64_t((at.x >> 16) - left_) < columns_ && uint64_t((at.y >> 16) - top_) < rows_;
  }

  Line line(Fixed at, Fixed step, int count) const {
    const uint8_t* first = pixels_ + ((at.y >> 16) - top_) * stride_ + ((at.x >> 16) - left_) * pixel_bytes_;
    return {first,          first + stride_, stride_,         pixel_bytes_, uint16_t(at.x),
            uint16_t(at.y), int32_t(step.x), int32_t(step.y), count};
  }

 private:
  void set(const uint8_t* pixels, ptrdiff_t stride, int pixel_bytes, int width, int height) {
    pixels_ = pixels;
    stride_ = int32_t(stride);
    pixel_bytes_ = pixel_bytes;
    columns_ = std::max(width - 2, 0);
    rows_ = std::max(height - 1, 0);
  }

  std::vector<uint32_t> copy_;
  const uint8_t* pixels_ = nullptr;
  int32_t stride_ = 0, pixel_bytes_ = 0, left_ = 0, top_ = 0;
  uint64_t columns_ = 0, rows_ = 0;  // at which a Line may have samples
};

// Adds `count` samples, `step` apart, to `sums`.
void add_line(const Frame& frame, const Packed& packed, Fixed start, Fixed step, int count, Fields* sums) {
  const bool short_steps = std::max(std::abs(step.x), std::abs(step.y)) < Line::kMaxStep;
  const auto slowly = [&](int index) {
    const Fixed at = start.moved(step, index);
    if (short_steps && packed.holds(at)) return false;
    sums[index] += sample(frame, at);
    return true;
  };
  // What lies between two samples in the packed part is in it too.
  int first = 0, end = count;
  while (first < end && slowly(first)) ++first;
  while (first < end && slowly(end - 1)) --end;
  for (; (end - first) % Line::kGroup != 0; --end) sums[end - 1] += sample(frame, start.moved(step, end - 1));
  for (; first < end; first += Line::kMaxCount) {
    const Line line = packed.line(start.moved(step, first), step, std::min(end - first, Line::kMaxCount));
    pixel_loops().add_line(line, sums + first);
  }
}

YuvToRgb yuv_to_rgb(const Frame& frame) {
  // The shares of red and blue in luma. Video range has luma from 16 to 235, and chroma from 16 to 240.
  const double red = frame.bt709 ? 0.2126 : 0.299, blue = frame.bt709 ? 0.0722 : 0.114;
  const double gain = frame.video_range ? 255.0 / 224 : 1, green = 1 - red - blue;
  const double red_v = 2 * (1 - red) * gain, blue_u = 2 * (1 - blue) * gain;
  return {frame.video_range ? 16.0f : 0.0f,
          frame.video_range ? 255.0f / 219 : 1.0f,
          float(red_v),
          float(blue_u * blue / green),
          float(red_v * red / green),
          float(blue_u)};
}

}  // namespace

void resample(const Frame& frame, const Placement& placement, int samples, int width, int height,
              uint8_t* rgb) {
  check_frame_size(frame.width, frame.height);
  samples = std::clamp(samples, 1, kMaxSamples);
  const auto corner = [&](int x, int y) { return placement.at({x - 0.5, y - 0.5}); };
  const Packed packed(frame, {corner(0, 0), corner(width, 0), corner(0, height), corner(width, height)},
                      double(width) * height * samples * samples);
  const auto offset = [&](int index) { return (index + 0.5) / samples - 0.5; };
  const uint32_t unit = (1 << 16) / (samples * samples);
  const bool reversed = frame.format == PixelFormat::kBgr || frame.format == PixelFormat::kBgra;
  std::vector<Fields> sums(width);
  for (int row = 0; row < height; ++row, rgb += 3 * width) {
    std::fill(sums.begin(), sums.end(), 0);
    for (int down = 0; down < samples; ++down) {
      for (int across = 0; across < samples; ++across) {
        const Fixed start = Fixed::of(placement.at({offset(across), row + offset(down)})).moved(kRounding, 1);
        add_line(frame, packed, start, Fixed::of(placement.step), width, sums.data());
      }
    }
    if (is_yuv(frame.format)) {
      pixel_loops().store_yuv(sums.data(), width, unit, yuv_to_rgb(frame), rgb);
    } else {
      pixel_loops().store_rgb(sums.data(), width, unit, reversed, rgb);
    }
  }
}

}  // namespace privface
