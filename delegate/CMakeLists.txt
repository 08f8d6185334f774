# TFLite's external delegate. It reaches a support library only through its C table.
nnsl_sources(sources .)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(nnsl_delegate SHARED ${sources})
target_link_libraries(nnsl_delegate PRIVATE nnsl_tflite nnsl_consumer nnsl_static_runtime)
target_link_options(nnsl_delegate PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(nnsl_delegate PROPERTIES LINK_DEPENDS ${exports})
install(TARGETS nnsl_delegate LIBRARY DESTINATION ${NNSL_PREFIX}/lib)
