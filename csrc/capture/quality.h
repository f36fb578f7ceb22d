// Whether a crop shows enough of a face to be matched, and what the person can do if not.
//
// Every measure but relief is a ratio, so that none depends on exposure or skin tone. The limits lie beyond
// nearly all of 4,789 ordinary photos (LFW's training people and CFP's frontal ones). Milder damage passes,
// and a gallery discounts it by the signature.
#pragma once

#include "capture/yunet.h"

namespace privface {

enum class Problem {
  kNone,
  kNoFace,
  kSmall,
  kDark,
  kBurntOut,
  kGrainy,
  kBlurred,
  kShaken,
  kCoarse,
  kCovered,
  kTurnedAway,
  kSeveralFaces,
};

const char* name_of(Problem problem);
const char* advice_for(Problem problem);  // the cause and the remedy

// In degrees, and rough: from five landmarks. Positive is towards the photo's right, upwards, and clockwise.
struct Pose {
  double yaw, pitch, roll;
};

struct Assessment {
  Pose pose;
  double quality;  // from 0, which is refused, to 1: the least of the measures' margins over their limits
  Problem problem;
};

// Cuts the face from `frame`, which is the photo made smaller by `reduction`, judges it, and levels it.
Assessment capture_crop(const Frame& frame, int reduction, const Detection& face, uint8_t* crop);

}  // namespace privface
