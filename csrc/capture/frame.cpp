#include "capture/frame.h"

#include <algorithm>

#include "core/error.h"

namespace privface {
namespace {

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(Error::kInput, otherwise);
}

// The last row needs no padding, and Android's cameras give it none.
void check_plane(const Plane& plane, int64_t row_bytes, int64_t rows) {
  require(plane.bytes,
          "A plane of the frame is missing. NV21 and NV12 have one or two, and I420 one or three.");
  require(plane.stride >= row_bytes, "The stride is shorter than a row. Give it in bytes.");
  require(plane.stride <= INT32_MAX && uint64_t((rows - 1) * plane.stride + row_bytes) <= plane.size,
          "The frame's size is too small for its height, stride and format.");
}

// What is left of a plane after so many rows, with another stride.
Plane after(const Plane& plane, int64_t rows, ptrdiff_t stride) {
  const auto used = size_t(std::min<uint64_t>(rows * plane.stride, plane.size));
  return {plane.bytes + used, plane.size - used, stride};
}

}  // namespace

void check_frame_size(int width, int height) {
  require(width >= 1 && height >= 1 && width <= kMaxFrameSide && height <= kMaxFrameSide,
          "A frame's width and height must be from 1 to 1,048,576 pixels.");
}

Frame checked_frame(int number, int width, int height, std::array<Plane, 3> planes, bool video_range,
                    bool bt709) {
  require(number >= 0 && number <= int(PixelFormat::kI420), "The pixel format is unknown.");
  const auto format = PixelFormat(number);
  auto& [first, second, third] = planes;
  require(first.bytes && width > 0 && height > 0, "The frame is empty.");
  check_frame_size(width, height);
  check_plane(first, int64_t(width) * pixel_bytes(format), height);
  const size_t most_planes = format == PixelFormat::kI420 ? 3 : is_yuv(format) ? 2 : 1;
  require(std::none_of(planes.begin() + most_planes, planes.end(), [](auto& plane) { return plane.bytes; }),
          "The frame has more planes than its format. Give separate U and V planes as I420.");
  Frame frame{first.bytes, width, height, first.stride, format, {}, {}, video_range, bt709};
  if (!is_yuv(format)) return frame;

  const int columns = (width + 1) / 2, rows = (height + 1) / 2;
  const bool together = !second.bytes && !third.bytes;
  if (format == PixelFormat::kI420) {
    frame.u = together ? after(first, height, (first.stride + 1) / 2) : second;
    frame.v = together ? after(frame.u, rows, frame.u.stride) : third;
    for (Plane* plane : {&frame.u, &frame.v}) {
      if (plane->step == 0) plane->step = 1;
      require((plane->step == 1 || plane->step == 2) && plane->step == frame.u.step,
              "The samples of U and V must both be 1 byte apart, or both 2.");
      check_plane(*plane, (columns - 1) * plane->step + 1, rows);
    }
    return frame;
  }
  const Plane pairs = together ? after(first, height, first.stride) : second;
  check_plane(pairs, 2 * columns, rows);
  frame.u = {pairs.bytes, pairs.size, pairs.stride, 2};
  frame.v = {pairs.bytes + 1, pairs.size - 1, pairs.stride, 2};
  if (format == PixelFormat::kNv21) std::swap(frame.u, frame.v);
  return frame;
}

}  // namespace privface
