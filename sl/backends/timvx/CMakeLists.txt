nnsl_sources(sources . lowering)
add_library(nnsl_timvx STATIC ${sources})
target_link_libraries(nnsl_timvx PUBLIC nnsl_model)
target_compile_definitions(nnsl_timvx PRIVATE NNSL_VERSION="${PROJECT_VERSION}")

# The plug-in needs TIM-VX's headers, so it ships as source, for `nnsl sdk install timvx`.
install(DIRECTORY plugin/ DESTINATION ${NNSL_PREFIX}/share/nnsl/timvx)
