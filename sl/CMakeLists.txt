# One static library a layer, each linked only to the layer below it.

# Every source file directly in the given folders.
function(nnsl_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

add_library(nnsl_base STATIC base/settings.cpp base/shared_library.cpp base/text.cpp)
target_include_directories(nnsl_base PUBLIC . include)
target_link_libraries(nnsl_base PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
if(ANDROID)
  target_sources(nnsl_base PRIVATE base/platform_android.cpp)
  target_link_libraries(nnsl_base PUBLIC log)
else()
  target_sources(nnsl_base PRIVATE base/platform_linux.cpp)
endif()

nnsl_sources(sources ops)
add_library(nnsl_ops STATIC ${sources})
target_link_libraries(nnsl_ops PUBLIC nnsl_base)

nnsl_sources(sources model)
add_library(nnsl_model STATIC ${sources})
target_link_libraries(nnsl_model PUBLIC nnsl_ops)

nnsl_sources(sources consumer)
add_library(nnsl_consumer STATIC ${sources})
target_link_libraries(nnsl_consumer PUBLIC nnsl_model)

if(NNSL_PYTHON)
  add_subdirectory(python)
endif()
