add_executable(nnsl-probe compiled_case.cpp jobs.cpp main.cpp soak.cpp streaming.cpp)
target_link_libraries(nnsl-probe PRIVATE nnsl_cases nnsl_consumer nnsl_static_runtime)
install(TARGETS nnsl-probe RUNTIME DESTINATION ${NNSL_PREFIX}/bin)
