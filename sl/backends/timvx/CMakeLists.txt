nnsl_sources(sources .)
add_library(nnsl_timvx STATIC ${sources})
target_link_libraries(nnsl_timvx PUBLIC nnsl_npu)
target_compile_definitions(nnsl_timvx PRIVATE NNSL_VERSION="${PROJECT_VERSION}")

# A variable that is set for Android builds must not change a `pip install`.
if(NOT NNSL_PYTHON)
  add_subdirectory(plugin)
endif()
