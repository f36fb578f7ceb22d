#include "capture/align.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "maths/dct.h"

namespace privface {

Point centroid(const Landmarks& landmarks) {
  return std::accumulate(landmarks.begin(), landmarks.end(), Point()) / double(landmarks.size());
}

// Least squares with the residuals measured in the crop, as recognisers are trained; then inverted.
Placement fit_template(const Landmarks& landmarks) {
  const Point from = centroid(landmarks), to = centroid(kTemplate);
  Point agreement;
  double spread = 0;
  for (size_t i = 0; i < landmarks.size(); ++i) {
    agreement += std::conj(landmarks[i] - from) * (kTemplate[i] - to);
    spread += std::norm(landmarks[i] - from);
  }
  return Placement::pinning(to, from, spread / agreement);
}

Placement snapped(const Placement& crop) {
  constexpr Point kMiddle(kSide / 2, kSide / 2);
  int exponent = 0;  // of the least power of two above the step, so that the grid follows the face's size
  std::frexp(std::abs(crop.step), &exponent);
  const auto to_bits = [&](Point point, int bits) {
    const double unit = std::ldexp(1.0, exponent - bits);
    return Point(std::round(point.real() / unit), std::round(point.imag() / unit)) * unit;
  };
  return Placement::pinning(kMiddle, to_bits(crop.at(kMiddle), 4), to_bits(crop.step, 10));
}

void cut_crop(const Frame& frame, const Placement& placement, uint8_t* crop) {
  resample(frame, placement, int(std::abs(placement.step) + 0.5), kSide, kSide, crop);
}

bool align(const Frame& frame, const float landmarks[10], uint8_t* crop) {
  check_frame_size(frame.width, frame.height);
  Landmarks points;
  for (size_t i = 0; i < points.size(); ++i) points[i] = {landmarks[2 * i], landmarks[2 * i + 1]};
  const Placement placement = fit_template(points);
  const Point centre = placement.at({kSide / 2, kSide / 2});
  const double scale = std::abs(placement.step), margin = 24 * scale;
  const auto within = [&](double position, int size) {
    return position > -margin && position < size + margin;
  };
  // Each comparison is false for NaN.
  if (!(scale < kMaxFrameSide && within(centre.real(), frame.width) && within(centre.imag(), frame.height))) {
    throw Error(Error::kInput,
                "The landmarks do not mark a face in the frame. Pass five (x, y) points in pixels.");
  }
  if (scale < kMinFaceScale) return false;
  cut_crop(frame, placement, crop);
  return true;
}

}  // namespace privface
