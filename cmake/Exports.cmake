# The files by which pkg-config and CMake find an installed tree, wherever it has been moved.
include(CMakePackageConfigHelpers)

function(path_to_prefix directory out_path)
    file(RELATIVE_PATH path /${directory} /)
    string(REGEX REPLACE "/$" "" path ${path})
    set(${out_path} ${path} PARENT_SCOPE)
endfunction()

set(TFTRUN_PKG_CONFIG_DIR ${CMAKE_INSTALL_DATADIR}/pkgconfig CACHE STRING "Where tftrun.pc goes, below the prefix")
path_to_prefix(${TFTRUN_PKG_CONFIG_DIR} prefix_from_pkg_config)
configure_file(cmake/tftrun.pc.in ${TFTRUN_PKG_CONFIG_DIR}/tftrun.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/${TFTRUN_PKG_CONFIG_DIR}/tftrun.pc
        DESTINATION ${TFTRUN_PKG_CONFIG_DIR} COMPONENT libtftrun-dev)

# The plugins of this tree look for the package too, and find that they have all of it already.
set(TFTRUN_IN_TREE ON)
set(config_directory ${CMAKE_INSTALL_LIBDIR}/cmake/tftrun)
set(tftrun_DIR ${PROJECT_BINARY_DIR}/${config_directory})
path_to_prefix(${config_directory} prefix_from_config)
configure_file(cmake/tftrunConfig.cmake.in ${tftrun_DIR}/tftrunConfig.cmake @ONLY)
write_basic_package_version_file(${tftrun_DIR}/tftrunConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${tftrun_DIR}/tftrunConfig.cmake ${tftrun_DIR}/tftrunConfigVersion.cmake cmake/Plugin.cmake cmake/Embed.cmake
        DESTINATION ${config_directory} COMPONENT libtftrun-dev)
