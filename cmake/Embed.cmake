# Writes the files INPUTS to OUTPUT as one C string called SYMBOL.
set(bytes "")
foreach(input IN LISTS INPUTS)
    file(READ ${input} hex HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," hex "${hex}")
    string(APPEND bytes "${hex}\n")
endforeach()
file(WRITE ${OUTPUT} "const char ${SYMBOL}[] = {\n${bytes}0};\n")
