# Stands in for the NDK's file, over Debian's aarch64 cross compiler and glibc.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(ANDROID TRUE)

get_filename_component(ndk ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${ndk}/include)
set(CMAKE_CXX_FLAGS_INIT -D__ANDROID__)
# The test builds liblog.a there. Like older NDKs, this one aligns to 4 KB unless it is told.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${ndk} -Wl,-z,max-page-size=4096")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
