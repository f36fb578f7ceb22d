// The thin client: from a frame and its landmarks to a sealed packet.
#include "capi/privface.h"

#include "capi/boundary.h"
#include "capi/profile.h"
#include "capture/align.h"
#include "capture/level.h"
#include "core/bytes.h"
#include "core/entropy.h"
#include "core/envelope.h"
#include "cpu/protect.h"

using namespace privface;

privface_profile::privface_profile(std::string_view file) : mechanism(file) {
  start_sodium();
  const size_t body = file.size() - sizeof(Digest);  // a mechanism alone is longer than a digest
  const Digest checksum = sha256(file.substr(0, body));
  Reader(file, "profile")
      .require(file.substr(body) == text_of(checksum.data(), checksum.size()),
               "its checksum is wrong; copy it again");
  fingerprint = text_of(sha256(file.substr(0, mechanism.section_size())).data(), kFingerprintBytes);
}

privface_status privface_profile_load(const void* data, size_t size, privface_profile** profile) {
  return guarded([&] {
    require(data && profile, "The profile's bytes and a place for the result are both needed.");
    *profile = nullptr;
    *profile = new privface_profile(text_of(data, size));
    return PRIVFACE_OK;
  });
}

void privface_profile_free(privface_profile* profile) { delete profile; }

double privface_epsilon_total(const privface_profile* profile) {
  return profile ? profile->mechanism.epsilon_total() : 0;
}

privface_status privface_public_key_parse(const char* text, uint8_t* key) {
  return guarded([&] {
    require(text && key, "The key's text and a place for the result are both needed.");
    parse_key(text, "public", key);
    return PRIVFACE_OK;
  });
}

size_t privface_sealed_size(const privface_profile* profile, size_t challenge_size) {
  return profile
             ? crypto_box_SEALBYTES + kEnvelopeHeaderBytes + challenge_size + profile->mechanism.view().count
             : 0;
}

privface_status privface_protect_image(const privface_profile* profile, const privface_image* image,
                                       const float* landmarks, const uint8_t* public_key,
                                       const void* challenge, size_t challenge_size, uint8_t* sealed,
                                       size_t capacity) {
  return guarded([&] {
    require(profile && image && landmarks && public_key && sealed && (challenge || !challenge_size));
    require(capacity >= privface_sealed_size(profile, challenge_size),
            "The buffer is too small. Allocate privface_sealed_size() bytes.");
    Wiped<std::vector<uint8_t>> crop(kCropBytes);
    if (!align(frame_of(*image), landmarks, crop.data())) {
      return fail(PRIVFACE_FACE_TOO_SMALL,
                  "The face is too small to match. Move closer, and give landmarks in pixels.");
    }
    level(crop.data());
    const MechanismView& view = profile->mechanism.view();
    std::string values(view.count, 0);
    cpu::protect(view, FreshKey(), crop.data(), 1, 1, reinterpret_cast<int8_t*>(values.data()));
    const auto kind = view.layout == Layout::kCompact ? Envelope::kCompactPacket : Envelope::kDctdpPacket;
    seal(Envelope{kind, profile->fingerprint, text_of(challenge, challenge_size), values}.pack(), public_key,
         sealed);
    return PRIVFACE_OK;
  });
}

privface_status privface_protect(const privface_profile* profile, const privface_frame* frame,
                                 const float* landmarks, const uint8_t* public_key, const void* challenge,
                                 size_t challenge_size, uint8_t* sealed, size_t capacity) {
  if (!frame) return fail(PRIVFACE_BAD_ARGUMENT, "The frame is NULL.");
  const privface_image image = {
      frame->width, frame->height, frame->format, 0, {{frame->pixels, frame->size, frame->stride, 0}}};
  return privface_protect_image(profile, &image, landmarks, public_key, challenge, challenge_size, sealed,
                                capacity);
}
