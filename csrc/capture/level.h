// Giving every face the same brightness and contrast, so that a dim or hazy one fills the profile's ranges
// as a well-lit one does. The guarantee holds between any two crops, so this step cannot weaken it.
#pragma once

#include <array>
#include <cstdint>

namespace privface {

struct Region {
  int x, y, width, height;
};

// Of a crop: from the brows to the mouth, without hair or background.
constexpr Region kInnerFace{28, 36, 56, 66};

// The new value for each old one, alike in all channels.
using Tones = std::array<uint8_t, 256>;

constexpr float kMaxGain = 24;

// For an RGB picture with a face at about a crop's scale in `face`.
Tones levelled_tones(const uint8_t* rgb, int width, int height, const Region& face);

void level(uint8_t* crop);

}  // namespace privface
