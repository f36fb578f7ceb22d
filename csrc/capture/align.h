// From a camera frame and five landmarks to the 112x112 RGB crop.
#pragma once

#include <array>

#include "capture/resample.h"

namespace privface {

// The eyes, the nose tip and the mouth's corners, each pair from the left of the upright face as seen.
using Landmarks = std::array<Point, 5>;

// Where they lie in a crop: the ArcFace template.
constexpr Landmarks kTemplate = {
    {{38.2946, 51.6963}, {73.5318, 51.5014}, {56.0252, 71.7366}, {41.5493, 92.3655}, {70.7299, 92.2041}}};

// Source pixels for each crop pixel, below which a face has too little detail to match: about 12 pixels
// between the eyes.
constexpr double kMinFaceScale = 1.0 / 3;

Point centroid(const Landmarks& landmarks);

// Where the crop of these landmarks lies.
Placement fit_template(const Landmarks& landmarks);

// The nearest placement of a crop on a grid, which moves no point of the face by more than a fifth of a
// pixel. Runtimes differ in the last bits of the detector's outputs, and one pixel that rounds the other way
// in a view moves the next look. On the grid, all platforms cut the same pictures, unless a value lies on a
// tie.
Placement snapped(const Placement& crop);

void cut_crop(const Frame& frame, const Placement& placement, uint8_t* crop);

// Both steps, for landmarks from outside: x and y of each, checked. Returns false, and writes nothing, for a
// face that is too small.
[[nodiscard]] bool align(const Frame& frame, const float landmarks[10], uint8_t* crop);

}  // namespace privface
