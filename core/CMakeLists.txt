pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(tftrun SHARED ${sources})
file(RELATIVE_PATH graphs_from_library /${CMAKE_INSTALL_LIBDIR} /${TFTRUN_GRAPH_DIR})
target_compile_definitions(tftrun PRIVATE
    TFT_VERSION_TEXT="${PROJECT_VERSION}" TFT_GRAPHS_FROM_LIBRARY="${graphs_from_library}")
target_include_directories(tftrun PUBLIC include)
target_link_libraries(tftrun PRIVATE PkgConfig::YAML Threads::Threads ${CMAKE_DL_LIBS} m)
# Jansson, which the host may go on using, keeps the address of tft_watched_malloc.
target_link_options(tftrun PRIVATE LINKER:-z,nodelete)

# The file is libtftrun.so.MAJOR.MINOR, by the ABI's version.
file(STRINGS include/tftrun/plugin.h abi_minor REGEX "^#define TFT_ABI_MINOR ")
string(REGEX MATCH "[0-9]+$" abi_minor "${abi_minor}")
set_target_properties(tftrun PROPERTIES
    SOVERSION ${TFTRUN_ABI_MAJOR}
    VERSION ${TFTRUN_ABI_MAJOR}.${abi_minor}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})

install(TARGETS tftrun LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
        COMPONENT libtftrun${TFTRUN_ABI_MAJOR} NAMELINK_COMPONENT libtftrun-dev)
install(DIRECTORY include/tftrun DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} COMPONENT libtftrun-dev)
