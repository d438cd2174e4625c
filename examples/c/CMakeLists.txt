cmake_minimum_required(VERSION 3.21)
project(example C)

find_package(madder 0.1 REQUIRED)
add_executable(compile compile.c)
target_link_libraries(compile madder::madder)
add_executable(compile-static compile.c)
target_link_libraries(compile-static madder::static)

# A kernel that is compiled by the command line, and again whenever a file that it includes changes.
find_program(MADDER madder REQUIRED)
add_custom_command(OUTPUT saxpy.hsaco DEPFILE saxpy.d VERBATIM
  COMMAND "${MADDER}" compile "${PROJECT_SOURCE_DIR}/../saxpy.cl" --target gfx1100 -o saxpy.hsaco --depfile saxpy.d)
add_custom_target(kernels ALL DEPENDS saxpy.hsaco)
