# One static library a layer, each linked only to the layer below it.

# Every source file directly in the given folders.
function(nnsl_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

add_library(nnsl_base STATIC base/fingerprint.cpp base/settings.cpp base/shared_library.cpp base/text.cpp)
target_include_directories(nnsl_base PUBLIC . include)
target_link_libraries(nnsl_base PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
if(ANDROID)
  target_sources(nnsl_base PRIVATE base/platform_android.cpp)
  target_link_libraries(nnsl_base PUBLIC log)
else()
  target_sources(nnsl_base PRIVATE base/platform_linux.cpp)
endif()

nnsl_sources(sources ops)
add_library(nnsl_ops STATIC ${sources})
target_link_libraries(nnsl_ops PUBLIC nnsl_base)

nnsl_sources(sources model)
add_library(nnsl_model STATIC ${sources})
target_link_libraries(nnsl_model PUBLIC nnsl_ops)

nnsl_sources(sources consumer)
add_library(nnsl_consumer STATIC ${sources})
target_link_libraries(nnsl_consumer PUBLIC nnsl_model)

nnsl_sources(sources backends/cpu backends/cpu/reference)
add_library(nnsl_cpu STATIC ${sources})
target_link_libraries(nnsl_cpu PUBLIC nnsl_model)
target_compile_definitions(nnsl_cpu PRIVATE NNSL_VERSION="${PROJECT_VERSION}")
# A fused multiply-add would round differently from one target to the next.
target_compile_options(nnsl_cpu PUBLIC -ffp-contract=off)
add_subdirectory(backends/cpu/tuned)

add_subdirectory(backends/npu)
add_subdirectory(backends/qnn)
add_subdirectory(backends/timvx)
add_subdirectory(tflite)

nnsl_sources(sources runtime api)
add_library(nnsl_api OBJECT ${sources})
target_link_libraries(nnsl_api PUBLIC nnsl_model)

# A support library whose devices the given sources name, in deviceCandidates().
function(nnsl_add_support_library name)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/api/exports.map)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE nnsl_api nnsl_static_runtime)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

add_library(nnsl_backends STATIC backends/registry.cpp)
target_link_libraries(nnsl_backends PUBLIC nnsl_cpu nnsl_cpu_tuned nnsl_qnn nnsl_timvx)
# nnsl_cpu opens the tuner, which in turn uses nnsl_cpu.
target_link_libraries(nnsl_cpu INTERFACE nnsl_cpu_tuned)

nnsl_add_support_library(nnsl backends/published.cpp)
# A cached NPU binary is valid only for the build with this id.
target_link_options(nnsl PRIVATE LINKER:--build-id=sha1)
target_link_libraries(nnsl PRIVATE nnsl_backends)
install(TARGETS nnsl LIBRARY DESTINATION ${NNSL_PREFIX}/lib)

add_subdirectory(ndk)

if(NNSL_PYTHON)
  add_subdirectory(python)
endif()
