#include "core/envelope.h"

#include "core/bytes.h"
#include "maths/dct.h"

namespace privface {
namespace {

constexpr std::string_view kMagic = "PFENV";
constexpr std::string_view kSigningContext = "pyprivface locked signature";
constexpr uint8_t kNewestVersion = 2;

// The oldest that has the kind: a library that lacks the kind then asks to be upgraded, and no sooner.
uint8_t version_of(Envelope::Kind kind) { return kind <= Envelope::kSignature ? 1 : 2; }

bool vector_fits(size_t payload_size, size_t other_bytes) {
  const size_t size = payload_size - other_bytes;
  return payload_size > other_bytes && size % sizeof(float) == 0 && size <= sizeof(float) * kMaxDimension;
}

bool in_range(Pooled pooled) {
  static_assert(sizeof pooled == 8);
  if (pooled.frames == 1) return pooled.coherence == 1;
  return pooled.frames > 1 && pooled.frames <= kMaxPooled && pooled.coherence > 0 && pooled.coherence <= 1;
}

bool payload_fits(Envelope::Kind kind, size_t size) {
  switch (kind) {
    case Envelope::kCompactPacket:
      return size > 0 && size <= coefficient_count(Layout::kCompact);
    case Envelope::kDctdpPacket:
      return size == coefficient_count(Layout::kDctdp);
    case Envelope::kSignature:
      return vector_fits(size, 0);
    case Envelope::kPooledSignature:
      return vector_fits(size, sizeof(Pooled));
    case Envelope::kLockedSignature:
      return vector_fits(size, sizeof(Pooled) + kKeyIdBytes + kProofBytes);
  }
  return false;
}

}  // namespace

std::string Envelope::pack() const {
  if (challenge.size() > kMaxChallengeBytes) {
    throw Error(Error::kInput, "A challenge holds at most 255 bytes. Pass a hash of it instead.");
  }
  if (fingerprint.size() != kFingerprintBytes || !payload_fits(kind, payload.size())) {
    throw Error(
        Error::kInput,
        "These values or their fingerprint have the wrong size. Seal what Capture or Encoder returns.");
  }
  const auto size = uint32_t(payload.size());
  std::string data(kMagic);
  data += {char(version_of(kind)), char(kind), char(challenge.size())};
  data.append(reinterpret_cast<const char*>(&size), sizeof size);
  data.append(fingerprint).append(challenge).append(payload);
  return data;
}

Envelope Envelope::unpack(std::string_view data) {
  Reader in(data, "packet or signature");
  in.require(in.take(kMagic.size()) == kMagic, "it does not start like one");
  const auto version = in.read<uint8_t>();
  in.require(version <= kNewestVersion, "its format is newer than this library; upgrade pyprivface");
  const auto kind = Kind(in.read<uint8_t>());
  in.require(version == version_of(kind), "its version does not fit its kind");
  const auto challenge_size = in.read<uint8_t>();
  const auto size = in.read<uint32_t>();
  in.require(payload_fits(kind, size), "its size does not fit its kind");
  const Envelope envelope{kind, in.take(kFingerprintBytes), in.take(challenge_size), in.take(size)};
  in.require(in.left() == 0, "it has bytes to spare");
  return envelope;
}

std::string SignatureEnvelope::pack() const {
  const bool locked = !key_id.empty();
  const bool key_fits = locked ? key_id.size() == kKeyIdBytes && proof.size() == kProofBytes : proof.empty();
  if (!key_fits || !in_range(pooled) || !vector_fits(vector.size(), 0)) {
    throw Error(Error::kInput,
                "A part of this signature has the wrong size. Seal what the encoder, pool or lock returns.");
  }
  if (!locked && pooled.frames == 1)
    return Envelope{Envelope::kSignature, fingerprint, challenge, vector}.pack();
  std::string payload(reinterpret_cast<const char*>(&pooled), sizeof pooled);
  payload.append(vector).append(key_id).append(proof);
  return Envelope{locked ? Envelope::kLockedSignature : Envelope::kPooledSignature, fingerprint, challenge,
                  payload}
      .pack();
}

SignatureEnvelope SignatureEnvelope::unpack(std::string_view data) {
  const Envelope outer = Envelope::unpack(data);
  Reader in(outer.payload, "signature");
  in.require(outer.kind >= Envelope::kSignature, "it is a packet");
  if (outer.kind == Envelope::kSignature) return {outer.fingerprint, outer.challenge, outer.payload};

  const bool locked = outer.kind == Envelope::kLockedSignature;
  const auto pooled = in.read<Pooled>();
  in.require(in_range(pooled) && (locked || pooled.frames > 1),
             "its count of frames or its coherence is out of range");
  const size_t key_id_size = locked ? kKeyIdBytes : 0, proof_size = locked ? kProofBytes : 0;
  const std::string_view vector = in.take(in.left() - key_id_size - proof_size);
  return {outer.fingerprint, outer.challenge, vector, pooled, in.take(key_id_size), in.take(proof_size)};
}

std::string SignatureEnvelope::bytes_to_sign(std::string_view matcher_key) const {
  if (matcher_key.size() != kMatcherKeyBytes) {
    throw Error(Error::kInput, "A matcher's public key has 32 bytes. Copy it again from the matcher.");
  }
  const std::string blank(kProofBytes, 0);
  const std::string whole = SignatureEnvelope{fingerprint, challenge, vector, pooled, key_id, blank}.pack();
  return std::string(kSigningContext).append(matcher_key).append(whole, 0, whole.size() - kProofBytes);
}

}  // namespace privface
