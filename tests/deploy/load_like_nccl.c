// Loads libraries by name, as NCCL does, and prints the file that a call to each would reach.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

static void load(const char* library, const char* function) {
  Dl_info found;
  if (dlopen(library, RTLD_NOW | RTLD_GLOBAL) && dladdr(dlsym(RTLD_DEFAULT, function), &found)) {
    puts(found.dli_fname);
  } else {
    printf("%s gives no %s\n", library, function);
  }
  fflush(stdout);
}

__attribute__((constructor)) static void load_all(void) { LOADS }
