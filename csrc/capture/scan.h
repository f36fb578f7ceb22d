// Covering a photo with views at one scale and turn.
#pragma once

#include <vector>

#include "capture/yunet.h"

namespace privface {

struct Scan {
  double step;  // photo pixels for each pixel of a view
  int turn;     // degrees clockwise, of the faces that it shows upright
  View::Light light = View::kStretched;
  int margin = 0;  // of a view's pixels, around the area

  // Overlapping views of bounded size.
  std::vector<View> views(const Box& area) const;
};

// The part of the photo outside which this upright view of all of it, with the `input` rendered for it, shows
// nothing but a plain background.
Box busy_area(const View& view, const float* input, const Box& photo);

}  // namespace privface
