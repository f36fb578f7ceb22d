// What a sealed box holds: a packet or a signature, with what made it. See docs/formats.md.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/pool.h"

namespace privface {

constexpr size_t kFingerprintBytes = 16;
constexpr size_t kMaxChallengeBytes = 255;
constexpr size_t kEnvelopeHeaderBytes = 28;
constexpr size_t kMaxDimension = 65536;
constexpr uint32_t kMaxPooled = 65535;
constexpr size_t kKeyIdBytes = 32;       // an Ed25519 public key
constexpr size_t kProofBytes = 64;       // an Ed25519 signature
constexpr size_t kMatcherKeyBytes = 32;  // an X25519 public key

struct Envelope {
  enum Kind : uint8_t {
    kCompactPacket = 0,
    kDctdpPacket = 1,
    kSignature = 2,
    kPooledSignature = 3,
    kLockedSignature = 4,
  };
  Kind kind;
  std::string_view fingerprint, challenge, payload;

  std::string pack() const;
  static Envelope unpack(std::string_view data);  // the views point into `data`
};

// An envelope of any of the three kinds of signature. `pooled` and `key_id` decide which.
//
// To seal a locked signature: fill in all but the proof, sign `bytes_to_sign` with crypto_sign_detached, set
// the proof, and seal `pack()`. To open one: unpack, and verify the proof of `bytes_to_sign` under `key_id`.
struct SignatureEnvelope {
  std::string_view fingerprint, challenge;
  std::string_view vector;  // of float32
  Pooled pooled = {};
  std::string_view key_id = {}, proof = {};  // empty unless it is locked

  std::string pack() const;
  static SignatureEnvelope unpack(std::string_view data);  // the views point into `data`

  // They name the matcher, so that it cannot pass on what it opened to another that gave the same challenge.
  std::string bytes_to_sign(std::string_view matcher_key) const;
};

}  // namespace privface
