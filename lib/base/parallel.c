/* Starts workers as POSIX threads, and reads the limits on processors and memory that apply to this process. */
#include "base/parallel.h"

#include <glib.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <unistd.h>

struct worker {
	void (*work)(void *context, unsigned worker);
	void *context;
	unsigned number;
	pthread_t thread;
	bool started;
};

static void *run_worker(void *argument)
{
	struct worker *worker = argument;
	worker->work(worker->context, worker->number);
	return NULL;
}

void rf_parallel(unsigned threads, void (*work)(void *context, unsigned worker), void *context)
{
	g_autofree struct worker *workers = g_new(struct worker, threads);
	for (unsigned i = 0; i < threads; i++) {
		workers[i] = (struct worker){ work, context, i };
		workers[i].started = i > 0 && pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) == 0;
	}
	/* The calling thread is worker 0. It also does the work of any thread that could not be started. */
	for (unsigned i = 0; i < threads; i++)
		if (!workers[i].started)
			run_worker(&workers[i]);
	for (unsigned i = 0; i < threads; i++)
		if (workers[i].started)
			pthread_join(workers[i].thread, NULL);
}

unsigned rf_default_threads(void)
{
	cpu_set_t allowed;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
		return g_get_num_processors();
	return (unsigned)CPU_COUNT(&allowed);
}

/* INT64_MAX where the file is absent or says "max". */
static int64_t limit_in_file(const char *path)
{
	g_autofree char *text = NULL;
	int64_t limit_bytes = g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoll(text, NULL, 10) : 0;
	return limit_bytes > 0 ? limit_bytes : INT64_MAX;
}

static int64_t limit_of_process(void)
{
	struct rlimit addresses = { RLIM_INFINITY }, data = { RLIM_INFINITY };
	getrlimit(RLIMIT_AS, &addresses);
	getrlimit(RLIMIT_DATA, &data);
	return (int64_t)MIN(MIN(addresses.rlim_cur, data.rlim_cur), INT64_MAX);
}

int64_t rf_default_memory_bytes(void)
{
	int64_t machine_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	int64_t cgroup_v2_bytes = limit_in_file("/sys/fs/cgroup/memory.max");
	int64_t cgroup_v1_bytes = limit_in_file("/sys/fs/cgroup/memory/memory.limit_in_bytes");
	int64_t process_bytes = limit_of_process();
	/* Three quarters are left for names, per-caller results and other programs. */
	return MIN(MIN(machine_bytes, process_bytes), MIN(cgroup_v2_bytes, cgroup_v1_bytes)) / 4;
}
