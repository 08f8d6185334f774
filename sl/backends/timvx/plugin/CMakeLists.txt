# Builds the plug-in for a board. The simulator's plug-in is built by `nnsl sdk install`.
set(EXT_VIV_SDK "$ENV{EXT_VIV_SDK}" CACHE PATH "The SoC vendor's OpenVX driver")
set(EXT_TIM_VX "$ENV{EXT_TIM_VX}" CACHE STRING "A git remote that holds TIM-VX")
set(TIM_VX_TAG "$ENV{TIM_VX_TAG}" CACHE STRING "A commit, tag or branch of it")
set(TIM_VX_PREBUILT "$ENV{TIM_VX_PREBUILT}" CACHE PATH "A TIM-VX with include/ and lib/, in their place")
option(TIM_VX_ENABLE_PLATFORM "TIM-VX is built to list devices" "$ENV{TIM_VX_ENABLE_PLATFORM}")

# A Linux board's image may have a TIM-VX of its own, which then is in the sysroot too.
if(CMAKE_SYSROOT AND NOT ANDROID)
  find_library(SYSROOT_TIM_VX tim-vx ONLY_CMAKE_FIND_ROOT_PATH)
  find_path(SYSROOT_TIM_VX_HEADERS tim/vx/context.h ONLY_CMAKE_FIND_ROOT_PATH)
endif()

if(TIM_VX_PREBUILT)
  set(tim_vx ${TIM_VX_PREBUILT})
  if(NOT EXISTS ${tim_vx}/lib/libtim-vx.so OR NOT EXISTS ${tim_vx}/include/tim/vx/context.h)
    message(FATAL_ERROR "TIM_VX_PREBUILT needs lib/libtim-vx.so and include/tim/vx in ${tim_vx}")
  endif()
elseif(EXT_VIV_SDK AND EXT_TIM_VX AND TIM_VX_TAG)
  set(tim_vx ${CMAKE_CURRENT_BINARY_DIR}/tim-vx)
  set(passed_on "")
  foreach(name CMAKE_BUILD_TYPE CMAKE_MAKE_PROGRAM CMAKE_TOOLCHAIN_FILE ANDROID_ABI ANDROID_PLATFORM ANDROID_STL
               TIM_VX_ENABLE_PLATFORM)
    if(${name})
      list(APPEND passed_on -D${name}=${${name}})
    endif()
  endforeach()
  include(ExternalProject)
  ExternalProject_Add(tim_vx_source
    GIT_REPOSITORY ${EXT_TIM_VX} GIT_TAG ${TIM_VX_TAG}
    CMAKE_ARGS ${passed_on} -DEXTERNAL_VIV_SDK=${EXT_VIV_SDK} -DCMAKE_INSTALL_PREFIX=${tim_vx}
               -DCMAKE_INSTALL_LIBDIR=lib
               "-DCMAKE_SHARED_LINKER_FLAGS=${CMAKE_SHARED_LINKER_FLAGS} -Wl,-z,max-page-size=16384"
    BUILD_BYPRODUCTS ${tim_vx}/lib/libtim-vx.so)
elseif(SYSROOT_TIM_VX AND SYSROOT_TIM_VX_HEADERS AND NOT EXT_TIM_VX)
  set(tim_vx "")
elseif(EXT_VIV_SDK OR EXT_TIM_VX OR TIM_VX_TAG)
  message(FATAL_ERROR "VeriSilicon's NPU needs all of EXT_VIV_SDK, EXT_TIM_VX (a git remote) and "
                      "TIM_VX_TAG, or else TIM_VX_PREBUILT")
else()
  return()
endif()

add_library(nnsl_timvx_plugin MODULE driver_log.cpp nodes.cpp plugin.cpp)
set_target_properties(nnsl_timvx_plugin PROPERTIES OUTPUT_NAME nnsl_timvx INSTALL_RPATH $ORIGIN)
if(tim_vx)
  target_include_directories(nnsl_timvx_plugin SYSTEM PRIVATE ${tim_vx}/include)
  target_link_directories(nnsl_timvx_plugin PRIVATE ${tim_vx}/lib)
  install(FILES ${tim_vx}/lib/libtim-vx.so DESTINATION ${NNSL_PREFIX}/lib)
else()
  # The board's own copy is the one that matches its driver, so none goes into the bundle.
  cmake_path(GET SYSROOT_TIM_VX PARENT_PATH folder)
  target_include_directories(nnsl_timvx_plugin SYSTEM PRIVATE ${SYSROOT_TIM_VX_HEADERS})
  target_link_directories(nnsl_timvx_plugin PRIVATE ${folder})
endif()
target_link_libraries(nnsl_timvx_plugin PRIVATE tim-vx ${CMAKE_DL_LIBS})
if(TIM_VX_ENABLE_PLATFORM)
  target_compile_definitions(nnsl_timvx_plugin PRIVATE ENABLE_PLATFORM)
endif()
if(TARGET tim_vx_source)
  add_dependencies(nnsl_timvx_plugin tim_vx_source)
endif()
install(TARGETS nnsl_timvx_plugin LIBRARY DESTINATION ${NNSL_PREFIX}/lib)
