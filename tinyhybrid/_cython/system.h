/* The little that the thread pool needs from the operating system, for Windows and for POSIX. */
#pragma once
#include <stdint.h>

enum { STACK_BYTES = 4 << 20 }; /* kernels keep tiles on the stack, and some systems give little */

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

static SRWLOCK bed = SRWLOCK_INIT;
static CONDITION_VARIABLE alarm_bell = CONDITION_VARIABLE_INIT;

static void lock_bed(void) { AcquireSRWLockExclusive(&bed); }
static void unlock_bed(void) { ReleaseSRWLockExclusive(&bed); }
static void sleep_in_bed(void) { SleepConditionVariableSRW(&alarm_bell, &bed, INFINITE, 0); }
static void wake_all(void) { WakeAllConditionVariable(&alarm_bell); }
static void give_way(void) { SwitchToThread(); }

static double read_clock(void) {
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / per_second.QuadPart;
}

typedef DWORD ThreadResult;

static int start_thread(ThreadResult (*run)(void *), void *argument) {
    HANDLE thread =
        CreateThread(0, STACK_BYTES, run, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, 0);
    return thread && CloseHandle(thread);
}

static void after_fork(void (*in_child)(void)) { (void)in_child; } /* Windows cannot fork */

#else
#include <pthread.h>
#include <sched.h>
#include <time.h>

static pthread_mutex_t bed = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t alarm_bell = PTHREAD_COND_INITIALIZER;

static void lock_bed(void) { pthread_mutex_lock(&bed); }
static void unlock_bed(void) { pthread_mutex_unlock(&bed); }
static void sleep_in_bed(void) { pthread_cond_wait(&alarm_bell, &bed); }
static void wake_all(void) { pthread_cond_broadcast(&alarm_bell); }
static void give_way(void) { sched_yield(); }

static double read_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

typedef void *ThreadResult;

static int start_thread(ThreadResult (*run)(void *), void *argument) {
    pthread_attr_t options;
    pthread_t thread;
    pthread_attr_init(&options);
    pthread_attr_setdetachstate(&options, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&options, STACK_BYTES);
    int error = pthread_create(&thread, &options, run, argument);
    pthread_attr_destroy(&options);
    return !error;
}

static void remake_bed(void) {
    pthread_mutex_init(&bed, 0);
    pthread_cond_init(&alarm_bell, 0);
}

static void after_fork(void (*in_child)(void)) {
    pthread_atfork(0, 0, remake_bed);
    pthread_atfork(0, 0, in_child);
}
#endif
