foreach(name tensor nn train table forecast)
    file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
    tftrun_plugin(${name} ${sources})
endforeach()

target_link_libraries(train PRIVATE PkgConfig::JANSSON PkgConfig::ZLIB)
target_link_libraries(table PRIVATE PkgConfig::JANSSON PkgConfig::ZLIB)
target_link_libraries(forecast PRIVATE PkgConfig::JANSSON)
set_source_files_properties(train/adamw_cpu.c PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno")

tftrun_embed(train adamw_source train/adamw_math.h train/adamw.cu)
tftrun_embed(forecast cut_source forecast/window.h forecast/cut.cu)
