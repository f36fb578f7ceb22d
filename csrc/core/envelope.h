// What a sealed box holds: a packet or a signature, with what made it. See docs/formats.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace privface {

constexpr size_t kFingerprintBytes = 16;
constexpr size_t kMaxChallengeBytes = 255;
constexpr size_t kEnvelopeHeaderBytes = 28;

struct Envelope {
  enum Kind : uint8_t { kCompactPacket = 0, kDctdpPacket = 1, kSignature = 2 };
  Kind kind;
  std::string_view fingerprint, challenge, payload;

  std::string pack() const;
  static Envelope unpack(std::string_view data);  // the views point into `data`
};

}  // namespace privface
