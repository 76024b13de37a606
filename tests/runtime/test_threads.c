/* A library among the threads of its host. tests/stress has many callers at once. */
#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/instance/cpus.h"
#include "support/file.h"
#include "tests/harness/harness.h"

enum { ROWS = 64, WIDTH = 64, RESULT_BYTES = ROWS * WIDTH * sizeof(float) };

static model open_shared_model(int threads)
{
    assert_outcome(TOOL("tests/stress/model.tg", "-o", scratch("m.so"), "--backend", QUICK), 0, "");
    return open_model(scratch("m.so"), threads);
}

/* At a size that is shared among threads. NULL if it fails. */
static const void *call(const model *m)
{
    static float x[ROWS * WIDTH] = {0.3f, -0.7f, 0.1f};
    static int64_t ids[ROWS], shape[] = {ROWS, WIDTH};
    DLTensor inputs[] = {{x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape},
                         {ids, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, shape}},
             output;
    return m->f->instance_run(m->instance, inputs, 2, &output, 1) ? NULL : output.data;
}

static const void *kept_result(const model *m)
{
    const void *result = call(m);
    assert_non_null(result);
    return tg_duplicate(arena, result, RESULT_BYTES, 1);
}

static model another(model m, tg_options options)
{
    options.size = sizeof options;
    assert_int_equal(m.f->instance_new(&options, &m.instance), TG_OK);
    return m;
}

static int listed_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));)
        count += *entry->d_name != '.';
    if (tasks)
        closedir(tasks);
    return count;
}

static int emulators_threads; /* qemu has one of its own */

static int thread_count(void)
{
    return listed_threads() - emulators_threads;
}

/* The kernel lists a thread for a moment after it has been joined. */
static void assert_alone(void)
{
    for (int waits = 0; thread_count() > 1 && waits < 5000; waits++)
        usleep(1000);
    assert_int_equal(thread_count(), 1);
}

/* Leaves this thread `most` of its CPUs, and gives those that it had. */
static cpu_set_t confine(int most)
{
    cpu_set_t all, few;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&few);
    for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&few) < most; cpu++)
        if (CPU_ISSET(cpu, &all))
            CPU_SET(cpu, &few);
    assert_int_equal(sched_setaffinity(0, sizeof few, &few), 0);
    return all;
}

TEST(the_default_follows_the_affinity)
{
    for (int most = 1; most <= 2; most++) {
        const cpu_set_t all = confine(most);
        model m = open_shared_model(0);
        assert_alone();
        kept_result(&m);
        assert_int_equal(thread_count(),
                         CPU_COUNT(&all) > 1 && tg_quota_in_cpus("") > 1 ? most : 1);
        close_model(&m);
        sched_setaffinity(0, sizeof all, &all);
    }
}

static void write_under_root(const char *name, const char *text)
{
    assert_true(
        tg_make_folder(arena, scratch(tg_string(arena, name, tg_base_name(name) - name)), error));
    write_text(name, text);
}

