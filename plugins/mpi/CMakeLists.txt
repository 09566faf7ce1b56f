cmake_minimum_required(VERSION 3.16)
project(mpi C)
find_package(tftrun REQUIRED COMPONENTS plugin)

pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)
if(NOT OPEN_MPI_FOUND)
    message(STATUS "The plugin mpi is left out, as Open MPI's development files are not installed")
    return()
endif()

# It is in a subdirectory that is read only under a launcher, so a plain run does not even load MPI.
file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(mpi ${sources} PACKAGE tftrun-mpi GROUP ranks)
target_link_libraries(mpi PRIVATE PkgConfig::OPEN_MPI Threads::Threads ${CMAKE_DL_LIBS})
