// Stands in for the drivers of Intel PT and BTS in the one process that preloads it.
//
// A tracer's event becomes a dummy. The first one's ring is plain memory, which is given the next
// TRACER_STEP bytes of the file TRACER_INPUT when it is mapped, and whenever the event is enabled.
// With TRACER_OVERFLOWS, its other ring says that some of the trace was lost. Its clock has two
// ticks in a nanosecond, unless TRACER_HAS_NO_CLOCK.

#include "fixture.h"

#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

enum { PT = 4242, BTS = 4243, BRANCH_SIZE = 24, PAGE = 4096 };

static struct event {
    uint32_t tracer;
    struct perf_event_mmap_page *page;
} events[1 << 16];

static struct {
    struct event *event;
    char *bytes;
    uint64_t written, fed;
    bool is_overwritten;
} ring;

__attribute__((constructor)) static void stay_out_of_children(void) {
    unsetenv("LD_PRELOAD");
}

static void feed(void) {
    struct perf_event_mmap_page *page = ring.event->page;
    uint64_t size = page->aux_size, lap = size - (ring.event->tracer == BTS ? size % BRANCH_SIZE : 0);
    FILE *input = fopen(getenv("TRACER_INPUT"), "r");
    MUST(input && fseek(input, ring.fed, SEEK_SET) == 0);
    for (int left = atoi(getenv("TRACER_STEP")), byte; left > 0 && (byte = getc(input)) != EOF; left--) {
        MUST(ring.is_overwritten || ring.written - page->aux_tail < size);
        ring.bytes[ring.written++ % size] = byte;
        ring.written += ring.written % size == lap ? size - lap : 0;
        ring.fed++;
    }
    fclose(input);
    __atomic_store_n(&page->aux_head, ring.is_overwritten ? ring.written % size : ring.written, __ATOMIC_RELEASE);
    fprintf(stderr, "tracer: fed %lu\n", ring.fed);
}

static long open_event(const struct perf_event_attr *asked, int pid, int cpu, int group, long flags) {
    union {
        struct perf_event_attr attr;
        char room[256];
    } copy = {0};
    memcpy(&copy, asked, asked->size);
    bool is_tracer = asked->type == PT || asked->type == BTS;
    if (is_tracer) {
        copy.attr.type = PERF_TYPE_SOFTWARE;
        copy.attr.config = PERF_COUNT_SW_DUMMY;
    }
    copy.attr.aux_output = 0;
    memset(&copy.attr.aux_sample_size, 0, 8); // and aux_action
    // No test watches the whole machine.
    long fd = REAL(syscall)(SYS_perf_event_open, &copy, pid == -1 ? 0 : pid, cpu, group, flags);
    if (fd >= 0)
        events[fd] = (struct event){.tracer = is_tracer ? asked->type : 0};
    return fd;
}

long syscall(long number, ...) {
    va_list list;
    va_start(list, number);
    long a[6];
    for (size_t i = 0; i < COUNT(a); i++)
        a[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_perf_event_open)
        return open_event((void *)a[0], a[1], a[2], a[3], a[4]);
    return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

int ioctl(int fd, unsigned long request, ...) {
    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    if (request == PERF_EVENT_IOC_SET_FILTER && events[fd].tracer) {
        fprintf(stderr, "tracer: filter is %s\n", (char *)argument);
        return 0;
    }
    if (request == PERF_EVENT_IOC_DISABLE && &events[fd] == ring.event)
        fprintf(stderr, "tracer: stopped at %lu\n", ring.fed);
    if (request == PERF_EVENT_IOC_ENABLE && &events[fd] == ring.event)
        feed();
    return REAL(ioctl)(fd, request, argument);
}

static void *memory(size_t len) {
    return REAL(mmap64)(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static struct perf_event_mmap_page *overflowed(int fd, size_t len) {
    struct {
        struct perf_event_header header;
        uint64_t offset, size, flags, thread, time, cpu, id;
    } aux = {{PERF_RECORD_AUX, 0, sizeof aux}, .flags = PERF_AUX_FLAG_TRUNCATED};
    MUST(ioctl(fd, PERF_EVENT_IOC_ID, &aux.id) == 0);
    struct perf_event_mmap_page *page = memory(len);
    memcpy((char *)page + PAGE, &aux, sizeof aux);
    page->data_head = sizeof aux;
    return page;
}

void *mmap64(void *address, size_t len, int protection, int flags, int fd, off64_t offset) {
    if (fd < 0 || !events[fd].tracer)
        return REAL(mmap64)(address, len, protection, flags, fd, offset);
    struct event *event = &events[fd];
    if (offset == 0) {
        event->page = REAL(mmap64)(address, len, protection, flags, fd, offset);
        static bool has_overflowed;
        if (getenv("TRACER_OVERFLOWS") && !has_overflowed)
            event->page = overflowed(fd, len), has_overflowed = true;
        event->page->cap_user_time_zero = !getenv("TRACER_HAS_NO_CLOCK");
        event->page->time_shift = 4, event->page->time_mult = 8, event->page->time_zero = 1000;
        return event->page;
    }
    // What the kernel asks.
    MUST(event->page->aux_offset == (uint64_t)offset && event->page->aux_size == len);
    MUST((uint64_t)offset >= event->page->data_offset + event->page->data_size);
    MUST(flags & MAP_SHARED && (len & (len - 1)) == 0);
    char *bytes = memory(len);
    if (!ring.event) {
        ring.event = event, ring.bytes = bytes, ring.is_overwritten = !(protection & PROT_WRITE);
        fprintf(stderr, "tracer: ring of %zu, %s\n", len, ring.is_overwritten ? "overwritten" : "kept");
        feed();
    }
    return bytes;
}

void *mmap(void *address, size_t len, int protection, int flags, int fd, off_t offset) {
    return mmap64(address, len, protection, flags, fd, offset);
}

// Its number may be given to a file.
int close(int fd) {
    if (fd >= 0)
        events[fd].tracer = 0;
    return REAL(close)(fd);
}
