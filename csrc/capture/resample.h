// Turned or scaled pictures, cut from a frame.
#pragma once

#include <complex>

#include "capture/frame.h"

namespace privface {

// x + iy in pixels, with y downwards and pixel centres at integers. A product turns and scales.
using Point = std::complex<double>;

constexpr double kDegree = 3.14159265358979323846 / 180;

// Where a picture lies in a larger one.
struct Placement {
  Point origin;  // of its first pixel
  Point step;    // from one of its pixels to the next on the right

  Point at(Point pixel) const { return origin + step * pixel; }
  Point pixel_of(Point point) const { return (point - origin) / step; }

  // The placement that puts `pixel` on `point`.
  static Placement pinning(Point pixel, Point point, Point step) { return {point - step * pixel, step}; }

  // The same picture in a copy of the larger one that is `reduction` times smaller.
  Placement reduced(double reduction) const {
    const Point half(0.5, 0.5);
    return {(origin + half) / reduction - half, step / reduction};
  }
};

constexpr int kMaxSamples = 4;

// Writes width x height RGB pixels, each the mean of samples x samples bilinear ones, so that a reduction
// does not alias. Pixels outside the frame repeat its edge.
void resample(const Frame& frame, const Placement& placement, int samples, int width, int height,
              uint8_t* rgb);

}  // namespace privface
