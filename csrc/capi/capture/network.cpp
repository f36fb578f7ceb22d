#include "capi/capture/network.h"

#include <cstdlib>

#include "core/error.h"

namespace privface {
namespace {

// Newer runtimes report on their use unless this is set. A process has the fewest threads as the library
// loads, and setenv is not safe beside others.
[[maybe_unused]] const int kTelemetryOff = setenv("ORT_DISABLE_TELEMETRY", "1", 1);

const OrtApi& runtime() {
  constexpr uint32_t kOldestVersion = 20;  // as in Python. Newer ones only add functions.
  const OrtApi* api = OrtGetApiBase()->GetApi(kOldestVersion);
  if (!api) throw Error(Error::kModel, "This ONNX Runtime is too old. Install 1.20 or later.");
  return *api;
}

}  // namespace

Network::Network(std::string_view model, std::string name, const char* input,
                 std::vector<const char*> outputs, int threads)
    : api_(runtime()), name_(std::move(name)), input_(input), outputs_(std::move(outputs)) {
  OrtEnv* environment;  // the runtime keeps one for the process, and counts its users
  check(api_.CreateEnv(ORT_LOGGING_LEVEL_ERROR, "privface", &environment));
  environment_.reset(environment, api_.ReleaseEnv);
  check(api_.DisableTelemetryEvents(environment));

  OrtSessionOptions* options;
  check(api_.CreateSessionOptions(&options));
  const Owned<OrtSessionOptions> owned_options(options, api_.ReleaseSessionOptions);
  check(api_.SetIntraOpNumThreads(options, threads));
  check(api_.SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_FATAL));  // errors reach the caller
  // Threads that spin between runs would take the cores from the other network.
  check(api_.AddSessionConfigEntry(options, "session.force_spinning_stop", "1"));
  // The only format that was checked for external tensors.
  check(api_.AddSessionConfigEntry(options, "session.load_model_format", "ONNX"));
  OrtSession* session;
  check(api_.CreateSessionFromArray(environment, model.data(), model.size(), options, &session));
  session_.reset(session, api_.ReleaseSession);

  OrtMemoryInfo* memory;
  check(api_.CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
  memory_.reset(memory, api_.ReleaseMemoryInfo);
}

std::vector<Tensor> Network::run(std::vector<float>& input, const std::vector<int64_t>& shape) const {
  return run(input.data(), input.size() * sizeof(float), ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, shape);
}

std::vector<Tensor> Network::run(std::vector<int8_t>& input, const std::vector<int64_t>& shape) const {
  return run(input.data(), input.size(), ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, shape);
}

std::vector<Tensor> Network::run(void* bytes, size_t size, ONNXTensorElementDataType type,
                                 const std::vector<int64_t>& shape) const {
  OrtValue* input;
  check(api_.CreateTensorWithDataAsOrtValue(memory_.get(), bytes, size, shape.data(), shape.size(), type,
                                            &input));
  const Owned<OrtValue> owned_input(input, api_.ReleaseValue);
  std::vector<OrtValue*> values(outputs_.size());
  check(
      api_.Run(session_.get(), nullptr, &input_, &input, 1, outputs_.data(), outputs_.size(), values.data()));
  std::vector<Owned<OrtValue>> owned;  // all of them, before any can be refused
  for (OrtValue* value : values) owned.emplace_back(value, api_.ReleaseValue);
  std::vector<Tensor> tensors;
  for (const Owned<OrtValue>& value : owned) tensors.push_back(tensor_of(value));
  return tensors;
}

Tensor Network::tensor_of(const Owned<OrtValue>& value) const {
  OrtTensorTypeAndShapeInfo* info;
  check(api_.GetTensorTypeAndShape(value.get(), &info));
  const Owned<OrtTensorTypeAndShapeInfo> owned_info(info, api_.ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType type;
  size_t size;
  void* values;
  check(api_.GetTensorElementType(info, &type));
  check(api_.GetTensorShapeElementCount(info, &size));
  check(api_.GetTensorMutableData(value.get(), &values));
  if (type != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) {
    throw Error(Error::kModel, name_ + " does not give float32. Export the release again.");
  }
  return {value, static_cast<const float*>(values), size};
}

void Network::check(OrtStatus* status) const {
  if (!status) return;
  const Owned<OrtStatus> owned(status, api_.ReleaseStatus);
  throw Error(Error::kModel, "ONNX Runtime cannot run " + name_ +
                                 ". Export the release again, or upgrade the runtime. (" +
                                 api_.GetErrorMessage(status) + ")");
}

}  // namespace privface
