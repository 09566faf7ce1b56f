cmake_minimum_required(VERSION 3.16)
project(postgres C)
find_package(tftrun REQUIRED COMPONENTS plugin)

# Only libpq's header is needed here: the library is opened when a run first connects.
find_path(LIBPQ_INCLUDE_DIR libpq-fe.h PATH_SUFFIXES postgresql pgsql)
if(NOT LIBPQ_INCLUDE_DIR)
    message(WARNING "libpq-fe.h was not found, so the plugin postgres is left out")
    return()
endif()
file(GLOB sources CONFIGURE_DEPENDS *.c)
tftrun_plugin(postgres ${sources} PACKAGE tftrun-postgres)
target_include_directories(postgres SYSTEM PRIVATE ${LIBPQ_INCLUDE_DIR})
target_link_libraries(postgres PRIVATE PkgConfig::JANSSON ${CMAKE_DL_LIBS})
