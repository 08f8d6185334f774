add_library(nnsl_cpu_tuned STATIC tuner.cpp)
target_link_libraries(nnsl_cpu_tuned PUBLIC nnsl_cpu)
