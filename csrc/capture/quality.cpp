#include "capture/quality.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "capture/level.h"
#include "capture/pixels.h"
#include "maths/dct.h"

namespace privface {
namespace {

constexpr struct {
  const char *name, *advice;
} kProblems[] = {
    {"", ""},
    {"no_face", "No face was found. Look at the camera, in good light, with nothing in front of the face."},
    {"small", "The face is too small to match. Come closer, or use a larger photo."},
    {"dark", "The face is too dark. Add light, or turn towards it."},
    {"burnt_out", "The face is burnt out by light or haze. Step out of the glare, or lower the exposure."},
    {"grainy", "The face is lost in grain. Add light."},
    {"blurred", "The face is blurred. Check the focus and the lens, or use a sharper photo."},
    {"shaken", "The face is smeared by movement. Hold still."},
    {"coarse", "The face is made of coarse blocks. Use a larger or less compressed photo."},
    {"covered", "The face is covered. Take off any mask or dark glasses, and keep hands away."},
    {"turned_away", "The face is turned away. Look at the camera."},
    {"several_faces", "Several faces are in view. Come to the camera one at a time."},
};

// In a crop.
constexpr Region kMouth{42, 82, 28, 18}, kNoseAndMouth{44, 72, 24, 28},
    kEyes[] = {{32, 46, 14, 12}, {66, 46, 14, 12}};
constexpr Region kUpperFace{36, 30, 40, 32}, kLowerFace{40, 78, 32, 24};

// Luma, with each pixel the mean of Scale x Scale of a crop's.
template <int Scale>
struct Greys {
  static constexpr int kWidth = kSide / Scale;
  float values[kWidth * kWidth];

  explicit Greys(const uint8_t* lumas) {
    for (int y = 0; y < kWidth; ++y) {
      for (int x = 0; x < kWidth; ++x) {
        int sum = 0;
        for (int i = 0; i < Scale * Scale; ++i)
          sum += lumas[(y * Scale + i / Scale) * kSide + x * Scale + i % Scale];
        values[y * kWidth + x] = float(sum) / (Scale * Scale);
      }
    }
  }

  // The mean of measure(pixel) over a region of the crop.
  template <class Measure>
  double mean(const Region& region, const Measure& measure) const {
    const int left = region.x / Scale, top = region.y / Scale;
    const int width = region.width / Scale, height = region.height / Scale;
    double sum = 0;
    for (int y = top; y < top + height; ++y) {
      float row = 0;
      for (int x = left; x < left + width; ++x) row += float(measure(values + y * kWidth + x));
      sum += row;
    }
    return sum / (width * height);
  }

  // The root mean square of the second difference between pixels (dx, dy) apart.
  double bend(const Region& region, int dx, int dy) const {
    const int reach = dy * kWidth + dx;
    return std::sqrt(1e-6 + mean(region, [&](const float* at) {
                       const float difference = at[-reach] - 2 * at[0] + at[reach];
                       return difference * difference;
                     }));
  }
};

// Red less blue, as a share of all light.
double warmth(const uint8_t* crop, const Region& region) {
  int difference = 0, sum = 0;
  for (int y = region.y; y < region.y + region.height; ++y) {
    for (int x = region.x; x < region.x + region.width; ++x) {
      const uint8_t* rgb = crop + 3 * (y * kSide + x);
      difference += rgb[0] - rgb[2];
      sum += rgb[0] + rgb[1] + rgb[2] + 1;
    }
  }
  return double(difference) / sum;
}

struct Measures {
  double brightness, relief;               // grey levels: the mean, and the difference over three pixels
  double burnt;                            // the share of white pixels
  double grain;                            // pixel noise against relief
  double flat;                             // the share of pixels inside a block or on a straight edge of one
  double streaks;                          // how much more detail one direction has than the one across it
  double least_sharpness, most_sharpness;  // fine detail against coarse, over four directions; 1 is usual
  double mouth, nose_and_mouth, eyes;      // their detail against relief; 2 is usual
  double cooling;                          // how much less warm in colour the lower face is than the upper

