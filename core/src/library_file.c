/* The loader maps a shared object without looking at its length, and a short one then kills the process. */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <tftrun/plugin.h>
#include <unistd.h>

static bool read_at(int descriptor, uint64_t offset, void *out_data, size_t size_bytes)
{
    return offset <= INT64_MAX && pread(descriptor, out_data, size_bytes, (off_t)offset) == (ssize_t)size_bytes;
}

static bool is_whole(int descriptor, const ElfW(Ehdr) * header, uint64_t file_bytes)
{
    for (uint64_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        if (!read_at(descriptor, header->e_phoff + i * sizeof segment, &segment, sizeof segment)) return false;
        if (segment.p_offset > file_bytes || segment.p_filesz > file_bytes - segment.p_offset) return false;
    }
    /* The sections' table is the last thing in the file, so it shows an end that was never written. */
    ElfW(Shdr) names;
    if (!header->e_shnum || header->e_shstrndx >= header->e_shnum) return true;
    return read_at(descriptor, header->e_shoff + header->e_shstrndx * sizeof names, &names, sizeof names) &&
           names.sh_type == SHT_STRTAB;
}

static tft_error *check_content(int descriptor)
{
    struct stat status;
    ElfW(Ehdr) header;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return tft_failure("it is not a regular file");
    if (!read_at(descriptor, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return tft_failure("it is not a shared library");
    if (header.e_ident[EI_CLASS] != (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32))
        return tft_failure("it was built for another kind of processor");
    return is_whole(descriptor, &header, (uint64_t)status.st_size) ? NULL
                                                                   : tft_failure("it is damaged or was cut short");
}

tft_error *tft_check_library_file(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return tft_failure("%s", strerror(errno));
    tft_error *error = check_content(descriptor);
    close(descriptor);
    return error;
}
