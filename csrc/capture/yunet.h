// The detector's input and output. Running the network is left to the caller.
#pragma once

#include <vector>

#include "capture/align.h"

namespace privface {

// A picture of part of the photo, for the detector to look at.
struct View {
  enum Light {
    kStretched,  // to the full range of greys
    kLifted,     // and with its shadows raised, for a face against the light
    kOnFace,     // so that the face in its middle has a standard brightness and contrast
  };
  Placement placement;  // in the photo
  int width, height;    // from `view_side`
  Light light;
  bool mirrored = false;

  Point middle() const { return {(width - 1) / 2.0, (height - 1) / 2.0}; }
};

// The smallest side of a view that holds so many pixels.
int view_side(double pixels);

// Writes the network's input, (1, 3, height, width) BGR from 0 to 255. `frame` is the photo, made smaller by
// `reduction`.
void render(const View& view, const Frame& frame, int reduction, float* input);

struct Box {
  double x, y, width, height;
};

// In the photo's pixels.
struct Detection {
  double score;
  Point centre;
  double width, height;  // along the view's axes
  Landmarks landmarks;

  // Along the axes of a photo of this size, and cut to it.
  Box box_within(int photo_width, int photo_height) const;
};

// The network's outputs, in this order.
constexpr std::array<const char*, 12> kOutputNames = {"cls_8",   "cls_16", "cls_32", "obj_8",
                                                      "obj_16",  "obj_32", "bbox_8", "bbox_16",
                                                      "bbox_32", "kps_8",  "kps_16", "kps_32"};
using Outputs = std::array<const float*, kOutputNames.size()>;

// For whoever runs the network: up to so many values of input, a second thread gains nothing.
constexpr size_t kSmallDetectorInput = 3 * 192 * 192;
constexpr int kMaxDetectorThreads = 4;

// How many values an output must have.
size_t output_size(const View& view, size_t output);
void check_output_size(const View& view, size_t output, size_t size);

// One detection for each face that scores `min_score` or more, best first.
std::vector<Detection> decode(const View& view, const Outputs& outputs, double min_score);

}  // namespace privface
