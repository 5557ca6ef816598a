/* Preloaded into an anchor: once the file $OVERRUN_WHEN exists, one period is lost and libasound reports an overrun. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

typedef long reader(void *pcm, void *buffer, unsigned long frames);

long snd_pcm_readi(void *pcm, void *buffer, unsigned long frames) {
    reader *real = dlsym(dlopen("libasound.so.2", RTLD_LAZY), "snd_pcm_readi");
    long got = real(pcm, buffer, frames);
    return unlink(getenv("OVERRUN_WHEN")) == 0 ? -EPIPE : got;
}
