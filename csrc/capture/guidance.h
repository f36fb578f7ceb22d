// From the faces that were found to the one that is captured, or to what the person should change.
#pragma once

#include <optional>
#include <vector>

#include "capture/quality.h"

namespace privface {

// A speck in the background can be matched to nobody, and so is no second face. Of specks alone, one stays.
std::vector<Detection> without_specks(const std::vector<Detection>& faces);

struct Sighting {
  Detection detection;
  Box box;  // within the photo
  Assessment assessment;
  std::vector<uint8_t> crop;  // aligned and levelled
};

// `frame` is the photo, of `width` by `height`, made smaller by `reduction`.
Sighting sight(const Frame& frame, int reduction, const Detection& face, int width, int height);

struct Guidance {
  Problem problem = Problem::kNoFace;  // with kNone, the face's crop may be protected
  size_t faces = 0;
  std::optional<Sighting> face;  // the widest, if there are several
  uint32_t track = 0;            // in video: see Follower
};

// For the `faces()` of a search of this frame.
Guidance guide(const Frame& frame, const std::vector<Detection>& faces);

}  // namespace privface
