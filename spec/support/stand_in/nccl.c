// A stand-in for libnccl.so.2, for cards whose memory is the host's. The build defines MAJOR, MINOR and PATCH.
//
// It computes real values. Each rank leaves its part of a collective as a file in the folder STAND_IN_NCCL, and is in
// progress until it has read the others'. A rank that has died is known by the lock that it no longer holds.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

int stand_in_enter(const char* name);
int cuCtxGetCurrent(void** context);
int cuDevicePrimaryCtxRetain(void** context, int device);

enum { SUCCESS = 0, INVALID_ARGUMENT = 4, INVALID_USAGE = 5, REMOTE_ERROR = 6, IN_PROGRESS = 7 };
enum { JOIN, ALL_REDUCE, REDUCE, BROADCAST, ALL_GATHER, REDUCE_SCATTER };
enum { SUM, PRODUCT, MAX, MIN, MEAN, MAX_CALLS = 512 };

typedef struct { char name[128]; } UniqueId;
typedef struct { size_t size; unsigned magic, version; int blocking; } Config;
// What all ranks must agree on.
typedef struct { size_t count; int kind, type, how, root; } Request;
typedef struct { Request request; const char* from; char* to; } Call;

typedef struct {
    UniqueId id;
    int rank, size, is_blocking, is_ended, status;
    void* context;
    // Counts of its calls. Those that are made and not posted wait for the end of their group.
    long made, posted, finished;
    Call calls[MAX_CALLS];
} Communicator;

static _Thread_local int depth, grouped_count, group_status;
static _Thread_local Communicator* grouped[MAX_CALLS];

static int complain(int status, const char* text) {
    fprintf(stderr, "stand-in: NCCL: %s\n", text);
    return group_status = status;
}

#define TRY(call) do { int status_ = (call); if (status_) return status_; } while (0)
#define DEMAND(holds, status, text) do { if (!(holds)) return complain(status, text); } while (0)

// The types, by their numbers in nccl.h.

static float from_brain(uint16_t bits) { return (union { uint32_t bits; float value; }){(uint32_t)bits << 16}.value; }