TEST(the_tightest_quota_counts)
{
    assert_int_equal(tg_quota_in_cpus(scratch("")), INT_MAX);
    write_under_root("proc/self/cgroup", "0::/a/b\n");
    write_under_root("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
    assert_int_equal(tg_quota_in_cpus(scratch("")), INT_MAX);
    write_under_root("sys/fs/cgroup/a/b/cpu.max", "800000 100000\n");
    assert_int_equal(tg_quota_in_cpus(scratch("")), 8);
    write_under_root("sys/fs/cgroup/a/cpu.max", "250000 100000\n");
    assert_int_equal(tg_quota_in_cpus(scratch("")), 3);
    write_under_root("proc/self/cgroup", "0::/\n");
    write_under_root("sys/fs/cgroup/cpu.max", "5000 100000\n");
    assert_int_equal(tg_quota_in_cpus(scratch("")), 1);

    write_under_root("proc/self/cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/docker/of-the-host\n");
    write_under_root("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "1\n");
    write_under_root("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "1\n");
    write_under_root("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    write_under_root("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(tg_quota_in_cpus(scratch("")), INT_MAX);
    write_under_root("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(tg_quota_in_cpus(scratch("")), 4);
}

/* Whether each thread but the first is blocked. One that spins or yields is listed as running. */
static bool are_workers_asleep(void)
{
    glob_t found;
    bool are_asleep = glob("/proc/self/task/*/stat", 0, NULL, &found) == 0;
    for (size_t i = 0; are_asleep && i < found.gl_pathc; i++) {
        const char *line = read_file(found.gl_pathv[i]).data;
        are_asleep = strtol(line, NULL, 10) == getpid() || strstr(line, ") S ");
    }
    globfree(&found);
    return are_asleep;
}

static void await_sleep(void)
{
    for (int waits = 0; !are_workers_asleep(); waits++) {
        assert_true(waits < 5000);
        usleep(1000);
    }
}

TEST(idle_workers_sleep_and_closing_leaves_nothing)
{
    model m = open_shared_model(4);
    assert_alone();
    kept_result(&m);
    assert_int_equal(thread_count(), 4);
    await_sleep();
    assert_contains(read_file("/proc/self/maps").data, "/m.so");
    close_model(&m);
    assert_alone();
    assert_null(strstr(read_file("/proc/self/maps").data, "/m.so"));
}

/* What happens after each step of a call. */
typedef struct {
    model other;
    const void *result;
    const char *message;
} interruption;

static void *call_the_other(void *context)
{
    interruption *it = context;
    it->result = call(&it->other);
    it->message = it->other.f->instance_error(it->other.instance);
    it->other.f->instance_reset(it->other.instance);
    return NULL;
}

static void interrupt(void *context, const tg_step_report *step)
{
    pthread_t thread;
    if (step->flops > 0 && pthread_create(&thread, NULL, call_the_other, context) == 0)
        pthread_join(thread, NULL);
}

TEST(a_second_caller_is_turned_away)
{
    model m = open_shared_model(2);
    interruption it = {.result = ""};
    it.other = another(m, (tg_options){.threads = 2, .profile = interrupt, .profile_context = &it});
    assert_memory_equal(kept_result(&it.other), kept_result(&m), RESULT_BYTES);
    assert_string_equal(m.f->instance_error(it.other.instance), "");
    assert_null(it.result);
    assert_contains(it.message, "one caller at a time");
    m.f->instance_free(it.other.instance);
    close_model(&m);
}

TEST(calls_at_the_same_time_divide_the_cpus)
{
    const cpu_set_t all = confine(2);
    interruption it = {open_shared_model(2)};
    model first =
        another(it.other, (tg_options){.threads = 2, .profile = interrupt, .profile_context = &it});
    const void *result = kept_result(&first);
    assert_non_null(it.result);
    assert_memory_equal(it.result, result, RESULT_BYTES);
    first.f->instance_free(first.instance);
    assert_alone(); /* so the other has started no worker */
    assert_memory_equal(kept_result(&it.other), result, RESULT_BYTES);
    assert_int_equal(thread_count(), 2);
    close_model(&it.other);
    sched_setaffinity(0, sizeof all, &all);
}

TEST(an_instance_works_after_a_fork)
{
    if (emulators_threads)
        skip(); /* qemu itself aborts when a forked child starts a thread */
    model m = open_shared_model(3);
    kept_result(&m);
    await_sleep(); /* AddressSanitizer's own locks do not survive a fork while a thread starts */
    for (int round = 0; round < 20; round++) {
        const void *wanted = kept_result(&m);
        pid_t child = fork();
        if (!child) {
            alarm(60);
            const void *got = round % 2 ? call(&m) : wanted;
            bool is_right = got && memcmp(got, wanted, RESULT_BYTES) == 0 &&
                            thread_count() == (round % 2 ? 3 : 1);
            m.f->instance_free(m.instance);
            _exit(!is_right);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    close_model(&m);
}

/* Rounding up and flushing to zero; on x86-64 also a trap for each inexact result. */
#ifdef __aarch64__
static uint64_t exchange_modes(uint64_t wanted)
{
    uint64_t modes;
    __asm__ volatile("mrs %0, fpcr\n msr fpcr, %1" : "=&r"(modes) : "r"(wanted));
    return modes;
}
enum { ODD_MODES = 1 << 22 | 1 << 24 };
#else
#include <xmmintrin.h>
static uint64_t exchange_modes(uint64_t wanted)
{
    const unsigned modes = _mm_getcsr();
    _mm_setcsr(wanted);
    return modes;
}
enum { ODD_MODES = (_MM_MASK_MASK & ~_MM_MASK_INEXACT) | _MM_FLUSH_ZERO_ON | _MM_ROUND_UP };
#endif

TEST(the_callers_floating_point_state_is_neither_used_nor_changed)
{
    model m = open_shared_model(1), fresh = another(m, (tg_options){.threads = 3});
    const void *wanted = kept_result(&m);
    const uint64_t usual = exchange_modes(ODD_MODES);
    const void *got = call(&fresh);
    assert_int_equal(exchange_modes(usual), ODD_MODES);
    assert_memory_equal(got, wanted, RESULT_BYTES);
    m.f->instance_free(fresh.instance);
    close_model(&m);
}

static int stop_at_last_poll(void *polls_left)
{
    return --*(int *)polls_left == 0;
}

/* A poll comes at every look, so this stops the call at each place where it can be stopped. */
TEST(a_stopped_call_changes_nothing_wherever_it_stops)
{
    write_npy("state.npy", (DLTensor[]){RANDOM_TENSOR(600, 600)});
    const char *text = "input x: float32[600, 600]\nweight cache = 'state.npy'\n"
                       "weight total = 'state.npy'\ntop = slice(cache, 0, 0, 599)\n"
                       "rows = slice(x, 0, 1)\nadd_(top, rows)\ny = mm(cache, total)\n"
                       "add_(total, x)\nneg_(x)\noutput y";
    assert_outcome(TOOL(write_text("m.tg", text), "-o", scratch("m.so"), "--backend", QUICK), 0,
                   "");
    const size_t bytes = sizeof(float[600][600]);
    model plain = open_model(scratch("m.so"), 1);
    DLTensor x = RANDOM_TENSOR(600, 600), wanted, got;
    const void *given = tg_duplicate(arena, x.data, bytes, 1);
    assert_int_equal(plain.f->instance_run(plain.instance, &x, 1, &wanted, 1), TG_OK);
    for (int threads = 1; threads <= 2; threads++) {
        int polls_left, stops = 0;
        model m = another(plain, (tg_options){.threads = threads,
                                              .poll = stop_at_last_poll,
                                              .poll_context = &polls_left,
                                              .poll_seconds = 1e-12});
        memcpy(x.data, given, bytes);
        for (tg_status status;
             polls_left = stops + 1, (status = m.f->instance_run(m.instance, &x, 1, &got, 1));
             stops++) {
            assert_int_equal(status, TG_CANCELLED);
            assert_memory_equal(x.data, given, bytes);
        }
        assert_true(stops > 8);
        assert_memory_equal(got.data, wanted.data, bytes);
        m.f->instance_free(m.instance);
    }
    close_model(&plain);
}

typedef struct {
    model m;
    tensors inputs, outputs;
    tg_status status;
} lone_call;

static void *make_lone_call(void *context)
{
    lone_call *c = context;
    c->status = c->m.f->instance_run(c->m.instance, c->inputs.items, c->inputs.count,
                                     c->outputs.items, c->outputs.count);
    return NULL;
}

static void assert_fits_stack(lone_call c)
{
    enum { STATED = 256 << 10, ROOM = 1 << 20, PAINT = 0xa5 };
    unsigned char *stack = memset(tg_alloc(arena, ROOM, 1), PAINT, ROOM);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, ROOM);
    assert_int_equal(pthread_create(&thread, &attributes, make_lone_call, &c), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    assert_int_equal(c.status, TG_OK);
    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    assert_true(ROOM - untouched <= STATED);
    close_model(&c.m);
}

/* The most goes to a fused loop that has many values alive at once. */
TEST(a_call_needs_no_more_stack_than_the_manual_says)
{
#ifdef TG_SANITIZED
    skip(); /* ASan keeps its own books on a thread's stack */
#endif
    static const char *const names[] = {"heavy_layers", "attention", "recurrent_and_halves",
                                        "sorting", "resizing"};
    for (size_t i = 0; i < TG_COUNT(names); i++) {
        const int call = first_good_call(names[i]);
        assert_fits_stack((lone_call){open_model(exported(names[i], "m.so", QUICK), 1),
                                      recorded(names[i], call, "input"),
                                      recorded(names[i], call, "output")});
    }
    tg_text text = {.arena = arena};
    tg_text_printf(&text, "input x: float32[600]\ny = clone(x)\n");
    for (int i = 0; i < 40; i++)
        tg_text_printf(&text, "v = add(x, %d)\nv%d = to(v, float64)\n", i, i);
    for (int i = 0; i < 40; i++)
        tg_text_printf(&text, "v = to(v%d, float32)\ny = mul(v, y)\n", i);
    tg_text_printf(&text, "output y");
    assert_outcome(TOOL(write_text("m.tg", text.data), "-o", scratch("m.so"), "--backend", QUICK),
                   0, "");
    DLTensor x = RANDOM_TENSOR(600), y;
    assert_fits_stack((lone_call){open_model(scratch("m.so"), 1), {&x, 1}, {&y, 1}});
}

int main(void)
{
    emulators_threads = listed_threads() - 1;
    const struct CMUnitTest tests[] = {
        ENTRY(the_default_follows_the_affinity),
        ENTRY(the_tightest_quota_counts),
        ENTRY(idle_workers_sleep_and_closing_leaves_nothing),
        ENTRY(a_second_caller_is_turned_away),
        ENTRY(calls_at_the_same_time_divide_the_cpus),
        ENTRY(an_instance_works_after_a_fork),
        ENTRY(a_stopped_call_changes_nothing_wherever_it_stops),
        ENTRY(a_call_needs_no_more_stack_than_the_manual_says),
        ENTRY(the_callers_floating_point_state_is_neither_used_nor_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
