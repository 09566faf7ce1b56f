# What is installed around the command. Whatever lists operators or options is made from the plugins that were built.
add_executable(describe describe/main.c describe/manual.c describe/operators.c describe/packages.c)
target_link_libraries(describe PRIVATE tftrun ${CMAKE_DL_LIBS})

get_property(plugins GLOBAL PROPERTY TFTRUN_PLUGINS)
string(JOIN : library_path ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR} $ENV{LD_LIBRARY_PATH})

# generate(FILE DIRECTORY COMPONENT COMMAND PROGRAM ARGUMENT... [DEPENDS FILE...]) keeps and installs what PROGRAM prints.
# A distribution's build has no RUNPATH, and the builder's own plugins must stay out.
function(generate file directory component)
    cmake_parse_arguments(PARSE_ARGV 3 given "" "" "COMMAND;DEPENDS")
    list(POP_FRONT given_COMMAND program)
    set(output ${PROJECT_BINARY_DIR}/${directory}/${file})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
    add_custom_command(
        OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} -E env --unset=TFTRUN_PLUGIN_PATH LD_LIBRARY_PATH=${library_path}
                $<TARGET_FILE:${program}> ${given_COMMAND} > ${file}
        COMMAND ${CMAKE_COMMAND} -E rename ${file} ${output}
        DEPENDS ${program} ${plugins} ${given_DEPENDS}
        VERBATIM)
    set(generated ${generated} ${output} PARENT_SCOPE)
    install(FILES ${output} DESTINATION ${directory} COMPONENT ${component})
endfunction()

foreach(plugin ${plugins})
    get_target_property(package ${plugin} TFTRUN_PACKAGE)
    list(APPEND packages ${plugin}=${package})
endforeach()
generate(packages.txt ${TFTRUN_PLUGIN_DIR} libtftrun${TFTRUN_ABI_MAJOR} COMMAND describe packages ${packages})
generate(graph.schema.json ${CMAKE_INSTALL_DATADIR}/tftrun tftrun COMMAND tftrun_command schema)

file(GLOB graphs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/*.yaml)
foreach(page tftrun.1 tftrun-graph.5)
    string(REGEX MATCH "[0-9]$" section ${page})
    set(template ${CMAKE_CURRENT_SOURCE_DIR}/man/${page}.in)
    generate(${page} ${CMAKE_INSTALL_MANDIR}/man${section} tftrun
             COMMAND describe manual ${template} ${graphs} DEPENDS ${template} ${graphs})
endforeach()
add_custom_target(descriptions ALL DEPENDS ${generated})

set(TFTRUN_ZSH_DIR ${CMAKE_INSTALL_DATADIR}/zsh/site-functions CACHE STRING "Where zsh's completion goes, below the prefix")
install(FILES completion/tftrun.zsh DESTINATION ${TFTRUN_ZSH_DIR} RENAME _tftrun COMPONENT tftrun)
install(FILES completion/tftrun.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME tftrun
        COMPONENT tftrun)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT tftrun)
