/* The CPUs that this process may use. */
#ifndef TG_RUNTIME_INSTANCE_CPUS_H
#define TG_RUNTIME_INSTANCE_CPUS_H

/* By its affinity and its quota. At least 1. */
int tg_usable_cpus(void);

/* The tightest quota of its cgroup and of those above it, in CPUs and rounded up. INT_MAX if there
 * is none. /proc and /sys are looked for under `root`. */
int tg_quota_in_cpus(const char *root);

/* If the calling thread is on `cpu`, moves it to another that it may use. */
void tg_leave_cpu(int cpu);

#endif
