// A libFuzzer target for all that the native code parses. The first byte says what the rest is.
#include <sodium.h>

#include <cstdlib>
#include <vector>

#include "capi/privface.h"
#include "core/bytes.h"
#include "core/envelope.h"
#include "core/onnx.h"

using namespace privface;

namespace {

constexpr uint8_t kKey[32] = {9};
constexpr float kLandmarks[10] = {38, 52, 74, 52, 56, 72, 42, 92, 71, 92};

void protect(const privface_profile* profile, const privface_image& image, const float* landmarks) {
  std::string sealed(privface_sealed_size(profile, 0), 0);
  privface_protect_image(profile, &image, landmarks, kKey, nullptr, 0,
                         reinterpret_cast<uint8_t*>(sealed.data()), sealed.size());
}

// With its checksum put right, so that mutations reach the kernel.
privface_profile* load(std::string bytes) {
  uint8_t digest[crypto_hash_sha256_BYTES];
  crypto_hash_sha256(digest, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  bytes.append(digest, digest + sizeof digest);
  privface_profile* profile = nullptr;
  privface_profile_load(bytes.data(), bytes.size(), &profile);
  return profile;
}

void fuzz_profile(std::string_view bytes) {
  static const uint8_t pixels[12] = {0, 255, 9, 200, 3, 77, 255, 0, 0, 1, 2, 3};
  static const std::string image = [] {
    std::string all;
    while (all.size() < 112 * 336) all.append(pixels, pixels + 11);
    return all;
  }();
  privface_profile* profile = load(std::string(bytes));
  protect(
      profile,
      {112, 112, PRIVFACE_RGB, 0, {{reinterpret_cast<const uint8_t*>(image.data()), image.size(), 336, 0}}},
      kLandmarks);
  privface_profile_free(profile);
}

void fuzz_frame(std::string_view bytes) {
  // One coefficient, with the range 0 to 2, one step and epsilon 2.
  static const privface_profile* profile =
      load({"PFPROFIL\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x40\0\0\0\0\0\0\0\0\0\0\0\x40\1", 45});
  if (!profile) abort();
  Reader in(bytes, "frame");
  privface_image image{};
  for (int32_t* field : {&image.width, &image.height, &image.format, &image.flags})
    *field = in.read<int32_t>();
  float landmarks[10];
  for (float& value : landmarks) value = in.read<float>();
  std::vector<uint8_t> buffers[3];  // apart, so that the sanitizer guards the end of each
  for (int i = 0; i < 3; ++i) {
    buffers[i].resize(in.read<uint16_t>());
    image.planes[i] = {buffers[i].data(), buffers[i].size(), in.read<int16_t>(), in.read<int16_t>()};
  }
  protect(profile, image, landmarks);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string_view bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  uint8_t key[PRIVFACE_PUBLIC_KEY_BYTES];
  try {
    if (data[0] % 5 == 0) fuzz_profile(bytes);
    if (data[0] % 5 == 1 && Envelope::unpack(bytes).pack() != bytes) abort();
    if (data[0] % 5 == 1 && SignatureEnvelope::unpack(bytes).pack() != bytes) abort();
    if (data[0] % 5 == 2) fuzz_frame(bytes);
    if (data[0] % 5 == 3) privface_public_key_parse(std::string(bytes).c_str(), key);
    if (data[0] % 5 == 4) require_self_contained(bytes, "model");
    if (data[0] % 5 == 4) without_shapes(bytes);
  } catch (const Error&) {
    // Refusing is right.
  }
  return 0;
}
