// Work in a stream, which is done at once or else captured, and graphs of it.
//
// All work that is done goes into a digest, with its arguments, so that two ways of issuing it can be compared.

enum { CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED = 901, MAX_NODES = 256 };

// A launch, or a library's call, which has no function.
typedef struct { Function* function; Shape shape; size_t bytes; char* arguments; } Work;
typedef struct Graph { struct Graph* template; int count, is_spoilt; Work nodes[MAX_NODES], *last; } Graph;

static uint64_t digest;

static void absorb(const void* start, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) digest = (digest ^ ((const uint8_t*)start)[i]) * 0x100000001b3;
}

// Of the work since it was last asked.
uint32_t stand_in_digest(void) {
    LOCKED;
    uint32_t folded = digest ^ digest >> 32;
    digest = 0;
    return folded;
}

// kernels/common/bytes.cu stands for sets and copies, so it alone is run.
typedef struct { char *target, *source; uint32_t bytes, is_carried; char words[]; } Move;

static int is_move(const Function* function) { return !strcmp(function->name, "common_bytes"); }

static int run_move(const Move* move) {
    if (!is_a(PINNED, move->target, move->bytes)) DEVICE_RANGE(move->target, move->bytes);
    if (move->source) DEVICE_RANGE(move->source, move->bytes);
    if (move->source || move->is_carried) memmove(move->target, move->source ?: move->words, move->bytes);
    else memset(move->target, move->words[0], move->bytes);
    return SUCCESS;
}

// A kernel that reports to the host has, in its one struct of parameters, the start of some pinned memory.
static void leave_answer(const Work* work) {
    for (size_t word = 0; word < work->bytes / 8; word++) {
        char* address = ((char**)work->arguments)[word];
        if (is_a(PINNED, address, 8) && thing_at(address)->start == address) *(long*)address = answer;
    }
}

static int run(const Work* work) {
    if (work->function && is_move(work->function)) return run_move((Move*)work->arguments);
    absorb(&work->function, sizeof work->function);
    absorb(&work->shape, sizeof work->shape);
    absorb(work->arguments, work->bytes);
    if (work->function && answer) leave_answer(work);
    return SUCCESS;
}

static Work launch_of(Function* function, Shape shape, void** arguments) {
    size_t bytes = function->needs.parameter_count == 1 ? function->needs.parameter_bytes : 0;
    if (is_move(function)) bytes = sizeof(Move) + (((Move*)*arguments)->is_carried ? ((Move*)*arguments)->bytes : 1);
    return (Work){function, shape, bytes, bytes ? *arguments : ""};
}

static Work copy_of(Work work) {
    work.arguments = memcpy(malloc(work.bytes + 1), work.arguments, work.bytes);
    return work;
}

static int enqueue(void* stream, Work work) {
    Graph* graph = capture_in(stream);
    if (!graph && work.function) TRY(stand_in_enter(work.function->name));
    if (!graph) return run(&work);
    DEMAND(graph->count < MAX_NODES, OUT_OF_MEMORY, "a graph has more than %d nodes", MAX_NODES);
    *(graph->last = &graph->nodes[graph->count++]) = copy_of(work);
    return SUCCESS;
}

// For the other libraries. Failing "captured call" spoils the capture, and the library does not notice.
int stand_in_call(void* stream, void* arguments, size_t bytes) {
    BOUND;
    DEMAND(is_stream(stream), INVALID_HANDLE, "not a live stream of the bound card");
    if (capture_in(stream) && stand_in_enter("captured call")) capture_in(stream)->is_spoilt = 1;
    return enqueue(stream, (Work){.bytes = bytes, .arguments = arguments});
}

static int destroy_graph(Kind kind, Graph* graph) {
    DEMAND(is_a(kind, graph, 1), INVALID_VALUE, "not a live graph");
    for (int i = 0; i < graph->count; i++) free(graph->nodes[i].arguments);
    return destroy(kind, graph);
}

