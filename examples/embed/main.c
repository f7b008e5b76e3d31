// A program that embeds rcutorch: each thread opens a Lua state, calls a script in it and closes it, again and again.
//
//     cc main.c -o embed -pthread $(pkg-config --cflags --libs luajit)
//     ./embed worker.lua THREADS ROUNDS
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_THREADS = 64 };

struct Worker {
    pthread_t thread;
    const char* script;
    int number, rounds;
    bool failed;
};

// Calls a function of the table that the script returns, in a state of its own, and prints what that gives.
static bool call_in_new_state(const char* script, const char* function, int argument) {
    lua_State* lua = luaL_newstate();
    if (lua == NULL) return false;
    luaL_openlibs(lua);
    bool succeeded = luaL_loadfile(lua, script) == 0 && lua_pcall(lua, 0, 1, 0) == 0;
    if (succeeded) {
        lua_getfield(lua, -1, function);
        lua_pushinteger(lua, argument);
        succeeded = lua_pcall(lua, 1, 1, 0) == 0;
    }
    fprintf(succeeded ? stdout : stderr, "%s\n", lua_tostring(lua, -1));
    // This waits for the state's streams, and frees its tensors.
    lua_close(lua);
    return succeeded;
}

static void* work(void* argument) {
    struct Worker* worker = argument;
    for (int round = 0; round < worker->rounds && !worker->failed; round++) {
        worker->failed = !call_in_new_state(worker->script, "work", worker->number);
    }
    return NULL;
}

int main(int count, char** arguments) {
    int threads = count == 4 ? atoi(arguments[2]) : 0;
    if (threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: %s SCRIPT THREADS ROUNDS, with 1 to %d threads\n", arguments[0], MAX_THREADS);
        return 2;
    }
    struct Worker workers[MAX_THREADS];
    for (int i = 0; i < threads; i++) {
        workers[i] = (struct Worker){.script = arguments[1], .number = i + 1, .rounds = atoi(arguments[3])};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0) return 1;
    }
    bool failed = false;
    for (int i = 0; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        failed |= workers[i].failed;
    }
    return failed || !call_in_new_state(arguments[1], "report", 0);
}
