#include "capture/guidance.h"

#include <algorithm>

#include "maths/dct.h"

namespace privface {

std::vector<Detection> without_specks(const std::vector<Detection>& faces) {
  std::vector<Detection> kept;
  for (const Detection& face : faces) {
    if (std::abs(fit_template(face.landmarks).step) >= kMinFaceScale) kept.push_back(face);
  }
  if (kept.empty() && !faces.empty()) kept.push_back(faces.front());
  return kept;
}

Sighting sight(const Frame& frame, int reduction, const Detection& face, int width, int height) {
  Sighting seen{face, face.box_within(width, height), {}, std::vector<uint8_t>(kCropBytes)};
  seen.assessment = capture_crop(frame, reduction, face, seen.crop.data());
  return seen;
}

Guidance guide(const Frame& frame, const std::vector<Detection>& found) {
  const std::vector<Detection> faces = without_specks(found);
  if (faces.empty()) return {};
  const Detection& widest =
      *std::max_element(faces.begin(), faces.end(), [](auto& a, auto& b) { return a.width < b.width; });
  Sighting seen = sight(frame, 1, widest, frame.width, frame.height);
  const Problem problem = faces.size() > 1 ? Problem::kSeveralFaces : seen.assessment.problem;
  return {problem, faces.size(), std::move(seen)};
}

}  // namespace privface
