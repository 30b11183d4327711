// What the parts of the runtime share. process.py is the other end of the channel.
#pragma once
#include <stdint.h>

#define EXPORTED extern "C" __attribute__((visibility("default")))

constexpr int ARGUMENTS = 12, FRAMES = 16;

struct Arguments {
    uint64_t words[ARGUMENTS];
};

// Sends a call to warpproof, and does what that asks until it has the result. One thread at a time.
uint64_t send(const char* name, const Arguments& arguments);

// Likewise, for a result that is an error code. The thread keeps it as its last error.
int checked(const char* name, const Arguments& arguments);
int noted(int error);

// Makes the next call seem to come from here, where a launch is written, and not from the stub that nvcc generates.
void note_launch_place();

extern thread_local int last_error;
