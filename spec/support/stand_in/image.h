// What a compiled image is for, and what its kernels need. An image is a CUBIN, which is an ELF file, or else text:
// PTX, or the few lines of the stand-in NVRTC. Text says nothing of needs, and passes for any kernel.
#include <elf.h>

// `release` is the compiler's CUDA, as 12080, where the image tells it.
typedef struct { int architecture, is_ptx, release; size_t bytes; } Target;
typedef struct { int shared_bytes, parameter_count, parameter_bytes, registers, max_threads; } Needs;

static int is_cubin(const char* image) { return !strncmp(image, ELFMAG, SELFMAG); }

static Target target_of(const char* image) {
    if (is_cubin(image)) {
        const Elf64_Ehdr* header = (const Elf64_Ehdr*)image;
        size_t sections_end = header->e_shoff + header->e_shnum * header->e_shentsize;
        int architecture = header->e_flags >> (header->e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff;
        return (Target){.architecture = architecture, .bytes = sections_end};
    }
    int major, minor, architecture;
    sscanf(strstr(image, "release "), "release %d.%d", &major, &minor);
    sscanf(strstr(image, ".target "), ".target sm_%d", &architecture);
    return (Target){architecture, !strstr(image, "posing as a CUBIN"), 1000 * major + 10 * minor, strlen(image) + 1};
}

static const Elf64_Shdr* section(const char* image, const char* prefix, const char* name) {
    const Elf64_Ehdr* header = (const Elf64_Ehdr*)image;
    const Elf64_Shdr* sections = (const Elf64_Shdr*)(image + header->e_shoff);
    for (const Elf64_Shdr* each = sections; each < sections + header->e_shnum; each++) {
        const char* own = image + sections[header->e_shstrndx].sh_offset + each->sh_name;
        if (!strncmp(own, prefix, strlen(prefix)) && !strcmp(own + strlen(prefix), name)) return each;
    }
    return NULL;
}

// An entry of an `.nv.info` section. In the long format, `value` is the size of `words`.
typedef struct { uint8_t format, attribute; uint16_t value; uint32_t words[]; } Entry;
enum { LONG_FORMAT = 4, MAX_THREADS = 0x05, PARAMETER = 0x17, PARAMETER_BYTES = 0x19, REGISTERS = 0x2f };

#define FOR_ENTRIES(entry, image, of) \
    for (const Entry* entry = (const Entry*)(image + of->sh_offset); \
         (char*)entry < image + of->sh_offset + of->sh_size; \
         entry += 1 + (entry->format == LONG_FORMAT ? entry->value / sizeof(Entry) : 0))

// Returns whether the image has the kernel.
static int read_needs(const char* image, const char* name, Needs* needs) {
    *needs = (Needs){.max_threads = 1024};
    if (!is_cubin(image)) return 1;
    const Elf64_Shdr *own = section(image, ".nv.info.", name), *common = section(image, ".nv.info", "");
    if (!own) return 0;
    FOR_ENTRIES(entry, image, own) {
        needs->parameter_count += entry->attribute == PARAMETER;
        if (entry->attribute == PARAMETER_BYTES) needs->parameter_bytes = entry->value;
        if (entry->attribute == MAX_THREADS) needs->max_threads = entry->words[0] * entry->words[1] * entry->words[2];
    }
    const Elf64_Sym* symbols = (const Elf64_Sym*)(image + section(image, ".symtab", "")->sh_offset);
    const char* names = image + section(image, ".strtab", "")->sh_offset;
    FOR_ENTRIES(entry, image, common) {
        if (entry->attribute == REGISTERS && !strcmp(names + symbols[entry->words[0]].st_name, name))
            needs->registers = entry->words[1];
    }
    // From sm_90 on, the section includes a kibibyte that the driver keeps for itself.
    const Elf64_Shdr* shared = section(image, ".nv.shared.", name);
    int reserved = target_of(image).architecture >= 90 ? 1024 : 0;
    if (shared && shared->sh_size) needs->shared_bytes = shared->sh_size - reserved;
    return 1;
}
