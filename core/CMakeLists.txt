file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(tftrun SHARED ${sources})
file(RELATIVE_PATH graphs_from_library /${CMAKE_INSTALL_LIBDIR} /${TFTRUN_GRAPH_DIR})
target_compile_definitions(tftrun PRIVATE
    TFT_VERSION_TEXT="${PROJECT_VERSION}" TFT_GRAPHS_FROM_LIBRARY="${graphs_from_library}")
target_include_directories(tftrun PUBLIC include)
target_link_libraries(tftrun PRIVATE PkgConfig::YAML Threads::Threads ${CMAKE_DL_LIBS} m)
set_target_properties(tftrun PROPERTIES
    SOVERSION ${TFTRUN_ABI_MAJOR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
install(TARGETS tftrun LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/tftrun DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

file(RELATIVE_PATH prefix_from_pkg_config /${CMAKE_INSTALL_DATADIR}/pkgconfig /)
string(REGEX REPLACE "/$" "" prefix_from_pkg_config ${prefix_from_pkg_config})
configure_file(${PROJECT_SOURCE_DIR}/cmake/tftrun.pc.in tftrun.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tftrun.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
