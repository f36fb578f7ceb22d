// Camera frames, read where they lie.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace privface {

// The numbers are those of the C library.
enum class PixelFormat { kRgb, kBgr, kRgba, kNv21, kBgra, kNv12, kI420 };

constexpr bool is_yuv(PixelFormat format) {
  return format == PixelFormat::kNv21 || format == PixelFormat::kNv12 || format == PixelFormat::kI420;
}

// In the first plane.
constexpr int pixel_bytes(PixelFormat format) {
  return is_yuv(format) ? 1 : format == PixelFormat::kRgb || format == PixelFormat::kBgr ? 3 : 4;
}

struct Plane {
  const uint8_t* bytes = nullptr;
  size_t size = 0;
  ptrdiff_t stride = 0;  // bytes from one row to the next
  int step = 0;          // of I420's U and V: bytes from one sample to the next, 1 or 2; 0 means 1

  const uint8_t* row(int y) const { return bytes + y * stride; }
};

struct Frame {
  const uint8_t* pixels;  // of YUV, the luma
  int width, height;
  ptrdiff_t stride;  // bytes from one row to the next
  PixelFormat format;
  // For YUV alone.
  Plane u = {}, v = {};  // with a sample for each two by two pixels
  bool video_range = false, bt709 = false;
};

constexpr int kMaxFrameSide = 1 << 20;
void check_frame_size(int width, int height);

// The frame in these planes, which are checked against their sizes. NV21 and NV12 have two, and I420 three.
// If only the first is given, the chroma follows the luma in it: at the same stride, or for I420 at half.
Frame checked_frame(int format, int width, int height, std::array<Plane, 3> planes, bool video_range,
                    bool bt709);

}  // namespace privface