  explicit Measures(const uint8_t* crop) {
    uint8_t lumas[kPixels];
    pixel_loops().greys(crop, kPixels, lumas);
    const Greys<1> fine(lumas);
    const Greys<2> half(lumas);
    const auto square = [](float value) { return value * value; };
    brightness = fine.mean(kInnerFace, [](const float* at) { return *at; });
    relief = std::sqrt(1e-6 + fine.mean(kInnerFace, [&](const float* at) {
      return square(at[3] - at[0]) + square(at[3 * kSide] - at[0]);
    }));
    burnt = fine.mean(kInnerFace, [](const float* at) { return *at >= 250; });
    const auto across = [](const float* at) { return at[-1] - 2 * at[0] + at[1]; };
    grain = fine.mean(kInnerFace, [&](const float* at) {
      return std::abs(across(at - kSide) - 2 * across(at) + across(at + kSide));
    }) / relief;
    flat = fine.mean(kInnerFace, [&](const float* at) {
      return std::abs(at[2 * kSide + 2] - at[2 * kSide] - at[2] + at[0]) < 0.08 * relief;
    });

    const auto unequal = [](double ratio) { return std::max(ratio, 1 / ratio); };
    constexpr double kLevelFeatures = 1.4;  // brows, eyes and mouth run across a face
    streaks = std::max(unequal(half.bend(kInnerFace, 0, 1) / half.bend(kInnerFace, 1, 0) / kLevelFeatures),
                       1.2 * unequal(half.bend(kInnerFace, 1, 1) / half.bend(kInnerFace, 1, -1)));
    const auto sharpness = [&](int dx, int dy, double usual) {
      return half.bend(kInnerFace, dx, dy) / half.bend(kInnerFace, 3 * dx, 3 * dy) / usual;
    };
    std::tie(least_sharpness, most_sharpness) = std::minmax(
        {sharpness(1, 0, 0.33), sharpness(0, 1, 0.33), sharpness(1, 1, 0.4), sharpness(1, -1, 0.4)});

    const auto detail = [&](const Region& region) {
      return std::hypot(half.bend(region, 2, 0), half.bend(region, 0, 2)) / relief;
    };
    mouth = detail(kMouth);
    nose_and_mouth = detail(kNoseAndMouth);
    eyes = std::max(detail(kEyes[0]), detail(kEyes[1]));
    cooling = warmth(crop, kUpperFace) - warmth(crop, kLowerFace);
  }
};

// The nose's tip stands out from the plane of eyes and mouth, and so moves against them as the head turns.
// Its place on the way from the eyes to the mouth: the real part is downwards, the imaginary to the left.
Point nose_of(const Landmarks& points) {
  const Point eyes = (points[0] + points[1]) / 2.0, mouth = (points[3] + points[4]) / 2.0;
  return (points[2] - eyes) / (mouth - eyes);
}

// YuNet takes part of a turn of the head for a tilt, and most heads are upright. Allowing for both halves the
// error of the tilt, against dlib's 68 landmarks on LFW's training photos.
Placement place_crop(const Landmarks& points) {
  constexpr double kTiltPerNose = 21 * kDegree, kUsualTilt = 8 * kDegree, kPullUpright = 0.5;
  const Placement fitted = fit_template(points);
  double correction = kTiltPerNose * std::clamp(nose_of(points).imag(), -0.5, 0.5);
  const double tilt = std::remainder(std::arg(fitted.step) + correction, 90 * kDegree);
  correction -= kPullUpright * tilt * std::exp(-std::pow(tilt / kUsualTilt, 2));
  return Placement::pinning(centroid(kTemplate), centroid(points), fitted.step * std::polar(1.0, correction));
}

Pose pose_of(const Landmarks& points, const Placement& crop) {
  constexpr double kNoseDepth = 0.35;  // of the distance between the eyes, and of that from them to the mouth
  constexpr double kLevelNose = 0.57;  // of the way from eyes to mouth, where YuNet puts it
  const Point nose = nose_of(points);
  const double sideways = -nose.imag() * std::abs(points[3] + points[4] - points[0] - points[1]) / 2;
  return {std::atan2(sideways, kNoseDepth * std::abs(points[1] - points[0])) / kDegree,
          std::atan2(kLevelNose - nose.real(), kNoseDepth) / kDegree, std::arg(crop.step) / kDegree};
}

// 0 at the limit, and 1 for a value that is good.
double margin(double value, double limit, double good) { return (value - limit) / (good - limit); }

}  // namespace

const char* name_of(Problem problem) { return kProblems[int(problem)].name; }
const char* advice_for(Problem problem) { return kProblems[int(problem)].advice; }

Assessment capture_crop(const Frame& frame, int reduction, const Detection& face, uint8_t* crop) {
  const Placement placement = place_crop(face.landmarks);
  cut_crop(frame, snapped(placement).reduced(reduction), crop);
  const Measures is(crop);
  level(crop);

  const Pose pose = pose_of(face.landmarks, placement);
  const Problem faint = is.brightness < 100 ? Problem::kDark : Problem::kBurntOut;
  const Problem noisy = is.brightness < 40 ? Problem::kDark : Problem::kGrainy;
  const Problem soft = is.most_sharpness > 1.45 * is.least_sharpness ? Problem::kShaken : Problem::kBlurred;
  // One fault trips several measures, so those that name a cause most surely come first.
  const std::pair<Problem, double> margins[] = {
      {Problem::kSmall, margin(std::abs(placement.step), kMinFaceScale, 1)},
      {faint, margin(is.relief, 1.6, 12)},
      {Problem::kBurntOut, margin(is.burnt, 0.45, 0)},
      {noisy, margin(is.grain, 1.25, 0.3)},
      {soft, margin(is.least_sharpness, 0.52, 1.1)},
      {Problem::kTurnedAway, margin(std::max(std::abs(pose.yaw), std::abs(pose.pitch)), 64, 5)},
      {Problem::kCovered, std::min(margin(is.nose_and_mouth, 0.65, 1.3), margin(is.mouth, 0.45, 1.2))},
      {Problem::kCovered, std::max(margin(is.mouth, 1, 1.4), margin(is.cooling, 0.16, 0.05))},
      {Problem::kCovered, margin(is.eyes, 0.3, 1.4)},
      {Problem::kShaken, margin(is.streaks, 2.5, 1.5)},
      {is.brightness < 40 ? Problem::kDark : Problem::kCoarse, margin(is.flat, 0.6, 0.35)},
      {Problem::kNoFace, margin(face.score, 0.8, 0.93)},
  };
  double quality = 1;
  for (const auto& [problem, room] : margins) {
    if (!(room >= 0)) return {pose, 0, problem};
    quality = std::min(quality, room);
  }
  return {pose, quality, Problem::kNone};
}

}  // namespace privface
