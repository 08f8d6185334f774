# Qualcomm's back end. It needs no SDK to build. In a 32-bit build its devices are absent, and say why.
add_library(nnsl_qnn STATIC description.cpp device.cpp emulator_exit.cpp executable.cpp faults.cpp
            library.cpp nodes.cpp power.cpp profile.cpp session.cpp socs.cpp)
target_link_libraries(nnsl_qnn PUBLIC nnsl_npu)
target_compile_definitions(nnsl_qnn PRIVATE NNSL_VERSION="${PROJECT_VERSION}")

set(QNN_SDK_ROOT "$ENV{QNN_SDK_ROOT}" CACHE PATH "Qualcomm's SDK, to check our declarations against")
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  return()
endif()
if(EXISTS "${QNN_SDK_ROOT}/include/QNN/QnnInterface.h")
  add_library(nnsl_qnn_check OBJECT sdk_check.cpp)
  target_include_directories(nnsl_qnn_check SYSTEM PRIVATE ${QNN_SDK_ROOT}/include/QNN)
  target_link_libraries(nnsl_qnn_check PRIVATE nnsl_base)
endif()
if(NOT QNN_SDK_ROOT OR NNSL_PYTHON)
  return()
elseif(ANDROID)
  set(folders lib/aarch64-android)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # The last two are the folders of `nnsl sdk install qnn-aarch64`, with and without its inner one.
  set(folders lib/aarch64-oe-linux-gcc11.2 lib/aarch64-ubuntu-gcc9.4 lib/aarch64-oe-linux-gcc9.3
              lib/aarch64-oe-linux-gcc8.2 onnxruntime_qnn .)
else()
  return()
endif()
foreach(folder ${folders})
  if(EXISTS ${QNN_SDK_ROOT}/${folder}/libQnnHtp.so)
    file(GLOB libraries ${QNN_SDK_ROOT}/${folder}/libQnnHtp*.so
         ${QNN_SDK_ROOT}/lib/hexagon-v*/unsigned/libQnnHtpV*Skel.so)
    install(FILES ${libraries} DESTINATION ${NNSL_PREFIX}/lib)
    break()
  endif()
endforeach()