int cuStreamBeginCapture_v2(void* stream, int mode) {
    enum { GLOBAL = 0 };
    IN_STREAM(stream);
    DEMAND((uintptr_t)stream > 2 && thing_at(stream)->is_non_blocking, CAPTURE_UNSUPPORTED,
           "other threads could not use the default stream");
    DEMAND(mode != GLOBAL, CAPTURE_UNSUPPORTED, "other threads could not allocate");
    TRY(make(GRAPH, sizeof(Graph), (void**)&thing_at(stream)->capture));
    *capture_in(stream) = (Graph){0};
    captures++;
    return SUCCESS;
}

int cuStreamGetCaptureInfo_v2(void* stream, int* status, void* id, void* whole, Work*** last, size_t* count) {
    BOUND;
    Graph* graph = capture_in(stream);
    *status = !graph ? 0 : graph->is_spoilt ? 2 : 1;
    if (*status == 1 && last) *last = &graph->last, *count = graph->count > 0;
    return SUCCESS;
}

// The capture ends even if this fails.
int cuStreamEndCapture(void* stream, Graph** graph) {
    LOCKED;
    DEMAND(capture_in(stream), INVALID_VALUE, "the stream is not being captured");
    *graph = capture_in(stream), thing_at(stream)->capture = NULL, captures--;
    int status = stand_in_enter(__func__) ?: (*graph)->is_spoilt ? CAPTURE_INVALIDATED : SUCCESS;
    if (status) destroy_graph(GRAPH, *graph), *graph = NULL;
    return status;
}

// Each call of a library poses as STAND_IN_CALL_NODES.
int cuGraphGetNodes(Graph* graph, Work** nodes, size_t* count) {
    STARTED;
    DEMAND(is_a(GRAPH, graph, 1) && !nodes, INVALID_VALUE, "only counting the nodes of a live graph is posed");
    *count = 0;
    for (int i = 0; i < graph->count; i++) *count += graph->nodes[i].function ? 1 : setting("STAND_IN_CALL_NODES", 1);
    return SUCCESS;
}

int cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, unsigned long long flags) {
    BOUND;
    DEMAND(is_a(GRAPH, graph, 1), INVALID_VALUE, "not a live graph");
    TRY(make(EXECUTABLE, sizeof(Graph), (void**)executable));
    **executable = (Graph){.template = graph, .count = graph->count};
    for (int i = 0; i < graph->count; i++) (*executable)->nodes[i] = copy_of(graph->nodes[i]);
    return SUCCESS;
}

typedef struct { Function* function; Shape shape; void **arguments, **extra, *kernel, *context; } NodeParams;

int cuGraphExecKernelNodeSetParams_v2(Graph* executable, Work* node, const NodeParams* params) {
    BOUND;
    DEMAND(is_a(EXECUTABLE, executable, 1) && is_a(GRAPH, node, 1) && thing_at(node) == thing_at(executable->template),
           INVALID_VALUE, "the node is not in the live graph that the executable was made of");
    DEMAND(node->function == params->function, INVALID_VALUE, "the node is not a launch of %s", params->function->name);
    TRY(check_launch(params->function, &params->shape));
    Work* own = &executable->nodes[node - executable->template->nodes];
    free(own->arguments);
    *own = copy_of(launch_of(params->function, params->shape, params->arguments));
    return SUCCESS;
}

int cuGraphLaunch(Graph* executable, void* stream) {
    IN_STREAM(stream);
    DEMAND(is_a(EXECUTABLE, executable, 1) && thing_at(executable)->card == current, INVALID_VALUE,
           "not a live executable of the bound card");
    for (int i = 0; i < executable->count; i++) TRY(enqueue(stream, executable->nodes[i]));
    return SUCCESS;
}

int cuGraphExecDestroy(Graph* executable) { STARTED; return destroy_graph(EXECUTABLE, executable); }
int cuGraphDestroy(Graph* graph) { STARTED; return destroy_graph(GRAPH, graph); }
