// A stand-in for libcuda.so.1, with the calls of CUDA 12.0 that rcutorch makes. init.lua lists its settings.
//
// Device memory is host memory, and copies and sets take place at once. Kernels do not run: a launch is only checked
// against the posed card's limits. What a real driver would refuse, or crash on, also gets a line on stderr.
#define _GNU_SOURCE
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "image.h"

enum {
    SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, DEVICE_UNAVAILABLE = 46, NO_DEVICE = 100,
    INVALID_DEVICE = 101, INVALID_CONTEXT = 201, NO_BINARY_FOR_GPU = 209, UNSUPPORTED_PTX_VERSION = 222,
    INVALID_HANDLE = 400, NOT_FOUND = 500, NOT_READY = 600, LAUNCH_OUT_OF_RESOURCES = 701,
    PEER_ACCESS_ALREADY_ENABLED = 704, NOT_SUPPORTED = 801,
};
enum { MAX_CARDS = 8, MAX_NAMES = 1024, DEFAULT_SHARED_BYTES = 48 << 10 };

// A card is also its own context.
typedef struct { int architecture, peers; size_t used_bytes; } Card;

static Card cards[MAX_CARDS];
static int card_count, driver_version, busy_card, is_lagging, is_started;
static size_t total_bytes;
static long answer;
static _Thread_local Card* current;

// Counts and failures, by the name of a call or of a kernel.

typedef struct { char* name; long calls, first_failure, failures; int status; } Tally;

static Tally tallies[MAX_NAMES];
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void unlock(int* unused) { (void)unused, pthread_mutex_unlock(&lock); }
#define LOCKED __attribute__((cleanup(unlock))) int held = pthread_mutex_lock(&lock)

static Tally* tally(const char* name) {
    Tally* found = tallies;
    while (found->name && strcmp(found->name, name)) found++;
    if (found == tallies + MAX_NAMES - 1) abort();
    if (!found->name) found->name = strdup(name);
    return found;
}

// Counts a call, and returns the status that it is to fail with, if any.
int stand_in_enter(const char* name) {
    LOCKED;
    Tally* own = tally(name);
    long since = own->calls++ - own->first_failure;
    return since >= 0 && since < own->failures ? own->status : SUCCESS;
}

long stand_in_calls(const char* name) {
    LOCKED;
    return tally(name)->calls;
}

void stand_in_fail(const char* name, int status, long after, long times) {
    LOCKED;
    Tally* own = tally(name);
    own->status = status, own->first_failure = own->calls + after, own->failures = times;
}

