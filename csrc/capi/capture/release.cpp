#include "capi/capture/release.h"

#include <sched.h>

#include <algorithm>
#include <thread>

#include "capi/boundary.h"
#include "capi/privface_capture.h"
#include "core/entropy.h"
#include "core/onnx.h"
#include "cpu/protect.h"

namespace privface {
namespace {

constexpr int kMaxThreads = 256;
constexpr int kUsualThreads = 4;  // more would land on a phone's slow cores, or exceed a container's quota

int usable_cores() {
#ifdef __linux__
  if (cpu_set_t cores; sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return int(std::thread::hardware_concurrency());
}

Network detector_of(const Folder& folder, int threads) {
  return {without_shapes(folder.detector),
          "the detector",
          "input",
          {kOutputNames.begin(), kOutputNames.end()},
          threads};
}

}  // namespace

Release::Release(Folder folder, int threads)
    : profile_(std::move(folder.profile)),
      small_detector_(detector_of(folder, 1)),
      large_detector_(detector_of(folder, std::min(threads, kMaxDetectorThreads))),
      fingerprint_(folder.encoder_fingerprint),
      rules_(std::move(folder.rules)) {
  if (rules_) encoder_.emplace(folder.encoder, "the encoder", "packet", std::vector{"signature"}, threads);
}

std::pair<Outputs, std::vector<Tensor>> Release::detect(const View& view, std::vector<float>& input) const {
  const Network& network = input.size() <= kSmallDetectorInput ? small_detector_ : large_detector_;
  std::vector<Tensor> tensors = network.run(input, {1, 3, view.height, view.width});
  Outputs outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_output_size(view, i, tensors[i].size);
    outputs[i] = tensors[i].values;
  }
  return {outputs, std::move(tensors)};
}

std::optional<Signature> Release::encode(const std::vector<uint8_t>& crops) const {
  if (!encoder_) {
    throw Error(Error::kFormat,
                "A client-only release has no encoder, and can only protect. Use the full release.");
  }
  const MechanismView& view = profile_->mechanism.view();
  const size_t faces = crops.size() / kCropBytes, dimension = rules_->dimension();
  Wiped<std::vector<int8_t>> packets(faces * view.count);
  cpu::protect(view, FreshKey(), crops.data(), faces, 1, packets.data());
  std::vector<int64_t> shape = {int64_t(faces), view.count};
  if (view.layout == Layout::kDctdp) shape = {int64_t(faces), kChannels, kSide, kSide};
  const Tensor vectors = encoder_->run(packets, shape).front();
  if (vectors.size != faces * dimension) {
    throw Error(Error::kModel,
                "The encoder's signatures are not of the manifest's dimension. Export the release again.");
  }

  const std::vector<size_t> frames = rules_->frames_to_pool(vectors.values, faces);
  if (frames.empty()) return std::nullopt;
  Wiped<std::vector<float>> chosen(frames.size() * dimension);
  for (size_t i = 0; i < frames.size(); ++i) {
    std::copy_n(vectors.values + frames[i] * dimension, dimension, &chosen[i * dimension]);
  }
  Signature mean{fingerprint_, Wiped<std::vector<float>>(dimension), {}};
  const std::vector<Pooled> singles(frames.size());
  mean.pooled = pool(chosen.data(), singles.data(), frames.size(), dimension, mean.vector.data());
  return mean;
}

}  // namespace privface

using namespace privface;

privface_status privface_release_open(const char* folder, const char* digest, int32_t threads,
                                      privface_release** release) {
  return guarded([&] {
    require(folder && release);
    *release = nullptr;
    require(threads >= 0 && threads <= kMaxThreads, "Ask for 1 to 256 threads, or 0 for up to four.");
    if (threads == 0) threads = std::clamp(usable_cores(), 1, kUsualThreads);
    *release = new privface_release{std::make_shared<Release>(Folder(folder, digest), threads)};
    return PRIVFACE_OK;
  });
}

void privface_release_free(privface_release* release) { delete release; }

const privface_profile* privface_release_profile(const privface_release* release) {
  return release ? &release->shared->profile() : nullptr;
}
