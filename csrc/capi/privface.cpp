#include "capi/privface.h"

#include <sodium.h>

#include <cstdio>
#include <memory>

#include "capture/align.h"
#include "capture/level.h"
#include "core/bytes.h"
#include "core/entropy.h"
#include "core/envelope.h"
#include "cpu/protect.h"

using namespace privface;

struct privface_profile {
  explicit privface_profile(std::string_view data) : mechanism(data) {}
  Mechanism mechanism;
  unsigned char digest[crypto_hash_sha256_BYTES];  // starts with the fingerprint
};

namespace {

thread_local char last_error[256];

privface_status fail(privface_status status, const char* message) {
  snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

// No exception crosses the boundary.
template <class Body>
privface_status guarded(const Body& body) noexcept {
  try {
    return body();
  } catch (const Error& error) {
    constexpr privface_status statuses[] = {PRIVFACE_BAD_ARGUMENT, PRIVFACE_BAD_FORMAT, PRIVFACE_NO_ENTROPY,
                                            PRIVFACE_BAD_ARGUMENT, PRIVFACE_BAD_FORMAT};
    return fail(statuses[error.kind], error.what());
  } catch (...) {
    return fail(PRIVFACE_NO_MEMORY, "There is not enough memory.");
  }
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(Error::kInput, otherwise);
}

Frame checked(const privface_frame& frame) {
  require(frame.format >= PRIVFACE_RGB && frame.format <= PRIVFACE_NV21, "The pixel format is unknown.");
  require(frame.pixels && frame.width > 0 && frame.height > 0, "The frame is empty.");
  const int64_t width = frame.width, height = frame.height;
  const bool nv21 = frame.format == PRIVFACE_NV21;
  const int64_t row = nv21 ? width + width % 2 : width * (frame.format == PRIVFACE_RGBA ? 4 : 3);
  const int64_t rows = nv21 ? height + (height + 1) / 2 : height;
  require(frame.stride >= row, "The stride is shorter than a row. Give it in bytes.");
  require(uint64_t((rows - 1) * frame.stride + row) <= frame.size,
          "The frame's size is too small for its height, stride and format.");
  return {frame.pixels, frame.width, frame.height, frame.stride, PixelFormat(frame.format)};
}

uint32_t crc32(const uint8_t* bytes, size_t size) {
  uint32_t crc = ~0u;
  for (size_t bit = 0; bit < 8 * size; ++bit)
    crc = crc >> 1 ^ ((crc ^ bytes[bit / 8] >> bit % 8) & 1) * 0xedb88320;
  return ~crc;
}

}  // namespace

const char* privface_error() { return last_error; }

privface_status privface_profile_load(const void* data, size_t size, privface_profile** profile) {
  return guarded([&] {
    require(data && profile, "The profile's bytes and a place for the result are both needed.");
    *profile = nullptr;
    const FreshKey probe;  // libsodium aborts without entropy; this returns an error first
    if (sodium_init() < 0) return fail(PRIVFACE_NO_ENTROPY, "libsodium could not start.");
    const std::string_view text(static_cast<const char*>(data), size);
    const auto* bytes = static_cast<const unsigned char*>(data);
    auto loaded = std::make_unique<privface_profile>(text);
    const size_t body = size - sizeof loaded->digest;  // a mechanism alone is longer than a digest
    crypto_hash_sha256(loaded->digest, bytes, body);
    Reader(text, "profile")
        .require(memcmp(loaded->digest, bytes + body, sizeof loaded->digest) == 0,
                 "its checksum is wrong; copy it again");
    crypto_hash_sha256(loaded->digest, bytes, loaded->mechanism.section_size());
    *profile = loaded.release();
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
    constexpr char kPrefix[] = "pyprivface-public-key-v1:";
    const char* hex = strstr(text, kPrefix);
    if (!hex)
      return fail(PRIVFACE_BAD_FORMAT,
                  "This is not a public key. Give clients the public file, never the secret one.");
    hex += strlen(kPrefix);
    uint8_t raw[PRIVFACE_PUBLIC_KEY_BYTES + 4];
    size_t size = 0;
    const bool read = sodium_hex2bin(raw, sizeof raw, hex, strlen(hex), " \t\r\n", &size, nullptr) == 0 &&
                      size == sizeof raw;
    uint32_t sum;
    memcpy(&sum, raw + PRIVFACE_PUBLIC_KEY_BYTES, sizeof sum);
    if (!read || __builtin_bswap32(sum) != crc32(raw, PRIVFACE_PUBLIC_KEY_BYTES)) {
      return fail(PRIVFACE_BAD_FORMAT, "The public key is damaged or incomplete. Copy it again.");
    }
    memcpy(key, raw, PRIVFACE_PUBLIC_KEY_BYTES);
    return PRIVFACE_OK;
  });
}

size_t privface_sealed_size(const privface_profile* profile, size_t challenge_size) {
  return profile
             ? crypto_box_SEALBYTES + kEnvelopeHeaderBytes + challenge_size + profile->mechanism.view().count
             : 0;
}

privface_status privface_protect(const privface_profile* profile, const privface_frame* frame,
                                 const float* landmarks, const uint8_t* public_key, const void* challenge,
                                 size_t challenge_size, uint8_t* sealed, size_t capacity) {
  return guarded([&] {
    require(profile && frame && landmarks && public_key && sealed && (challenge || !challenge_size),
            "An argument is NULL.");
    require(capacity >= privface_sealed_size(profile, challenge_size),
            "The buffer is too small. Allocate privface_sealed_size() bytes.");
    std::vector<uint8_t> crop(kCropBytes);
    if (!align(checked(*frame), landmarks, crop.data())) {
      return fail(PRIVFACE_FACE_TOO_SMALL,
                  "The face is too small to match. Move closer, and give landmarks in pixels.");
    }
    level(crop.data());
    const MechanismView& view = profile->mechanism.view();
    std::string values(view.count, 0);
    cpu::protect(view, FreshKey(), crop.data(), 1, 1, reinterpret_cast<int8_t*>(values.data()));
    const std::string packet =
        Envelope{view.layout == Layout::kCompact ? Envelope::kCompactPacket : Envelope::kDctdpPacket,
                 {reinterpret_cast<const char*>(profile->digest), kFingerprintBytes},
                 {static_cast<const char*>(challenge), challenge_size},
                 values}
            .pack();
    if (crypto_box_seal(sealed, reinterpret_cast<const uint8_t*>(packet.data()), packet.size(), public_key) !=
        0) {
      return fail(PRIVFACE_BAD_FORMAT,
                  "This public key is not a usable one. Copy it again from the matcher.");
    }
    return PRIVFACE_OK;
  });
}