static long setting(const char* name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

__attribute__((constructor)) static void read_settings(void) {
    char *list = getenv("STAND_IN_CARDS") ?: "90", name[64];
    for (int sm; card_count < MAX_CARDS && (sm = strtol(list, &list, 10)); list += *list == ',')
        cards[card_count++].architecture = sm;
    driver_version = setting("STAND_IN_DRIVER", 13000);
    total_bytes = setting("STAND_IN_MEBIBYTES", 16 << 10) << 20;
    busy_card = setting("STAND_IN_BUSY", 0);
    answer = setting("STAND_IN_ANSWER", 0);
    is_lagging = setting("STAND_IN_LAG", 0);
    int status;
    if (sscanf(getenv("STAND_IN_FAIL") ?: "", "%63[^:]:%d", name, &status) == 2)
        stand_in_fail(name, status, 0, 1L << 62);
}

static int complain(int status, const char* call, const char* format, ...) {
    char text[256];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fprintf(stderr, "stand-in: %s: %s\n", call, text);
    return status;
}

#define TRY(call) do { int status_ = (call); if (status_) return status_; } while (0)
#define DEMAND(holds, status, ...) do { if (!(holds)) return complain(status, __func__, __VA_ARGS__); } while (0)
#define ENTER LOCKED; TRY(stand_in_enter(__func__))
#define STARTED ENTER; DEMAND(is_started, NOT_INITIALIZED, "before cuInit")
#define ON_CARD(device) STARTED; DEMAND(device >= 0 && device < card_count, INVALID_DEVICE, "no card %d", device)
#define BOUND STARTED; DEMAND(current, INVALID_CONTEXT, "no context is bound")

// All that has been handed out and not given back, by address.

typedef enum { PINNED = 1, DEVICE = 2, STREAM, EVENT, TEXTURE, GRAPH, EXECUTABLE, KINDS } Kind;
typedef struct {
    char* start; size_t bytes; Kind kind; Card* card; long waits_before; int is_non_blocking; struct Graph* capture;
} Thing;

static void* things;
static long live[KINDS], waits = 1, captures;

static int by_range(const void* one, const void* other) {
    const Thing *a = one, *b = other;
    return a->start + a->bytes <= b->start ? -1 : b->start + b->bytes <= a->start;
}

static Thing* thing_at(const void* address) {
    Thing** found = tfind(&(Thing){.start = (char*)address, .bytes = 1}, &things, by_range);
    return found ? *found : NULL;
}

static int is_a(Kind kind, const void* address, size_t bytes) {
    Thing* found = thing_at(address);
    return found && found->kind == kind && bytes <= (size_t)(found->start + found->bytes - (char*)address);
}

static int make(Kind kind, size_t bytes, void** made) {
    if (kind == DEVICE && bytes > total_bytes - current->used_bytes) return OUT_OF_MEMORY;
    // Pages that are never touched cost nothing, so tensors may be as large as on a real card.
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char* start = kind <= DEVICE ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0) : malloc(bytes);
    if (start == MAP_FAILED) return bytes ? OUT_OF_MEMORY : INVALID_VALUE;
    Thing* thing = malloc(sizeof *thing);
    *thing = (Thing){.start = *made = start, .bytes = bytes, .kind = kind, .card = current};
    tsearch(thing, &things, by_range);
    live[kind] += kind <= DEVICE ? bytes : 1;
    if (kind == DEVICE) current->used_bytes += bytes;
    return SUCCESS;
}

static int destroy(Kind kind, void* start) {
    Thing* thing = thing_at(start);
    DEMAND(thing && thing->kind == kind && thing->start == start, INVALID_VALUE, "%p is no live kind %d", start, kind);
    tdelete(thing, &things, by_range);
    live[kind] -= kind <= DEVICE ? thing->bytes : 1;
    if (kind == DEVICE) thing->card->used_bytes -= thing->bytes;
    if (kind <= DEVICE) munmap(start, thing->bytes); else free(start);
    free(thing);
    return SUCCESS;
}

// Bytes of memory, or the number of handles.
long stand_in_live(int kind) {
    LOCKED;
    return live[kind];
}

// 0 to 2 are the default stream's names.
static int is_stream(void* stream) {
    return (uintptr_t)stream <= 2 || (is_a(STREAM, stream, 1) && thing_at(stream)->card == current);
}

static struct Graph* capture_in(void* stream) { return is_a(STREAM, stream, 1) ? thing_at(stream)->capture : NULL; }

#define MAY_BE_CAPTURED(stream) BOUND; DEMAND(is_stream(stream), INVALID_HANDLE, "not a live stream of the bound card")
#define IN_STREAM(stream) MAY_BE_CAPTURED(stream); DEMAND(!capture_in(stream), NOT_SUPPORTED, "during a capture")
#define DEVICE_RANGE(start, bytes) \
    DEMAND(!bytes || is_a(DEVICE, start, bytes), INVALID_VALUE, "%zu bytes at %p are not allocated", bytes, start)
#define LIVE_EVENT(event) DEMAND(is_a(EVENT, event, 1), INVALID_HANDLE, "not a live event")

// The driver, its cards and their contexts.

int cuGetErrorString(int status, const char** text) {
    *text = status == DEVICE_UNAVAILABLE ? "the device is busy or unavailable" : "posed by the stand-in";
    return SUCCESS;
}

// The real NVRTC asks for the driver's private functions, to use its cache, and manages without them.
int cuGetExportTable(const void** table, const void* name) { return NOT_FOUND; }
int cuDriverGetVersion(int* version) { ENTER; *version = driver_version; return SUCCESS; }

int cuInit(unsigned flags) {
    ENTER;
    is_started = card_count > 0;
    return flags ? INVALID_VALUE : is_started ? SUCCESS : NO_DEVICE;
}

