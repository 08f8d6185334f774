# libneuralnetworks.so, the NDK's API. It holds the back ends itself, so that a call costs no more
# than one through the table of libnnsl.so.
nnsl_sources(sources .)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(neuralnetworks SHARED ${sources})
target_link_libraries(neuralnetworks PRIVATE nnsl_api nnsl_backends nnsl_consumer nnsl_static_runtime)
target_link_options(neuralnetworks PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete
                    LINKER:--build-id=sha1)
set_target_properties(neuralnetworks PROPERTIES LINK_DEPENDS ${exports})
install(TARGETS neuralnetworks LIBRARY DESTINATION ${NNSL_PREFIX}/lib)
