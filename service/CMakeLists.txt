add_library(nnsl_channel STATIC socket/channel.cpp socket/protocol.cpp)
target_include_directories(nnsl_channel PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(nnsl_channel PUBLIC nnsl_model)

add_library(nnsl_server STATIC socket/server.cpp socket/session.cpp socket/served_model.cpp)
target_link_libraries(nnsl_server PUBLIC nnsl_channel nnsl_consumer)

add_executable(nnsl-service main.cpp)
target_link_libraries(nnsl-service PRIVATE nnsl_server nnsl_static_runtime)
target_compile_definitions(nnsl-service PRIVATE NNSL_HAS_SOCKET)
# AOSP's shim builds only in an AOSP tree, so the NDK's service has no hal mode.
if(NOT ANDROID)
  target_sources(nnsl-service PRIVATE android/hal.cpp shim_stand_in/shim.cpp)
  target_include_directories(nnsl-service PRIVATE shim_stand_in)
  target_compile_definitions(nnsl-service PRIVATE NNSL_HAS_SHIM)
endif()

nnsl_add_support_library(nnsl_client client/remote_device.cpp client/remote_program.cpp)
target_link_libraries(nnsl_client PRIVATE nnsl_channel)

install(TARGETS nnsl-service nnsl_client RUNTIME DESTINATION ${NNSL_PREFIX}/bin
        LIBRARY DESTINATION ${NNSL_PREFIX}/lib)
