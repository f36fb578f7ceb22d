// A release with its networks loaded: what turns views into detections, and crops into a signature.
#pragma once

#include "capi/capture/folder.h"
#include "capi/capture/network.h"
#include "capture/yunet.h"

namespace privface {

class Release {
 public:
  Release(Folder folder, int threads);

  const privface_profile& profile() const { return *profile_; }

  // The detector's outputs for the `input` of a view, and what keeps them alive.
  std::pair<Outputs, std::vector<Tensor>> detect(const View& view, std::vector<float>& input) const;

  // Of one visit's crops, best first. Nothing, if all say too little.
  std::optional<Signature> encode(const std::vector<uint8_t>& crops) const;

 private:
  std::unique_ptr<privface_profile> profile_;
  Network small_detector_, large_detector_;  // with one thread, and with several
  std::optional<Network> encoder_;
  std::string fingerprint_;
  std::optional<SignatureRules> rules_;
};

}  // namespace privface

struct privface_release {
  std::shared_ptr<const privface::Release> shared;
};