static uint16_t to_brain(float value) {
    uint32_t bits = (union { float value; uint32_t bits; }){value}.bits;
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#define TYPES(each) \
    each(0, int8_t, , (int64_t)) each(1, uint8_t, , (int64_t)) each(2, int32_t, , (int64_t)) each(4, int64_t, , ) \
    each(6, _Float16, , ) each(7, float, , ) each(8, double, , ) each(9, uint16_t, from_brain, to_brain)
#define SIZE(number, T, read, write) case number: return sizeof(T);
#define LOAD(number, T, read, write) case number: return read(((const T*)data)[i]);
#define STORE(number, T, read, write) case number: ((T*)data)[i] = write(value); break;

static size_t size_of(int type) { switch (type) { TYPES(SIZE) default: return 0; } }
static long double load(int type, const void* data, size_t i) { switch (type) { TYPES(LOAD) default: abort(); } }
static void store(int type, void* data, size_t i, long double value) { switch (type) { TYPES(STORE) } }

static long double combine(int how, long double a, long double b) {
    return how == PRODUCT ? a * b : how == MAX ? (a > b ? a : b) : how == MIN ? (a < b ? a : b) : a + b;
}

// The exchange.

typedef struct { char text[1024]; } Path;

static Path path_of(const Communicator* own, long call, int rank, const char* ending) {
    Path path;
    snprintf(path.text, sizeof path, "%s/%s-%ld-%d%s", getenv("STAND_IN_NCCL"), own->id.name, call, rank, ending);
    return path;
}

static size_t bytes_sent(const Communicator* own, Request request) {
    return request.count * size_of(request.type) * (request.kind == REDUCE_SCATTER ? own->size : 1);
}

static void post(Communicator* own) {
    for (; own->posted < own->made; own->posted++) {
        Call* call = &own->calls[own->posted % MAX_CALLS];
        Path fresh = path_of(own, own->posted, own->rank, ".new");
        FILE* file = fopen(fresh.text, "w");
        fwrite(&call->request, sizeof(Request), 1, file);
        fwrite(call->from, 1, bytes_sent(own, call->request), file);
        fclose(file);
        rename(fresh.text, path_of(own, own->posted, own->rank, "").text);
    }
}

static int has_died(const Communicator* own, int rank) {
    int file = open(path_of(own, 0, rank, ".life").text, O_RDONLY), is_free = !flock(file, LOCK_SH | LOCK_NB);
    close(file);
    return is_free;
}

static void compute(const Communicator* own, const Call* call, const char* all) {
    Request request = call->request;
    size_t bytes = bytes_sent(own, request), first = request.kind == REDUCE_SCATTER ? own->rank * request.count : 0;
    if (request.kind == BROADCAST) memcpy(call->to, all + request.root * bytes, bytes);
    else if (request.kind == ALL_GATHER) memcpy(call->to, all, own->size * bytes);
    else for (size_t i = 0; i < request.count && (request.kind != REDUCE || request.root == own->rank); i++) {
        long double value = load(request.type, all, first + i);
        for (int rank = 1; rank < own->size; rank++)
            value = combine(request.how, value, load(request.type, all + rank * bytes, first + i));
        store(request.type, call->to, i, request.how == MEAN ? value / own->size : value);
    }
}

static int finish_next(Communicator* own) {
    const Call* call = &own->calls[own->finished % MAX_CALLS];
    for (int rank = 0; rank < own->size; rank++) {
        int is_dead = own->finished > 0 && has_died(own, rank);
        if (access(path_of(own, own->finished, rank, "").text, F_OK)) return is_dead ? REMOTE_ERROR : IN_PROGRESS;
    }
    size_t bytes = bytes_sent(own, call->request);
    char* all = malloc(own->size * bytes + 1);
    int agree = 1;
    for (int rank = 0; rank < own->size; rank++) {
        FILE* file = fopen(path_of(own, own->finished, rank, "").text, "r");
        Request theirs;
        agree &= fread(&theirs, sizeof theirs, 1, file) && !memcmp(&theirs, &call->request, sizeof theirs) &&
                 fread(all + rank * bytes, 1, bytes, file) == bytes;
        fclose(file);
    }
    if (agree) compute(own, call, all);
    free(all);
    own->finished++;
    return agree ? SUCCESS : complain(INVALID_USAGE, "the ranks ask for different things");
}

static int progress(Communicator* own) {
    if (own->status == IN_PROGRESS) own->status = SUCCESS;
    while (own->status == SUCCESS && own->finished < own->posted) own->status = finish_next(own);
    return own->status;
}

// The calls of nccl.h.

int ncclGetVersion(int* code) { *code = 10000 * MAJOR + 100 * MINOR + PATCH; return SUCCESS; }
const char* ncclGetErrorString(int status) { return status == REMOTE_ERROR ? "a peer has gone" : "posed"; }
const char* ncclGetLastError(void* unused) { return ""; }

int ncclGetUniqueId(UniqueId* id) {
    static _Atomic int count;
    if (getenv("NCCL_COMM_ID")) snprintf(id->name, sizeof *id, "%s", getenv("NCCL_COMM_ID"));
    else snprintf(id->name, sizeof *id, "%d.%d", getpid(), count++);
    return SUCCESS;
}

static Communicator* create(UniqueId id, int rank, int size, int is_blocking) {
    Communicator* own = calloc(1, sizeof *own);
    own->id = id, own->rank = rank, own->size = size, own->is_blocking = is_blocking, own->made = 1;
    flock(open(path_of(own, 0, rank, ".life").text, O_CREAT | O_RDONLY | O_CLOEXEC, 0600), LOCK_EX);
    post(own);
    return own;
}

int ncclCommInitRankConfig(Communicator** made, int size, UniqueId id, int rank, const Config* config) {
    TRY(stand_in_enter(__func__));
    DEMAND(config->magic == 0xcafebeef && config->version >= 21400 && !config->blocking, INVALID_ARGUMENT,
           "a blocking communicator cannot be aborted while it starts");
    *made = create(id, rank, size, 0);
    cuCtxGetCurrent(&(*made)->context);
    return (*made)->status = IN_PROGRESS;
}

int ncclCommInitAll(Communicator** made, int size, const int* devices) {
    TRY(stand_in_enter(__func__));
    DEMAND(!getenv("NCCL_COMM_ID"), INVALID_USAGE, "the cards of one process would meet at another's address");
    UniqueId id;
    ncclGetUniqueId(&id);
    for (int rank = 0; rank < size; rank++) {
        made[rank] = create(id, rank, size, 1);
        cuDevicePrimaryCtxRetain(&made[rank]->context, devices[rank]);
    }
    return SUCCESS;
}

// A failure that is posed for this call is the communicator's, as when a link breaks.
int ncclCommGetAsyncError(Communicator* own, int* status) {
    DEMAND(!own->is_ended, INVALID_ARGUMENT, "the communicator has ended");
    *status = stand_in_enter(__func__) ?: progress(own);
    return SUCCESS;
}

static int end(Communicator* own, const char* call) {
    DEMAND(!own->is_ended, INVALID_ARGUMENT, "the communicator has ended");
    own->is_ended = 1;
    fclose(fopen(path_of(own, 0, own->rank, call).text, "w"));
    return SUCCESS;
}

// Each leaves a file whose name ends as it says, for specs to find once the process has gone.
int ncclCommAbort(Communicator* own) { return end(own, ".aborted"); }
int ncclCommDestroy(Communicator* own) { return end(own, ".destroyed"); }

int ncclGroupStart(void) {
    if (depth++ == 0) grouped_count = group_status = 0;
    return SUCCESS;
}

int ncclGroupEnd(void) {
    DEMAND(depth > 0, INVALID_USAGE, "no group has been started");
    if (--depth > 0) return SUCCESS;
    int status = group_status ?: stand_in_enter(__func__);
    for (int i = 0; i < grouped_count; i++) {
        if (status) grouped[i]->made = grouped[i]->posted;
        post(grouped[i]);
    }
    for (int i = 0; i < grouped_count && !status; i++) {
        if (!grouped[i]->is_blocking) return grouped[i]->status = IN_PROGRESS;
        status = progress(grouped[i]);
        DEMAND(status != IN_PROGRESS, INVALID_USAGE, "the group lacks a card's part, and would hang");
    }
    return status;
}

static int enqueue(const char* name, Communicator* own, Request request, const void* from, void* to) {
    void* context;
    cuCtxGetCurrent(&context);
    TRY(group_status = group_status ?: stand_in_enter(name));
    DEMAND(depth > 0, INVALID_USAGE, "only calls in a group are posed");
    DEMAND(!own->is_ended && own->status == SUCCESS, INVALID_ARGUMENT, "the communicator is not ready");
    DEMAND(context == own->context, INVALID_USAGE, "another card is bound");
    DEMAND(size_of(request.type) && (unsigned)request.root < own->size, INVALID_ARGUMENT, "bad type or root");
    if (own->made == own->posted) grouped[grouped_count++] = own;
    own->calls[own->made++ % MAX_CALLS] = (Call){request, from, to};
    return SUCCESS;
}

#define BUFFERS const void* from, void* to, size_t count, int type
#define ENQUEUE(kind, how, root) return enqueue(__func__, own, (Request){count, kind, type, how, root}, from, to)

int ncclAllReduce(BUFFERS, int how, Communicator* own, void* stream) { ENQUEUE(ALL_REDUCE, how, 0); }
int ncclReduce(BUFFERS, int how, int root, Communicator* own, void* stream) { ENQUEUE(REDUCE, how, root); }
int ncclBroadcast(BUFFERS, int root, Communicator* own, void* stream) { ENQUEUE(BROADCAST, SUM, root); }
int ncclAllGather(BUFFERS, Communicator* own, void* stream) { ENQUEUE(ALL_GATHER, SUM, 0); }
int ncclReduceScatter(BUFFERS, int how, Communicator* own, void* stream) { ENQUEUE(REDUCE_SCATTER, how, 0); }
