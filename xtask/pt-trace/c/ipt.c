// Decodes a raw trace with libipt.
//
//     ipt instructions|blocks|count TRACE [ADDRESS SIZE OFFSET FILE]...
//     ipt version
//
// `instructions` prints the address of each. `blocks` prints the first address, the last and the
// number of instructions of each block. `count` prints the sum of those, and the seconds it took.

#include <fcntl.h>
#include <inttypes.h>
#include <intel-pt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int checked(int status, const char *what) {
    if (status >= 0 || status == -pte_eos)
        return status;
    fprintf(stderr, "%s: %s\n", what, pt_errstr(pt_errcode(status)));
    exit(1);
}

static struct pt_config read_trace(const char *path) {
    struct pt_config config;
    pt_config_init(&config);
    int fd = open(path, O_RDONLY);
    off_t size = lseek(fd, 0, SEEK_END);
    config.begin = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (config.begin == MAP_FAILED) {
        perror(path);
        exit(1);
    }
    config.end = config.begin + size;
    // As in `clock.rs`.
    config.cpuid_0x15_eax = 2;
    config.cpuid_0x15_ebx = 168;
    config.mtc_freq = 3;
    config.nom_freq = 20;
    return config;
}

// Only sections that are in a cache get libipt's cache of blocks, and stay mapped.
static struct pt_image *read_image(char **args) {
    struct pt_image *image = pt_image_alloc(NULL);
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    checked(pt_iscache_set_limit(cache, UINT64_MAX), "cache");
    for (; args[0]; args += 4) {
        uint64_t address = strtoull(args[0], NULL, 0), size = strtoull(args[1], NULL, 0);
        int id = pt_iscache_add_file(cache, args[3], strtoull(args[2], NULL, 0), size, address);
        checked(pt_image_add_cached(image, cache, checked(id, args[3]), NULL), args[3]);
    }
    return image;
}

static void instructions(const struct pt_config *config, struct pt_image *image) {
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(config);
    checked(pt_insn_set_image(decoder, image), "image");
    for (int status = pt_insn_sync_forward(decoder); checked(status, "flow") >= 0;) {
        struct pt_event event;
        struct pt_insn instruction = {0};
        if (status & pts_event_pending) {
            status = pt_insn_event(decoder, &event, sizeof event);
            continue;
        }
        status = pt_insn_next(decoder, &instruction, sizeof instruction);
        if (instruction.iclass != ptic_error)
            printf("%" PRIx64 "\n", instruction.ip);
    }
}

static uint64_t blocks(const struct pt_config *config, struct pt_image *image, bool prints) {
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
    checked(pt_blk_set_image(decoder, image), "image");
    uint64_t count = 0;
    for (int status = pt_blk_sync_forward(decoder); checked(status, "flow") >= 0;) {
        struct pt_event event;
        struct pt_block block;
        if (status & pts_event_pending) {
            status = pt_blk_event(decoder, &event, sizeof event);
            continue;
        }
        block.ninsn = 0;
        status = pt_blk_next(decoder, &block, sizeof block);
        count += block.ninsn;
        if (prints && block.ninsn)
            printf("%" PRIx64 " %" PRIx64 " %x\n", block.ip, block.end_ip, block.ninsn);
    }
    return count;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "version") == 0) {
        struct pt_version version = pt_library_version();
        printf("%d.%d.%d\n", version.major, version.minor, version.patch);
        return 0;
    }
    if (argc < 3 || argc % 4 != 3) {
        fputs("usage: ipt instructions|blocks|count TRACE [ADDRESS SIZE OFFSET FILE]...\n", stderr);
        return 2;
    }
    struct pt_config config = read_trace(argv[2]);
    struct pt_image *image = read_image(&argv[3]);
    if (strcmp(argv[1], "instructions") == 0) {
        instructions(&config, image);
    } else if (strcmp(argv[1], "blocks") == 0) {
        blocks(&config, image, true);
    } else {
        double start = now();
        uint64_t count = blocks(&config, image, false);
        printf("%" PRIu64 " %f\n", count, now() - start);
    }
}
