# The part of VeriSilicon's back end that is in libnnsl.so. It needs no TIM-VX to build.
nnsl_sources(sources .)
# The plug-in's nodes.cpp is compiled here too, against the headers in source/, which write calls down.
add_library(nnsl_timvx STATIC ${sources} source/calls.cpp plugin/nodes.cpp)
target_include_directories(nnsl_timvx PRIVATE source)
target_link_libraries(nnsl_timvx PUBLIC nnsl_npu)
target_compile_definitions(nnsl_timvx PRIVATE NNSL_VERSION="${PROJECT_VERSION}")

# A `pip install` never builds the plug-in, even if the variables for an Android build are set.
if(NOT NNSL_PYTHON)
  add_subdirectory(plugin)
endif()
