// A release's folder, read and checked. See docs/formats.md.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "capi/profile.h"
#include "core/signature_rules.h"

namespace privface {

// It holds the bytes that it checked, so a later change to the folder does not reach it.
struct Folder {
  // With a `digest`, no other release opens.
  Folder(const std::string& path, const char* digest);

  std::unique_ptr<privface_profile> profile;
  std::string detector;
  // Not in a client-only release.
  std::string encoder, encoder_fingerprint;
  std::optional<SignatureRules> rules;
};

}  // namespace privface
