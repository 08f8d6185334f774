find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(core NO_EXTRAS core.cpp judge.cpp mapping.cpp)
target_link_libraries(core PRIVATE nnsl_cases nnsl_consumer nnsl_qnn nnsl_tflite)

install(TARGETS core LIBRARY DESTINATION ${NNSL_PREFIX})
install(DIRECTORY nnsl_native/ DESTINATION ${NNSL_PREFIX} PATTERN __pycache__ EXCLUDE)
