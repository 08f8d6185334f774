nnsl_sources(sources . converters)
add_library(nnsl_tflite STATIC ${sources})
# The reference kernels compute the operations whose inputs are all constant.
target_link_libraries(nnsl_tflite PUBLIC nnsl_model PRIVATE nnsl_cpu)
# It runs once for each model, so a short build matters more than its speed.
target_compile_options(nnsl_tflite PRIVATE -O1)
