# Builds the C library with Cargo, and installs it with its header and the files that CMake and pkg-config look for.
cmake_minimum_required(VERSION 3.21)
project(madder VERSION 0.1.0 LANGUAGES C)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(MADDER_WGSL "Read WGSL too" OFF)
set(MADDER_PROFILE release CACHE STRING "The profile that Cargo builds with")
set(MADDER_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")
find_program(CARGO cargo REQUIRED)

string(REGEX REPLACE "^dev$" debug profile_folder "${MADDER_PROFILE}")
set(built "${MADDER_TARGET_DIR}/${profile_folder}")
set(shared "${CMAKE_SHARED_LIBRARY_PREFIX}madder${CMAKE_SHARED_LIBRARY_SUFFIX}")
set(static "${CMAKE_STATIC_LIBRARY_PREFIX}madder${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(shared_folder "${CMAKE_INSTALL_LIBDIR}")
if(MINGW)
  set(shared madder.dll)
  set(import libmadder.dll.a)
elseif(WIN32)
  set(import madder.dll.lib)
endif()
# What Rust's standard library needs when it is linked statically, and the name that the loader looks for.
if(WIN32)
  set(shared_folder "${CMAKE_INSTALL_BINDIR}")
  set(system_libraries ntdll userenv ws2_32 dbghelp advapi32 shell32 ole32)
elseif(APPLE)
  set(system_libraries m)
  set(naming "-Clink-arg=-Wl,-install_name,@rpath/${shared}")
else()
  set(system_libraries m pthread dl)
  set(naming "-Clink-arg=-Wl,-soname,${shared}")
endif()

add_custom_target(library ALL USES_TERMINAL COMMAND_EXPAND_LISTS WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMAND "${CARGO}" rustc --lib --profile ${MADDER_PROFILE} --target-dir "${MADDER_TARGET_DIR}"
    "$<$<BOOL:${MADDER_WGSL}>:--features=wgsl>" -- ${naming})

set(cmake_folder "${CMAKE_INSTALL_LIBDIR}/cmake/madder")
list(JOIN system_libraries " -l" private_flags)
file(RELATIVE_PATH to_prefix "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" /)
configure_file(madder.pc.in madder.pc @ONLY)
configure_package_config_file(madder-config.cmake.in madder-config.cmake INSTALL_DESTINATION "${cmake_folder}")
write_basic_package_version_file(madder-config-version.cmake COMPATIBILITY SameMinorVersion)

install(FILES include/madder.h TYPE INCLUDE)
install(PROGRAMS "${built}/${shared}" DESTINATION "${shared_folder}")
install(FILES "${built}/${static}" $<$<BOOL:${import}>:${built}/${import}> TYPE LIB)
install(FILES "${PROJECT_BINARY_DIR}/madder.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES "${PROJECT_BINARY_DIR}/madder-config.cmake" "${PROJECT_BINARY_DIR}/madder-config-version.cmake"
  DESTINATION "${cmake_folder}")
