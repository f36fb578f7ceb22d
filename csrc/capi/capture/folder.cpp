#include "capi/capture/folder.h"

#include <cstdio>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "capi/boundary.h"
#include "core/envelope.h"
#include "core/onnx.h"

namespace privface {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int kFormat = 1, kNewestThresholds = 2;
constexpr uint64_t kMaxBytes = uint64_t(1) << 31, kMaxManifestBytes = 1 << 24;
constexpr char kManifest[] = "manifest.json", kProfile[] = "capture.profile", kDetector[] = "detector.onnx",
               kEncoder[] = "encoder.onnx", kThresholds[] = "thresholds.json";

[[noreturn]] void refuse(const std::string& message) { throw Error(Error::kFormat, message); }

std::string hex_of(const Digest& digest) { return privface::hex_of(digest.data(), digest.size()); }

std::string read_inside(const std::string& folder, const std::string& name, uint64_t limit) {
  std::error_code failed;
  const fs::path root = fs::canonical(folder, failed), path = fs::canonical(root / name, failed);
  const uintmax_t size = fs::file_size(path, failed);  // which only a regular file has
  if (root.empty() || failed) {
    refuse(folder + " has no " + name + ". Pass a whole folder as `pyprivface export` wrote it.");
  }
  if (fs::path(name).filename() != name || *path.lexically_relative(root).begin() == "..") {
    refuse(name + " leads out of the release " + folder + ". Use a release as it was exported.");
  }
  if (size > limit) refuse(name + " is too large for a release, which holds 2 GiB. Export a smaller model.");
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "rb"), fclose);
  std::string bytes(size, 0);
  if (!file || fread(bytes.data(), 1, size, file.get()) != size) {
    refuse(path.string() + " cannot be read. Check its permissions.");
  }
  return bytes;
}

void require_pinned(const std::string& folder, const Digest& found, std::string_view hex) {
  Digest pinned;
  size_t size = 0;
  const bool read =
      sodium_hex2bin(pinned.data(), pinned.size(), hex.data(), hex.size(), " \t\r\n", &size, nullptr) == 0;
  require(read && size == pinned.size(), "A release's digest is the 64 hex digits that export printed.");
  if (found != pinned) {
    refuse(folder + " is not the pinned release: its digest is " + hex_of(found) +
           ". Get the release again, or the digest of the new one from whoever exported it.");
  }
}

// What the manifest states must be what the profile does.
void check_claims(const Json& stated, const privface_profile& profile) {
  const MechanismView& view = profile.mechanism.view();
  const double epsilon = profile.mechanism.epsilon_total();
  const Json actual = {
      {"fingerprint", privface::hex_of(bytes_of(profile.fingerprint), kFingerprintBytes)},
      {"values", view.count},
      {"layout", view.layout == Layout::kCompact ? "compact" : "dctdp"},
      {"epsilon_total", epsilon},
      {"epsilon_mean", epsilon / view.count},
      {"delta", 0},
  };
  for (const auto& [name, value] : actual.items()) {
    if (stated.contains(name) && stated[name] != value) {
      refuse("The manifest states another " + name + " than its profile's " + value.dump() +
             ". Do not use this release: get it again, or export it again.");
    }
  }
}

SignatureRules rules_of(const std::string& text, size_t dimension) try {
  const Json thresholds = Json::parse(text);
  const int version = thresholds.at("version");
  if (thresholds.at("format") != "pyprivface thresholds" || version < 1 || version > kNewestThresholds) {
    refuse("These thresholds have an unknown format. Upgrade libprivface.");
  }
  if (version == 1) return {dimension, {}, thresholds.at("scores"), thresholds.at("rates")};
  std::vector<float> refusals;
  for (const std::vector<float> row : thresholds.at("refusals")) {
    if (row.size() != dimension + 1)
      refuse("These thresholds are another encoder's. Export the release again.");
    refusals.insert(refusals.end(), row.begin(), row.end());
  }
  return {dimension, refusals, thresholds.at("locked_scores"), thresholds.at("locked_rates")};
} catch (const Json::exception&) {
  refuse("These thresholds are damaged. Export the release again.");
}

}  // namespace

Folder::Folder(const std::string& path, const char* digest) try {
  start_sodium();
  const std::string text = read_inside(path, kManifest, kMaxManifestBytes);
  if (digest) require_pinned(path, sha256(text), digest);
  const Json manifest = Json::parse(text);
  if (manifest.at("format") != kFormat) refuse(path + " has a newer format. Upgrade libprivface to open it.");

  std::map<std::string, std::string> files;
  uint64_t room = kMaxBytes;
  for (const auto& [name, expected] : manifest.at("files").items()) {
    const std::string& bytes = files[name] = read_inside(path, name, room);
    room -= bytes.size();
    const Digest found = sha256(bytes);
    if (expected != hex_of(found))
      refuse(path + "/" + name + " was changed or damaged. Copy the release again.");
    if (name == kDetector || name == kEncoder) require_self_contained(bytes, path + "/" + name);
    if (name == kEncoder) encoder_fingerprint = text_of(found.data(), kFingerprintBytes);
  }
  const auto take = [&](const char* name) {
    if (!files.count(name))
      refuse("The manifest of " + path + " lists no " + name + ". Copy the release again.");
    return std::move(files[name]);
  };
  profile = std::make_unique<privface_profile>(take(kProfile));
  if (manifest.contains("profile")) check_claims(manifest["profile"], *profile);
  detector = take(kDetector);
  if (files.count(kEncoder)) {
    encoder = take(kEncoder);
    rules = rules_of(take(kThresholds), manifest.at("dimension"));
  }
} catch (const Json::exception&) {
  refuse(path + "/" + kManifest + " is damaged. Copy the release again.");
}

}  // namespace privface
