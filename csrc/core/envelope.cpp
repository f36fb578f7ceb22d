#include "core/envelope.h"

#include "core/bytes.h"
#include "maths/dct.h"

namespace privface {
namespace {

constexpr std::string_view kMagic = "PFENV";
constexpr uint8_t kVersion = 1;

bool payload_fits(Envelope::Kind kind, size_t size) {
  switch (kind) {
    case Envelope::kCompactPacket:
      return size > 0 && size <= coefficient_count(Layout::kCompact);
    case Envelope::kDctdpPacket:
      return size == coefficient_count(Layout::kDctdp);
    case Envelope::kSignature:
      return size > 0 && size % 4 == 0 && size <= 4 * 65536;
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
  data += {char(kVersion), char(kind), char(challenge.size())};
  data.append(reinterpret_cast<const char*>(&size), sizeof size);
  data.append(fingerprint).append(challenge).append(payload);
  return data;
}

Envelope Envelope::unpack(std::string_view data) {
  Reader in(data, "packet or signature");
  in.require(in.take(kMagic.size()) == kMagic, "it does not start like one");
  in.require(in.read<uint8_t>() == kVersion, "its format is newer than this library; upgrade pyprivface");
  const auto kind = Kind(in.read<uint8_t>());
  const auto challenge_size = in.read<uint8_t>();
  const auto size = in.read<uint32_t>();
  in.require(payload_fits(kind, size), "its size does not fit its kind");
  const Envelope envelope{kind, in.take(kFingerprintBytes), in.take(challenge_size), in.take(size)};
  in.require(in.left() == 0, "it has bytes to spare");
  return envelope;
}

}  // namespace privface
