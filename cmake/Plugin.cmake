set(TFTRUN_ABI_MAJOR 1)
set(TFTRUN_PLUGIN_DIR ${CMAKE_INSTALL_LIBDIR}/tftrun-${TFTRUN_ABI_MAJOR})
set(TFTRUN_GRAPH_DIR ${CMAKE_INSTALL_DATADIR}/tftrun/graphs)

# The build tree has the installed layout, so one RUNPATH serves both. Were they to differ, CMake would leave room for
# the change with empty entries, which make the loader search the working directory.
function(tftrun_find_library_at target path)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH ${path} BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# A plugin or a backend: one .so that sees the public headers only. It stays loaded after dlclose, so that
# a sanitizer's report at exit can still name its functions.
function(tftrun_module name directory)
    add_library(${name} MODULE ${ARGN})
    target_link_libraries(${name} PRIVATE tftrun m)
    target_link_options(${name} PRIVATE -Wl,-z,nodelete)
    set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${directory})
endfunction()

function(tftrun_plugin name)
    tftrun_module(${name} ${PROJECT_BINARY_DIR}/${TFTRUN_PLUGIN_DIR} ${ARGN})
    tftrun_find_library_at(${name} "$ORIGIN/..")
    install(TARGETS ${name} LIBRARY DESTINATION ${TFTRUN_PLUGIN_DIR})
endfunction()

# Makes the files that follow, joined in order, the C string `symbol` in `target`.
function(tftrun_embed target symbol)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    add_custom_command(
        OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} -DOUTPUT=${output} "-DINPUTS=${ARGN}" -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
        DEPENDS ${ARGN} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
        VERBATIM)
    target_sources(${target} PRIVATE ${output})
endfunction()
