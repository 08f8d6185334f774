add_executable(nnsl-probe jobs.cpp main.cpp)
target_link_libraries(nnsl-probe PRIVATE nnsl_suite nnsl_static_runtime)
install(TARGETS nnsl-probe RUNTIME DESTINATION ${NNSL_PREFIX}/bin)
