// A stand-in for libcudart.so.13, which hands each call to the warpproof that started the program.
//
// On x86-64 and AArch64, integers, pointers and structs of up to 16 bytes are passed as a sequence of words. So one
// stub serves every function that takes only those, and warpproof reads as many words as that function has.
#include "channel.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

thread_local int last_error;

namespace {

constexpr int INITIALIZATION_ERROR = 3, NOT_READY = 600;

struct Call {
    char name[64];  // Empty for the result of a function that warpproof asked for.
    uint64_t thread;
    Arguments arguments;
    void* frames[FRAMES];
};

struct Answer {
    uint64_t (*function)(uint64_t, uint64_t, uint64_t);  // If null, the call is over, and words[0] is its result.
    uint64_t words[3];
};

int channel = -1;
pid_t owner;
pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
thread_local void* launch_frames[FRAMES];
thread_local bool has_launch_frames;

template <typename Move, typename Bytes>
void move_all(Move move, Bytes* bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = move(channel, (char*)bytes + done, size - done);
        if (count > 0) done += count;
        else if (count == 0 || errno != EINTR) _exit(1);  // warpproof has gone.
    }
}

// Through the program's own buffer, so that the text keeps its place among the host's.
uint64_t print(uint64_t size) {
    char* text = (char*)malloc(size);
    move_all(read, text, size);
    fwrite(text, 1, size, stdout);
    free(text);
    return 0;
}

// Another thread may be blocked on standard input, whose lock fflush(NULL) would wait for.
uint64_t flush() { return fflush(stdout); }

void on_crash(int number, siginfo_t* info, void* context) {
    mcontext_t* registers = &((ucontext_t*)context)->uc_mcontext;
    if (info->si_code > 0) send("crash", {(uint64_t)info->si_addr, (uint64_t)registers, sizeof *registers});
    signal(number, SIG_DFL);
    raise(number);
}

int note_base(dl_phdr_info* object, size_t, void* base) { return *(uint64_t*)base = object->dlpi_addr, 1; }

__attribute__((constructor)) void start() {
    int memory;
    unsigned long size;
    const char* given = getenv("WARPPROOF_CHANNEL");
    if (!given || sscanf(given, "%d %d %lu", &channel, &memory, &size) != 3) return;
    // Programs that this one starts are not served.
    unsetenv("WARPPROOF_CHANNEL");
    // The first two are this library and the driver's stand-in.
    const char* others = strchr(strchr(getenv("LD_PRELOAD"), ' ') + 1, ' ');
    others ? setenv("LD_PRELOAD", others + 1, 1) : unsetenv("LD_PRELOAD");
    fcntl(channel, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    owner = getpid();
    void* window = mmap(nullptr, size, PROT_NONE, MAP_SHARED | MAP_NORESERVE, memory, 0);
    madvise(window, size, MADV_DONTDUMP);
    close(memory);
    uint64_t base = 0;
    dl_iterate_phdr(note_base, &base);
    send("start", {base, (uint64_t)window, (uint64_t)mprotect, (uint64_t)print, (uint64_t)flush});
    struct sigaction action = {};
    action.sa_sigaction = on_crash, action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, nullptr);
    sigaction(SIGBUS, &action, nullptr);
}

}  // namespace

void note_launch_place() {
    memset(launch_frames, 0, sizeof launch_frames);
    has_launch_frames = backtrace(launch_frames, FRAMES);
}

uint64_t send(const char* name, const Arguments& arguments) {
    // As on a GPU, the child of a fork cannot use CUDA.
    if (getpid() != owner) return INITIALIZATION_ERROR;
    Call call = {{}, (uint64_t)syscall(SYS_gettid), arguments, {}};
    strncpy(call.name, name, sizeof call.name - 1);
    if (has_launch_frames && strstr(name, "LaunchKernel")) {
        memcpy(call.frames, launch_frames, sizeof call.frames);
        has_launch_frames = false;
    } else {
        backtrace(call.frames, FRAMES);
    }
    Answer answer;
    pthread_mutex_lock(&turn);
    for (;;) {
        move_all(write, &call, sizeof call);
        move_all(read, &answer, sizeof answer);
        if (!answer.function) break;
        call.name[0] = 0;
        call.arguments.words[0] = answer.function(answer.words[0], answer.words[1], answer.words[2]);
    }
    pthread_mutex_unlock(&turn);
    return answer.words[0];
}

int noted(int error) {
    if (error && error != NOT_READY) last_error = error;
    return error;
}

int checked(const char* name, const Arguments& arguments) { return noted(send(name, arguments)); }

// Weak, so that those in adapters.cpp take their place.
using Word = uint64_t;
#define FORWARDED(NAME)                                                                                      \
    EXPORTED __attribute__((weak)) int NAME(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h,  \
                                            Word i, Word j, Word k, Word l) {                                \
        return checked(#NAME, {a, b, c, d, e, f, g, h, i, j, k, l});                                         \
    }
#include "names.inc"
