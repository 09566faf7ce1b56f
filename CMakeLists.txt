cmake_minimum_required(VERSION 3.16)
project(tftrun VERSION 0.1.0 LANGUAGES C)

option(TFTRUN_TESTS "Build the tests, which need Check and a C++ compiler" OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
set(TFTRUN_ABI_MAJOR 1)
set(TFTRUN_PLUGIN_DIR ${CMAKE_INSTALL_LIBDIR}/tftrun-${TFTRUN_ABI_MAJOR})
set(TFTRUN_GRAPH_DIR ${CMAKE_INSTALL_DATADIR}/tftrun/graphs)
set(TFTRUN_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/core/include)
include(cmake/Plugin.cmake)

add_subdirectory(core)
include(cmake/Exports.cmake)
add_subdirectory(backends)
add_subdirectory(plugins)
add_subdirectory(tools/tftrun)
add_subdirectory(packaging)

# The build tree has the layout of an installed one, so the command finds everything in the same way.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_DATADIR}/tftrun)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/${TFTRUN_GRAPH_DIR} SYMBOLIC)
install(DIRECTORY configs/ DESTINATION ${TFTRUN_GRAPH_DIR} COMPONENT tftrun)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/tftrun COMPONENT libtftrun-dev
        PATTERN *.so EXCLUDE PATTERN build EXCLUDE)

if(TFTRUN_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
