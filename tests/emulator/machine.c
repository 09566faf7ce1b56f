#include "machine.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_IMAGE = 200, NO_BINARY_FOR_CARD = 209, UNSUPPORTED_PTX = 222, UNKNOWN = 999, MOST_CARDS = 8 };

/* Gives the count. */
static int read_list(const char *text, int64_t *out_items)
{
    int count = 0;
    for (char *end = NULL; text && count < MOST_CARDS; text = *end == ',' ? end + 1 : NULL) {
        out_items[count] = strtoll(text, &end, 10);
        if (end == text) break;
        count++;
    }
    return count;
}

static int64_t list_item(const char *variable, int64_t index, int64_t fallback)
{
    int64_t items[MOST_CARDS];
    int count = read_list(getenv(variable), items);
    return count ? items[tft_min(index, count - 1)] : fallback;
}

int64_t machine_number(const char *variable, int64_t fallback)
{
    return list_item(variable, 0, fallback);
}

int64_t machine_neighbour_bytes(int64_t launches)
{
    int64_t items[MOST_CARDS] = {0, 0, INT64_MAX};
    read_list(getenv("EMULATED_NEIGHBOUR"), items);
    return launches >= items[1] && launches < items[2] ? items[0] : 0;
}

int machine_card_count(void)
{
    int64_t items[MOST_CARDS];
    int installed = (int)tft_max(read_list(getenv("EMULATED_COMPUTE"), items), 1);
    if (!getenv("CUDA_VISIBLE_DEVICES")) return installed;
    int listed = read_list(getenv("CUDA_VISIBLE_DEVICES"), items);
    int count = 0;
    while (count < listed && items[count] >= 0 && items[count] < installed) count++;
    return count;
}

static int card_number(const char *variable, int device, int fallback)
{
    return (int)list_item(variable, list_item("CUDA_VISIBLE_DEVICES", device, device), fallback);
}

int machine_compute(int device)
{
    return card_number("EMULATED_COMPUTE", device, 90);
}

/* The most that a block may ask for, from NVIDIA's tables. */
static int shared_kilobytes(int compute)
{
    if (compute < 70) return 48;
    if (compute < 75) return 96;
    if (compute == 75) return 64;
    if (compute == 80 || compute == 87) return 163;
    return compute >= 90 && compute < 120 ? 227 : 99;
}

int machine_attribute(int device, int attribute)
{
    switch (attribute) {
    case 13:
        return 1500000;
    case 16:
        return card_number("EMULATED_MULTIPROCESSORS", device, 8);
    case 17:
        return getenv("EMULATED_WATCHDOG") != NULL;
    case 39:
        return 2048;
    case 75:
        return machine_compute(device) / 10;
    case 76:
        return machine_compute(device) % 10;
    case 97:
        return shared_kilobytes(machine_compute(device)) << 10;
    default:
        return -1;
    }
}

int machine_failure(const char *function)
{
    static int64_t calls;
    const char *failing = getenv("EMULATED_FAIL");
    if (!failing) return 0;
    size_t length = strcspn(failing, ":");
    if (*failing != '*' && (strlen(function) != length || strncmp(failing, function, length) != 0)) return 0;
    char *rest = NULL;
    int status = failing[length] ? (int)strtol(failing + length + 1, &rest, 10) : UNKNOWN;
    int64_t skipped = rest && *rest ? strtoll(rest + 1, &rest, 10) : 0;
    int64_t failures = rest && *rest ? strtoll(rest + 1, NULL, 10) : INT64_MAX;
    int64_t index = calls++ - skipped;
    if (index == 0) fprintf(stderr, "emulator: %s fails\n", function);
    return index >= 0 && index < failures ? status : 0;
}

static bool is_cubin(const char *image)
{
    return memcmp(image, ELFMAG, SELFMAG) == 0;
}

/* From version 8 of NVIDIA's ELF files, the target is the second byte of the flags. */
static int cubin_target(const char *image)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    return (int)(header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xFF);
}

static int check_machine_code(int compute, int target)
{
    return target / 10 == compute / 10 && target <= compute ? 0 : NO_BINARY_FOR_CARD;
}

int machine_check_image(int device, const char *image)
{
    int compute = machine_compute(device);
    if (is_cubin(image)) return check_machine_code(compute, cubin_target(image));
    if (memcmp(image, EMULATED_MAGIC, 4) == 0) {
        const emulated_image *header = (const emulated_image *)image;
        if (!header->ptx_version) return check_machine_code(compute, header->target);
        if (header->ptx_version > machine_number("EMULATED_DRIVER", 13000)) return UNSUPPORTED_PTX;
        return header->target <= compute ? 0 : NO_BINARY_FOR_CARD;
    }
    const char *target = strstr(image, ".target sm_");
    char *end = NULL;
    if (!target) return INVALID_IMAGE;
    return strtol(target + strlen(".target sm_"), &end, 10) <= compute && *end != 'a' ? 0 : NO_BINARY_FOR_CARD;
}

/* From compute 9.0 the section also holds a kilobyte of the system's, which the limit leaves room for. */
int machine_static_shared_bytes(int device, const char *image)
{
    if (!is_cubin(image)) return 0;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + header->e_shoff);
    const char *names = image + sections[header->e_shstrndx].sh_offset;
    int64_t bytes = 0;
    for (int i = 0; i < header->e_shnum; i++) {
        const char *name = names + sections[i].sh_name;
        if (strncmp(name, ".nv.shared.", 11) == 0 && !strstr(name, ".reserved")) bytes += (int64_t)sections[i].sh_size;
    }
    return (int)tft_max(bytes - (machine_compute(device) >= 90 ? 1024 : 0), 0);
}
