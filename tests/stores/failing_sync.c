/* Preloaded, it fails as many syncs as the variable SYNCS_TO_FAIL says, and counts it down. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int descriptor) {
    char *wanted = getenv("SYNCS_TO_FAIL"), left[16];
    if (!wanted || atoi(wanted) <= 0) return syscall(SYS_fsync, descriptor);
    snprintf(left, sizeof left, "%d", atoi(wanted) - 1);
    setenv("SYNCS_TO_FAIL", left, 1);
    errno = EIO;
    return -1;
}

int fdatasync(int descriptor) { return fsync(descriptor); }
