nnsl_sources(sources . lowering)
add_library(nnsl_npu STATIC ${sources})
target_link_libraries(nnsl_npu PUBLIC nnsl_model)
# It runs once for a model, so its size counts for more than its speed.
target_compile_options(nnsl_npu PRIVATE -O1)