int cuDeviceGetCount(int* count) { STARTED; *count = card_count; return SUCCESS; }
int cuDeviceGet(int* device, int ordinal) { ON_CARD(ordinal); *device = ordinal; return SUCCESS; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { ON_CARD(device); *bytes = total_bytes; return SUCCESS; }

int cuDeviceGetName(char* name, int room, int device) {
    ON_CARD(device);
    snprintf(name, room, "Stand-in");
    return SUCCESS;
}

// The most that a block can ask for, from the table of compute capabilities in CUDA's programming guide.
static int shared_bytes(const Card* card) {
    int sm = card->architecture;
    return (sm < 80 ? 64 : sm == 80 ? 163 : sm >= 90 && sm < 120 ? 227 : 99) << 10;
}

int cuDeviceGetAttribute(int* value, int which, int device) {
    ON_CARD(device);
    int sm = cards[device].architecture, is_large = shared_bytes(&cards[device]) > 99 << 10;
    switch (which) {
        case 1: *value = 1024; break;                                        // threads per block
        case 8: *value = DEFAULT_SHARED_BYTES; break;
        case 10: *value = 32; break;                                         // threads per warp
        case 12: *value = 65536; break;                                      // registers per block
        case 14: *value = 512; break;                                        // alignment of textures
        case 16: *value = sm < 80 ? 40 : 132; break;                         // multiprocessors
        case 39: *value = sm < 80 ? 1024 : is_large ? 2048 : 1536; break;    // threads per multiprocessor
        case 69: *value = 1 << 28; break;                                    // elements of a texture
        case 75: *value = sm / 10; break;
        case 76: *value = sm % 10; break;
        case 97: *value = shared_bytes(&cards[device]); break;
        default: *value = 0;
    }
    return SUCCESS;
}

int cuDevicePrimaryCtxRetain(Card** context, int device) {
    ON_CARD(device);
    if (device + 1 == busy_card) return DEVICE_UNAVAILABLE;
    *context = &cards[device];
    return SUCCESS;
}

int cuCtxGetCurrent(Card** context) { STARTED; *context = current; return SUCCESS; }
int cuCtxSetCurrent(Card* context) { STARTED; current = context; return SUCCESS; }
int cuDeviceCanAccessPeer(int* able, int device, int peer) { ON_CARD(device); *able = device != peer; return SUCCESS; }

int cuCtxSynchronize(void) {
    BOUND;
    DEMAND(!captures, NOT_SUPPORTED, "a stream is being captured");
    waits++;
    return SUCCESS;
}

int cuCtxEnablePeerAccess(Card* peer, unsigned flags) {
    BOUND;
    DEMAND(peer != current && !flags, INVALID_VALUE, "a card is not its own peer");
    int before = current->peers;
    current->peers |= 1 << (peer - cards);
    return current->peers == before ? PEER_ACCESS_ALREADY_ENABLED : SUCCESS;
}

// Memory. Like the fractions of a card that clouds rent out, these cards have no memory pools.

int cuMemAlloc_v2(void** start, size_t bytes) { BOUND; return make(DEVICE, bytes, start); }
int cuMemFree_v2(void* start) { BOUND; waits++; return destroy(DEVICE, start); }
int cuMemHostAlloc(void** start, size_t bytes, unsigned flags) { BOUND; return make(PINNED, bytes, start); }
int cuMemFreeHost(void* start) { BOUND; return destroy(PINNED, start); }

int cuMemGetInfo_v2(size_t* unused, size_t* total) {
    BOUND;
    *unused = total_bytes - current->used_bytes, *total = total_bytes;
    return SUCCESS;
}

int cuPointerGetAttributes(unsigned count, const int* which, unsigned** values, void* address) {
    enum { MEMORY_TYPE = 2 };
    STARTED;
    Thing* found = thing_at(address);
    for (unsigned i = 0; i < count; i++) *values[i] = which[i] == MEMORY_TYPE && found ? found->kind : 0;
    return SUCCESS;
}

int cuMemsetD8Async(void* to, unsigned char value, size_t bytes, void* stream) {
    IN_STREAM(stream);
    DEVICE_RANGE(to, bytes);
    memset(to, value, bytes);
    return SUCCESS;
}

int cuMemcpyHtoDAsync_v2(void* to, void* from, size_t bytes, void* stream) {
    IN_STREAM(stream);
    DEVICE_RANGE(to, bytes);
    memcpy(to, from, bytes);
    return SUCCESS;
}

int cuMemcpyDtoHAsync_v2(void* to, void* from, size_t bytes, void* stream) {
    IN_STREAM(stream);
    DEVICE_RANGE(from, bytes);
    memcpy(to, from, bytes);
    for (size_t word = 0; answer && word < bytes / 8; word++) memcpy((char*)to + 8 * word, &answer, 8);
    return SUCCESS;
}

static int copy_on_cards(void* to, void* from, size_t bytes) {
    DEVICE_RANGE(to, bytes);
    DEVICE_RANGE(from, bytes);
    memmove(to, from, bytes);
    return SUCCESS;
}

int cuMemcpyDtoDAsync_v2(void* to, void* from, size_t bytes, void* stream) {
    IN_STREAM(stream);
    return copy_on_cards(to, from, bytes);
}

int cuMemcpyPeerAsync(void* to, Card* to_card, void* from, Card* from_card, size_t bytes, void* stream) {
    IN_STREAM(stream);
    return copy_on_cards(to, from, bytes);
}

int cuTexObjectCreate(void** texture, void* resource, void* way, void* view) {
    BOUND;
    return make(TEXTURE, 1, texture);
}

int cuTexObjectDestroy(void* texture) { BOUND; return destroy(TEXTURE, texture); }

// Streams and events. On a lagging card an event is not passed until the host has waited for something.

int cuStreamCreate(void** stream, unsigned flags) {
    BOUND;
    TRY(make(STREAM, 1, stream));
    thing_at(*stream)->is_non_blocking = flags;
    return SUCCESS;
}

int cuStreamDestroy_v2(void* stream) { STARTED; return destroy(STREAM, stream); }
int cuStreamSynchronize(void* stream) { IN_STREAM(stream); waits++; return SUCCESS; }

int cuStreamWaitEvent(void* stream, void* event, unsigned flags) {
    IN_STREAM(stream);
    LIVE_EVENT(event);
    return SUCCESS;
}

int cuEventCreate(void** event, unsigned flags) { BOUND; return make(EVENT, 1, event); }
int cuEventDestroy_v2(void* event) { STARTED; return destroy(EVENT, event); }
int cuEventSynchronize(void* event) { STARTED; LIVE_EVENT(event); waits++; return SUCCESS; }
int cuEventElapsedTime(float* milliseconds, void* from, void* to) { STARTED; *milliseconds = 1; return SUCCESS; }

int cuEventRecord(void* event, void* stream) {
    IN_STREAM(stream);
    LIVE_EVENT(event);
    DEMAND(thing_at(event)->card == current, INVALID_HANDLE, "the event is another card's");
    thing_at(event)->waits_before = waits;
    return SUCCESS;
}

int cuEventQuery(void* event) {
    STARTED;
    LIVE_EVENT(event);
    return is_lagging && thing_at(event)->waits_before == waits ? NOT_READY : SUCCESS;
}

// Kernels.

typedef struct Function { struct Function* next; char* name; Card* card; Needs needs; int allowed_bytes; } Function;
typedef struct { char* image; Card* card; Function* functions; } Module;

int cuModuleLoadData(Module** module, const char* image) {
    BOUND;
    Target target = target_of(image);
    int card = current->architecture;
    DEMAND(target.architecture <= card && (target.is_ptx || target.architecture / 10 == card / 10), NO_BINARY_FOR_GPU,
           "code for sm_%d on sm_%d", target.architecture, card);
    DEMAND(target.is_ptx ? target.release <= driver_version : target.release / 1000 <= driver_version / 1000,
           UNSUPPORTED_PTX_VERSION, "code of CUDA %d on a driver for %d", target.release, driver_version);
    stand_in_enter(target.is_ptx ? "PTX" : "CUBIN");
    *module = malloc(sizeof **module);
    **module = (Module){.image = memcpy(malloc(target.bytes), image, target.bytes), .card = current};
    return SUCCESS;
}

int cuModuleUnload(Module* module) {
    BOUND;
    for (Function *function = module->functions, *next; function; function = next) {
        next = function->next;
        free(function->name);
        free(function);
    }
    free(module->image);
    free(module);
    return SUCCESS;
}

int cuModuleGetFunction(Function** function, Module* module, const char* name) {
    BOUND;
    for (*function = module->functions; *function; *function = (*function)->next)
        if (!strcmp((*function)->name, name)) return SUCCESS;
    Needs needs;
    if (!read_needs(module->image, name, &needs)) return NOT_FOUND;
    *function = malloc(sizeof **function);
    int allowed_bytes = DEFAULT_SHARED_BYTES - needs.shared_bytes;
    **function = (Function){module->functions, strdup(name), module->card, needs, allowed_bytes};
    module->functions = *function;
    return SUCCESS;
}

int cuFuncGetAttribute(int* value, int which, Function* function) {
    enum { SHARED_BYTES = 1 };
    STARTED;
    DEMAND(which == SHARED_BYTES, NOT_SUPPORTED, "attribute %d is not posed", which);
    *value = function->needs.shared_bytes;
    return SUCCESS;
}

int cuFuncSetAttribute(Function* function, int which, int bytes) {
    enum { MAX_DYNAMIC_SHARED_BYTES = 8 };
    STARTED;
    DEMAND(which == MAX_DYNAMIC_SHARED_BYTES, NOT_SUPPORTED, "attribute %d is not posed", which);
    DEMAND(bytes >= 0 && function->needs.shared_bytes + bytes <= shared_bytes(function->card), INVALID_VALUE,
           "%s cannot have %d + %d bytes of shared memory", function->name, function->needs.shared_bytes, bytes);
    function->allowed_bytes = bytes;
    return SUCCESS;
}

typedef struct { unsigned grid[3], block[3], shared_bytes; } Shape;

static int check_launch(const Function* function, const Shape* launch) {
    const char* name = function->name;
    const unsigned *grid = launch->grid, *block = launch->block;
    const Needs* needs = &function->needs;
    double threads = 1.0 * block[0] * block[1] * block[2];
    DEMAND(function->card == current, INVALID_HANDLE, "%s was loaded on another card", name);
    DEMAND(grid[0] - 1 < INT32_MAX && grid[1] - 1 < 65535 && grid[2] - 1 < 65535, INVALID_VALUE,
           "%s has a grid of %u x %u x %u", name, grid[0], grid[1], grid[2]);
    DEMAND(threads >= 1 && threads <= needs->max_threads && block[2] <= 64, INVALID_VALUE,
           "%s has a block of %u x %u x %u", name, block[0], block[1], block[2]);
    // Registers are dealt out in eights, to four warps at a time.
    DEMAND(((int)threads + 127) / 128 * 128 * ((needs->registers + 7) / 8 * 8) <= 65536, LAUNCH_OUT_OF_RESOURCES,
           "%s has %g threads of %d registers", name, threads, needs->registers);
    DEMAND(launch->shared_bytes <= (unsigned)function->allowed_bytes, INVALID_VALUE,
           "%s has %d + %u bytes of shared memory", name, needs->shared_bytes, launch->shared_bytes);
    DEMAND(needs->parameter_bytes <= (driver_version < 12010 ? 4096 : 32764), INVALID_VALUE,
           "%s has %d bytes of parameters", name, needs->parameter_bytes);
    return SUCCESS;
}

#include "graphs.h"

typedef struct { int id, padding; char value[64]; } Attribute;
typedef struct { Shape shape; void* stream; Attribute* wishes; unsigned count; } Launch;

int cuLaunchKernelEx(const Launch* launch, Function* function, void** arguments, void** extra) {
    enum { CLUSTER_SIZE = 4, EVENT_ON_LAUNCH = 7 };
    MAY_BE_CAPTURED(launch->stream);
    TRY(check_launch(function, &launch->shape));
    for (const Attribute* each = launch->wishes; each < launch->wishes + launch->count; each++)
        DEMAND(current->architecture >= 90 || each->id < CLUSTER_SIZE || each->id > EVENT_ON_LAUNCH, NOT_SUPPORTED,
               "%s has attribute %d, which needs sm_90", function->name, each->id);
    return enqueue(launch->stream, launch_of(function, launch->shape, arguments));
}
