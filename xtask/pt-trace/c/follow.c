// A valgrind tool that logs the code that a program runs. `log.rs` reads the log.
//
// All processes append to one file, before each system call, so causes come before their effects.

#include "pub_tool_basics.h"
#include "pub_tool_vki.h"

#include "pub_tool_aspacemgr.h"
#include "pub_tool_clientstate.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_machine.h"
#include "pub_tool_options.h"
#include "pub_tool_tooliface.h"

// Moves a descriptor out of the program's reach.
extern Int VG_(safe_fd)(Int fd);

enum kind { RUN, THREAD, EXEC, MAP, SPAWN, FORK, BORN, SIGNAL, EXIT };

static struct entry {
    UInt kind, small;
    ULong large;
} entries[1 << 16];
static UInt count;
static Int log_fd;
static ThreadId thread = 1;
static ULong fork_cookie;

// The straight code that is running. Each instruction stores its own end in `run_end`.
static Addr run_start, run_end;

static void put(enum kind kind, UInt small, ULong large) {
    if (count == 0)
        entries[count++] = (struct entry){THREAD, thread, VG_(getpid)()};
    entries[count++] = (struct entry){kind, small, large};
}

static void end_run(void) {
    if (run_end > run_start)
        put(RUN, run_end - run_start, run_start);
    run_start = run_end = 0;
}

static void flush(void) {
    end_run();
    Int len = count * sizeof *entries;
    tl_assert2(VG_(write)(log_fd, entries, len) == len, "cannot write the log");
    count = 0;
}

// Follows its entry with `text`, which fills whole entries.
static void put_text(enum kind kind, ULong large, const HChar *text) {
    UInt len = VG_(strlen)(text);
    put(kind, len, large);
    VG_(memcpy)(&entries[count], text, len);
    count += (len + sizeof *entries - 1) / sizeof *entries;
}

static VG_REGPARM(1) void begin_run(Addr start) {
    end_run();
    if (count > sizeof entries / sizeof *entries - 8)
        flush();
    run_start = run_end = start;
}

static IRSB *instrument(VgCallbackClosure *closure, IRSB *in, const VexGuestLayout *layout,
                        const VexGuestExtents *extents, const VexArchInfo *arch, IRType guest_word,
                        IRType host_word) {
    IRSB *out = deepCopyIRSBExceptStmts(in);
    Addr end = 0;
    for (Int i = 0; i < in->stmts_used; i++) {
        IRStmt *statement = in->stmts[i];
        addStmtToIRSB(out, statement);
        if (statement->tag != Ist_IMark)
            continue;
        Addr start = statement->Ist.IMark.addr;
        if (start != end) {
            IRExpr **args = mkIRExprVec_1(mkIRExpr_HWord(start));
            addStmtToIRSB(out, IRStmt_Dirty(unsafeIRDirty_0_N(1, "begin_run", begin_run, args)));
        }
        end = start + statement->Ist.IMark.len;
        IRExpr *place = mkIRExpr_HWord((HWord)&run_end);
        addStmtToIRSB(out, IRStmt_Store(Iend_LE, place, mkIRExpr_HWord(end)));
    }
    return out;
}

static void switch_to(ThreadId next, ULong blocks_done) {
    if (next != thread)
        flush();
    thread = next;
}

static void note(enum kind kind, UInt small, ULong large) {
    flush();
    put(kind, small, large);
    flush();
}

static void protected(Addr start, SizeT len, Bool reads, Bool writes, Bool executes) {
    const NSegment *segment = VG_(am_find_nsegment)(start);
    const HChar *path = executes && segment ? VG_(am_get_filename)(segment) : NULL;
    // Valgrind lends the program a page of this tool, which no recording should name.
    if (!path || VG_(am_find_nsegment)((Addr)begin_run)->ino == segment->ino)
        return;
    flush();
    put_text(MAP, start, path);
    put(MAP, len, segment->offset + (start - segment->start));
    flush();
}

static void mapped(Addr start, SizeT len, Bool reads, Bool writes, Bool executes, ULong debug) {
    protected(start, len, reads, writes, executes);
}

static void before_signal(ThreadId id, Int signal, Bool has_own_stack) {
    Addr ip = VG_(get_IP)(id);
    Bool is_fault = signal == VKI_SIGSEGV || signal == VKI_SIGBUS || signal == VKI_SIGFPE;
    // An instruction that faults has begun, but does not count.
    if (is_fault && id == thread && run_start <= ip && ip < run_end)
        run_end = ip;
    switch_to(id, 0);
    note(SIGNAL, 0, ip);
}

static void before_spawn(ThreadId parent, ThreadId child) {
    if (parent != 0)
        note(SPAWN, child, 0);
}

static void before_exit(ThreadId id) {
    switch_to(id, 0);
    note(EXIT, 0, 0);
}

static void before_fork(ThreadId id) {
    fork_cookie = (ULong)VG_(getpid)() << 32 | (UInt)(fork_cookie + 1);
    note(FORK, 0, fork_cookie);
}

static void in_child(ThreadId id) { note(BORN, 0, fork_cookie); }
static void before_syscall(ThreadId id, UInt number, UWord *args, UInt len) { flush(); }
static void after_syscall(ThreadId id, UInt number, UWord *args, UInt len, SysRes result) {}
static void finish(Int status) { flush(); }

static const HChar *log_path;
static Bool option(const HChar *arg) { return VG_STR_CLO(arg, "--log", log_path); }
static void usage(void) {}

static void start(void) {
    // Otherwise valgrind runs both sides of some branches, and takes back the wrong one.
    VG_(clo_vex_control).guest_chase = False;
    VG_(clo_vex_control).iropt_unroll_thresh = 0;
    log_fd = VG_(safe_fd)(VG_(fd_open)(log_path, VKI_O_WRONLY | VKI_O_APPEND, 0));
    put_text(EXEC, 8 * sizeof(Addr), VG_(basename)(VG_(args_the_exename)));
}

static void introduce(void) {
    VG_(details_name)("follow");
    VG_(details_description)("logs the code that runs");
    VG_(details_copyright_author)("Part of adit.");
    VG_(details_bug_reports_to)("adit");
    VG_(basic_tool_funcs)(start, instrument, finish);
    VG_(needs_command_line_options)(option, usage, usage);
    VG_(needs_syscall_wrapper)(before_syscall, after_syscall);
    VG_(track_start_client_code)(switch_to);
    VG_(track_new_mem_startup)(mapped);
    VG_(track_new_mem_mmap)(mapped);
    VG_(track_change_mem_mprotect)(protected);
    VG_(track_pre_deliver_signal)(before_signal);
    VG_(track_pre_thread_ll_create)(before_spawn);
    VG_(track_pre_thread_ll_exit)(before_exit);
    VG_(atfork)(before_fork, NULL, in_child);
}

VG_DETERMINE_INTERFACE_VERSION(introduce)
