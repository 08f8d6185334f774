# The reader of case files, and the comparison of their outputs. The probe and the Python module use them too.
add_library(nnsl_cases STATIC case.cpp compare.cpp)
target_include_directories(nnsl_cases PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(nnsl_cases PUBLIC nnsl_model)

nnsl_sources(groups groups)
add_library(nnsl_suite STATIC ${groups} builtin_cases.cpp gtest_flags.cpp gtest_front.cpp
                              gtest_report.cpp harness.cpp)
target_link_libraries(nnsl_suite PUBLIC nnsl_cases nnsl_consumer)

add_executable(nnsl-conformance main.cpp)
target_link_libraries(nnsl-conformance PRIVATE nnsl_suite nnsl_static_runtime)

# The cases become a C array, since not every compiler cache notices a file that `.incbin` reads.
set(cases ${CMAKE_CURRENT_SOURCE_DIR}/builtin.cases)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${cases})
file(READ ${cases} digits HEX)
string(REGEX REPLACE ".." "0x\\0," bytes ${digits})
file(CONFIGURE OUTPUT builtin_cases.inc CONTENT "${bytes}")
target_include_directories(nnsl_suite PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

install(TARGETS nnsl-conformance RUNTIME DESTINATION ${NNSL_PREFIX}/bin)
