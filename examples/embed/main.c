// A program that embeds rcutorch. One Lua state owns a matrix. Each thread opens a state of its own, again and again,
// which writes to a row of that matrix without a copy.
//
//     cc main.c -o embed -pthread $(pkg-config --cflags --libs luajit)
//     ./embed worker.lua THREADS ROUNDS
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_THREADS = 64 };

static const char* script;
static int rounds;

// A state is used by one thread at a time.
static lua_State* owner;
static pthread_mutex_t owner_lock = PTHREAD_MUTEX_INITIALIZER;

static void check(lua_State* lua, int status) {
    if (status == 0) return;
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    exit(1);
}

// A state with the table that the script returns on its stack.
static lua_State* open_state(void) {
    lua_State* lua = luaL_newstate();
    if (lua == NULL) exit(1);
    luaL_openlibs(lua);
    check(lua, luaL_loadfile(lua, script) || lua_pcall(lua, 0, 1, 0));
    return lua;
}

// Calls a function of that table. It prints a string that this gives, and returns a number.
static double call(lua_State* lua, const char* function, double first, double second) {
    lua_getfield(lua, 1, function);
    lua_pushnumber(lua, first);
    lua_pushnumber(lua, second);
    check(lua, lua_pcall(lua, 2, 1, 0));
    if (lua_type(lua, -1) == LUA_TSTRING) puts(lua_tostring(lua, -1));
    double number = lua_tonumber(lua, -1);
    lua_pop(lua, 1);
    return number;
}

static void* work(void* argument) {
    long number = (long)argument;
    for (int round = 0; round < rounds; round++) {
        pthread_mutex_lock(&owner_lock);
        double ticket = call(owner, "lend", number, 0);
        pthread_mutex_unlock(&owner_lock);
        lua_State* lua = open_state();
        call(lua, "work", number, ticket);
        // This waits for the state's streams, and frees the tensors that only it holds.
        lua_close(lua);
    }
    return NULL;
}

int main(int count, char** arguments) {
    int threads = count == 4 ? atoi(arguments[2]) : 0;
    if (threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: %s SCRIPT THREADS ROUNDS, with 1 to %d threads\n", arguments[0], MAX_THREADS);
        return 2;
    }
    script = arguments[1];
    rounds = atoi(arguments[3]);
    owner = open_state();
    call(owner, "own", threads, 0);
    pthread_t workers[MAX_THREADS];
    for (long i = 0; i < threads; i++) {
        if (pthread_create(&workers[i], NULL, work, (void*)(i + 1)) != 0) return 1;
    }
    for (int i = 0; i < threads; i++) pthread_join(workers[i], NULL);
    call(owner, "totals", 0, 0);
    lua_close(owner);

    lua_State* last = open_state();
    call(last, "report", 0, 0);
    lua_close(last);
    return 0;
}
