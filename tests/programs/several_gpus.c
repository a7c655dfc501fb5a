// Stands in for libEGL.so.1 and libnvidia-ml.so.1, so that llvmpipe is several GPUs to the real libraries.
// GPUS has a word for each EGL device: the number of the GPU behind it, and then any of these letters.
//   d  it does not start             b  it really draws without textures      x  it is left out of EGL's list
//   n  it tells no UUID              c  it tells no CUDA number               m  it is in MIG mode
//   l  NVML has lost it              u  NVML tells its processes and not its memory
//   f  its free memory falls at each reading
// Each GPU that is opened is added to the file GPU_LOG. With NO_NVML, NVML does not start.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct { int number; char traits[8]; } Gpu;
static Gpu gpus[32], *in_use;
static int gpu_count;

__attribute__((constructor)) static void read_gpus(void) {
  for (const char *at = getenv("GPUS"); at && *at; at = strchr(at + 1, ' '), gpu_count++)
    sscanf(at, "%d%7[a-z]", &gpus[gpu_count].number, gpus[gpu_count].traits);
}

static int is(const Gpu *gpu, char trait) { return strchr(gpu->traits, trait) != NULL; }

static void *mesa(const char *name) {
  void *(*find)(const char *) = dlsym(dlopen(REAL_EGL, RTLD_LAZY), "eglGetProcAddress");
  return find(name);
}

static unsigned eglQueryDevicesEXT(int room, Gpu **listed, int *count) {
  *count = 0;
  for (Gpu *gpu = gpus; gpu < gpus + gpu_count && (!listed || *count < room); gpu++)
    if (!is(gpu, 'x') && (++*count, listed)) listed[*count - 1] = gpu;
  return 1;
}

static const char *eglQueryDeviceStringEXT(Gpu *gpu, int what) {
  if (what != 0x3055) return NULL;
  return is(gpu, 'n') ? "EGL_NV_device_cuda" : "EGL_NV_device_cuda EGL_EXT_device_persistent_id";
}

static unsigned eglQueryDeviceAttribEXT(Gpu *gpu, int what, intptr_t *answer) {
  *answer = gpu->number;
  return what == 0x323A && !is(gpu, 'c');
}

static unsigned eglQueryDeviceBinaryEXT(Gpu *gpu, int what, int room, unsigned char *uuid, int *size) {
  memset(uuid, 0xA0 + gpu->number, *size = 16);
  return 1;
}

static void *eglGetPlatformDisplayEXT(unsigned platform, Gpu *gpu, const int *attributes) {
  FILE *log = fopen(getenv("GPU_LOG"), "a");
  fprintf(log, "%d\n", gpu->number);
  fclose(log);
  if (is(gpu, 'd') || is(gpu, 'm')) return NULL;
  if (is(gpu, 'b')) setenv("LP_PERF", "no_tex", 1), setenv("MESA_SHADER_CACHE_DISABLE", "true", 1);
  in_use = gpu;
  void *(*open_display)(unsigned, void *, const int *) = mesa("eglGetPlatformDisplayEXT");
  return open_display(0x31DD, NULL, NULL);  // surfaceless
}

static unsigned eglQueryDisplayAttribEXT(void *display, int what, Gpu **answer) { return (*answer = in_use) != NULL; }

void *eglGetProcAddress(const char *name) {
#define OURS(function) if (strcmp(name, #function) == 0) return function;
  OURS(eglQueryDevicesEXT) OURS(eglQueryDeviceStringEXT) OURS(eglQueryDeviceAttribEXT)
  OURS(eglQueryDeviceBinaryEXT) OURS(eglGetPlatformDisplayEXT) OURS(eglQueryDisplayAttribEXT)
  return mesa(name);
}

enum { DONE = 0, NOT_SUPPORTED = 3, NO_DRIVER = 9, LOST = 15 };

int nvmlInitWithFlags(unsigned flags) { return getenv("NO_NVML") ? NO_DRIVER : DONE; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = gpu_count; return DONE; }
int nvmlDeviceGetName(Gpu *gpu, char *name, unsigned room) { strcpy(name, "NVIDIA Stand-in"); return DONE; }
int nvmlDeviceGetMigMode(Gpu *gpu, unsigned *now, unsigned *next) { *now = *next = is(gpu, 'm'); return DONE; }
const char *nvmlErrorString(int code) { return "NVML failed"; }

int nvmlDeviceGetHandleByIndex_v2(int number, Gpu **handle) {
  for (*handle = gpus; (*handle)->number != number; ++*handle) {}
  return is(*handle, 'l') ? LOST : DONE;
}

int nvmlDeviceGetUUID(Gpu *gpu, char *text, unsigned room) {
  text += sprintf(text, "GPU");
  for (int i = 0; i < 16; i++) text += sprintf(text, (1 << i & 0x551) ? "-%02x" : "%02x", 0xA0 + gpu->number);
  return DONE;
}

int nvmlDeviceGetPciInfo_v3(Gpu *gpu, char *info) {
  sprintf(info + 36, "00000000:%02X:00.0", 0x10 + gpu->number);  // busId
  return DONE;
}

int nvmlDeviceGetMemoryInfo(Gpu *gpu, uint64_t *total_free_used) {
  total_free_used[0] = total_free_used[1] = 80ULL << 30;
  static int readings;
  if (is(gpu, 'f')) total_free_used[1] = total_free_used[0] / ++readings;
  return is(gpu, 'u') ? NOT_SUPPORTED : DONE;
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(Gpu *gpu, unsigned *count, uint64_t *pid_and_bytes) {
  *count = is(gpu, 'u');
  if (*count && !pid_and_bytes) return 7;  // more room is needed
  if (*count) pid_and_bytes[0] = getpid(), pid_and_bytes[1] = 9000000000ULL;
  return DONE;
}
