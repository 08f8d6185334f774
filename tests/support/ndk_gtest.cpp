// A GoogleTest program that knows only the NDK's API, and is linked with -lneuralnetworks. Its
// tests have the names and the habits of CTS's.
#include <android/NeuralNetworks.h>
#include <gtest/gtest.h>

#include <cmath>
#include <map>

#define ASSERT_OK(call) ASSERT_EQ(call, ANEURALNETWORKS_NO_ERROR)

namespace {

class OneOperation : public testing::Test {
 protected:
  void build(int32_t operation) {
    const uint32_t size = 2, input = 0, output = 1;
    const ANeuralNetworksOperandType type{ANEURALNETWORKS_TENSOR_FLOAT32, 1, &size, 0, 0};
    ASSERT_OK(ANeuralNetworksModel_create(&model_));
    ASSERT_OK(ANeuralNetworksModel_addOperand(model_, &type));
    ASSERT_OK(ANeuralNetworksModel_addOperand(model_, &type));
    ASSERT_OK(ANeuralNetworksModel_addOperation(model_, operation, 1, &input, 1, &output));
    ASSERT_OK(ANeuralNetworksModel_identifyInputsAndOutputs(model_, 1, &input, 1, &output));
    ASSERT_OK(ANeuralNetworksModel_finish(model_));
  }

  // Without a device, the runtime chooses.
  void expectOutputs(float first, float second, const ANeuralNetworksDevice* device = nullptr) {
    ANeuralNetworksCompilation* compilation;
    ASSERT_OK(device ? ANeuralNetworksCompilation_createForDevices(model_, &device, 1, &compilation)
                     : ANeuralNetworksCompilation_create(model_, &compilation));
    ASSERT_OK(ANeuralNetworksCompilation_finish(compilation));
    ANeuralNetworksExecution* execution;
    ANeuralNetworksEvent* event;
    float input[] = {-1, 2}, output[] = {9, 9};
    ASSERT_OK(ANeuralNetworksExecution_create(compilation, &execution));
    ASSERT_OK(ANeuralNetworksExecution_setInput(execution, 0, nullptr, input, sizeof input));
    ASSERT_OK(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, output, sizeof output));
    ASSERT_OK(ANeuralNetworksExecution_startCompute(execution, &event));
    ASSERT_OK(ANeuralNetworksEvent_wait(event));
    EXPECT_NEAR(output[0], first, 1e-5);
    EXPECT_NEAR(output[1], second, 1e-5);
    ANeuralNetworksEvent_free(event);
    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
  }

  // Like a random graph of CTS, this needs nnapi-reference, and passes if a device declines.
  void expectOnEachDevice(float first, float second) {
    uint32_t count = 0;
    ASSERT_OK(ANeuralNetworks_getDeviceCount(&count));
    std::map<std::string, ANeuralNetworksDevice*> devices;
    for (uint32_t index = 0; index < count; ++index) {
      ANeuralNetworksDevice* device;
      const char* name;
      ASSERT_OK(ANeuralNetworks_getDevice(index, &device));
      ASSERT_OK(ANeuralNetworksDevice_getName(device, &name));
      devices[name] = device;
    }
    ASSERT_EQ(devices.count("nnapi-reference"), 1u);
    for (const auto& [name, device] : devices) {
      bool isSupported = false;
      ASSERT_OK(
          ANeuralNetworksModel_getSupportedOperationsForDevices(model_, &device, 1, &isSupported));
      if (isSupported) {
        expectOutputs(first, second, device);
      } else {
        std::cout << "[          ]   SKIP: " << name << " does not support the graph.\n";
      }
    }
  }

  void TearDown() override { ANeuralNetworksModel_free(model_); }

  ANeuralNetworksModel* model_ = nullptr;
};

using TrivialTest = OneOperation;
using SingleOperationTest = OneOperation;

float logistic(float x) { return 1 / (1 + std::exp(-x)); }

TEST_F(TrivialTest, Relu) {
  build(ANEURALNETWORKS_RELU);
  expectOutputs(0, 2);
}

TEST_F(TrivialTest, Logistic) {
  build(ANEURALNETWORKS_LOGISTIC);
  expectOutputs(logistic(-1), logistic(2));
}

TEST_F(SingleOperationTest, Relu) {
  build(ANEURALNETWORKS_RELU);
  expectOnEachDevice(0, 2);
}

TEST_F(SingleOperationTest, Logistic) {
  build(ANEURALNETWORKS_LOGISTIC);
  expectOnEachDevice(logistic(-1), logistic(2));
}

TEST(ValidationTest, CreateModel) {
  EXPECT_EQ(ANeuralNetworksModel_create(nullptr), ANEURALNETWORKS_UNEXPECTED_NULL);
}

}  // namespace
