# The settings and functions with which plugins are built, in this tree and against an installed one.
include_guard(DIRECTORY)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(TFTRUN_WERROR "Make warnings errors" OFF)
set(TFTRUN_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

set(CMAKE_C_STANDARD 17)
if(CMAKE_VERSION VERSION_LESS 3.21)
    set(CMAKE_C_STANDARD 11)
endif()
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wno-missing-field-initializers)
if(TFTRUN_WERROR)
    add_compile_options(-Werror)
endif()
if(TFTRUN_SANITIZE)
    add_compile_options(-fsanitize=${TFTRUN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
    add_link_options(-fsanitize=${TFTRUN_SANITIZE})
endif()

# A plugin that is built alone needs only the libraries that it links.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON IMPORTED_TARGET jansson)
pkg_check_modules(ZLIB IMPORTED_TARGET zlib)

set(tftrun_embed_script ${CMAKE_CURRENT_LIST_DIR}/Embed.cmake)

# The build tree has the installed layout, so one RUNPATH serves both. Were they to differ, CMake would leave room for
# the change with empty entries, which make the loader search the working directory.
function(tftrun_find_library_at target path)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH ${path} BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# One .so that sees the public headers only. It stays loaded after dlclose, so that a sanitizer's report at exit can
# still name its functions.
function(tftrun_module name directory)
    add_library(${name} MODULE ${ARGN})
    target_link_libraries(${name} PRIVATE tftrun m)
    target_link_options(${name} PRIVATE -Wl,-z,nodelete)
    set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${directory})
endfunction()

# tftrun_plugin(NAME SOURCE... [PACKAGE NAME] [GROUP SUBDIRECTORY])
# A plugin or a backend. It is installed with the library, unless it has a package, and so a component, of its own.
# Only a run that asks for a group loads its plugins.
function(tftrun_plugin name)
    cmake_parse_arguments(PARSE_ARGV 1 plugin "" "PACKAGE;GROUP" "")
    if(NOT plugin_PACKAGE)
        set(plugin_PACKAGE libtftrun${TFTRUN_ABI_MAJOR})
    endif()
    set(directory ${TFTRUN_PLUGIN_DIR})
    set(library "$ORIGIN/..")
    if(plugin_GROUP)
        string(APPEND directory /${plugin_GROUP})
        string(APPEND library /..)
    endif()
    tftrun_module(${name} ${CMAKE_BINARY_DIR}/${directory} ${plugin_UNPARSED_ARGUMENTS})
    tftrun_find_library_at(${name} ${library})
    # Distributions want each shared object to name the C library, even one that happens to call none of it.
    target_link_libraries(${name} PRIVATE -Wl,--push-state,--no-as-needed,-lc,--pop-state)
    set_target_properties(${name} PROPERTIES TFTRUN_PACKAGE ${plugin_PACKAGE})
    set_property(GLOBAL APPEND PROPERTY TFTRUN_PLUGINS ${name})
    install(TARGETS ${name} LIBRARY DESTINATION ${directory} COMPONENT ${plugin_PACKAGE})
endfunction()

# CPU kernels are portable C on vector types, which is compiled once for each of these instruction sets.
set(TFTRUN_ISAS portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND TFTRUN_ISAS avx2 avx512)
endif()

# Adds the sources that follow to `plugin`, as the object library `name` for one instruction set.
function(tftrun_isa_objects plugin name isa)
    set(portable "")
    set(avx2 -mavx2 -mfma)
    set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
    add_library(${name} OBJECT ${ARGN})
    target_link_libraries(${name} PRIVATE tftrun)
    target_compile_options(${name} PRIVATE ${${isa}})
    target_link_libraries(${plugin} PRIVATE ${name})
endfunction()

# Makes the files that follow, joined in order, the C string `symbol` in `target`.
function(tftrun_embed target symbol)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
    add_custom_command(
        OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} -DOUTPUT=${output} "-DINPUTS=${ARGN}" -P ${tftrun_embed_script}
        DEPENDS ${ARGN} ${tftrun_embed_script}
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
        VERBATIM)
    target_sources(${target} PRIVATE ${output})
endfunction()
