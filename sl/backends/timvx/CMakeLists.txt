nnsl_sources(sources .)
add_library(nnsl_timvx STATIC ${sources})
target_link_libraries(nnsl_timvx PUBLIC nnsl_npu)
target_compile_definitions(nnsl_timvx PRIVATE NNSL_VERSION="${PROJECT_VERSION}")
