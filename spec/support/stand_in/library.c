// Stand-ins for NVIDIA's other libraries. The build defines one of the names below, and MAJOR, MINOR and PATCH.
// They compute nothing. The driver's stand-in counts their calls, by name and also as "name major.minor.patch".
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int stand_in_enter(const char* name);
int stand_in_call(void* stream, void* arguments, size_t bytes);

static const int version[] = {MAJOR, MINOR, PATCH};

static inline int enter(const char* name) {
    char versioned[128];
    snprintf(versioned, sizeof versioned, "%s %d.%d.%d", name, version[0], version[1], version[2]);
    stand_in_enter(versioned);
    return stand_in_enter(name);
}

#define IDLE(name) int name() { return enter(#name); }
#define TELLS_VERSION(name) int name(int part, int* value) { *value = version[part]; return 0; }

#if defined(nvrtc)

static const int all[] = {60, 70, 75, 80, 86, 89, 90, 100, 120};
enum { RELEASE = 100 * MAJOR + MINOR, FIRST = RELEASE >= 1300 ? 2 : 0, END = RELEASE >= 1208 ? 9 : 7, TEXT = 128 };

int nvrtcVersion(int* major, int* minor) { *major = MAJOR, *minor = MINOR; return 0; }
int nvrtcGetNumSupportedArchs(int* count) { *count = END - FIRST; return 0; }
int nvrtcGetSupportedArchs(int* list) { memcpy(list, all + FIRST, sizeof(int) * (END - FIRST)); return 0; }
int nvrtcCreateProgram(char** program) { *program = calloc(TEXT, 1); return 0; }
int nvrtcDestroyProgram(char** program) { free(*program); return 0; }

int nvrtcCompileProgram(char* program, int count, const char** options) {
    enum { INVALID_OPTION = 5 };
    char kind[8] = "";
    int wanted = 0, failure = enter(__func__), known = FIRST;
    for (int i = 0; i < count; i++) sscanf(options[i], "--gpu-architecture=%7[a-z]_%d", kind, &wanted);
    while (known < END && all[known] != wanted) known++;
    const char* pose = strcmp(kind, "sm") ? "" : "// posing as a CUBIN\n";
    snprintf(program, TEXT, "// release %d.%d\n.target sm_%d\n%s", MAJOR, MINOR, wanted, pose);
    return known == END ? INVALID_OPTION : failure;
}

#define GIVES_TEXT(name) \
    int name##Size(char* program, size_t* bytes) { *bytes = strlen(program) + 1; return 0; } \
    int name(char* program, char* text) { strcpy(text, program); return 0; }
GIVES_TEXT(nvrtcGetCUBIN) GIVES_TEXT(nvrtcGetPTX) GIVES_TEXT(nvrtcGetProgramLog)

#elif defined(cublas)

TELLS_VERSION(cublasGetProperty)
IDLE(cublasSetMathMode) IDLE(cublasGemmStridedBatchedEx)

typedef struct { void *stream, *workspace; } Handle;

int cublasCreate_v2(Handle** handle) { *handle = calloc(1, sizeof(Handle)); return enter(__func__); }
int cublasDestroy_v2(Handle* handle) { free(handle); return enter(__func__); }
int cublasSetStream_v2(Handle* handle, void* stream) { *handle = (Handle){stream, NULL}; return enter(__func__); }
int cublasSetWorkspace_v2(Handle* handle, void* start) { handle->workspace = start; return enter(__func__); }

// Of each scale, only the first four bytes are noted.
int cublasGemmEx(Handle* handle, int a_turn, int b_turn, int m, int n, int k, int* alpha, void* a, int a_type,
                 int a_pitch, void* b, int b_type, int b_pitch, int* beta, void* c, int c_type, int c_pitch, int compute) {
    long all[] = {(long)handle->workspace, a_turn, b_turn, m, n, k, *alpha, (long)a, a_type, a_pitch, (long)b, b_type,
                  b_pitch, *beta, (long)c, c_type, c_pitch, compute};
    return enter(__func__) ?: stand_in_call(handle->stream, all, sizeof all);
}

#elif defined(cufft)

TELLS_VERSION(cufftGetProperty)
IDLE(cufftCreate) IDLE(cufftDestroy) IDLE(cufftSetAutoAllocation) IDLE(cufftMakePlanMany64) IDLE(cufftSetStream)
IDLE(cufftSetWorkArea) IDLE(cufftExecC2C) IDLE(cufftExecR2C) IDLE(cufftExecC2R)

#elif defined(cusolver)

TELLS_VERSION(cusolverGetProperty)
IDLE(cusolverDnCreate) IDLE(cusolverDnDestroy) IDLE(cusolverDnCreateParams) IDLE(cusolverDnDestroyParams)
IDLE(cusolverDnSetStream) IDLE(cusolverDnXpotrf_bufferSize) IDLE(cusolverDnXpotrf)
#if 10000 * MAJOR + 100 * MINOR + PATCH >= 110701
IDLE(cusolverDnXgeev_bufferSize) IDLE(cusolverDnXgeev)
#endif

#elif defined(cudnn)

// PATCH is the major version of the CUDA that it poses as built for.
TELLS_VERSION(cudnnGetProperty)
size_t cudnnGetCudartVersion(void) { return 1000 * PATCH + 90; }

#elif defined(cuda)

// The toolkit's stub, which fails every call with CUDA_ERROR_STUB_LIBRARY.
int cuInit() { return 34; }
int cuDriverGetVersion() { return 34; }

#endif
