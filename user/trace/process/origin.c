// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/origin.h"

#include <limits.h>

#include "trace/kernel/procfs.h"

#define CONTAINER_ID_DIGITS 64

enum variable {
	NO_VARIABLE,
	OMPI_RANK,
	OMPI_SIZE,
	PMIX_RANK,
	PMIX_JOB,
	PMI_RANK,
	PMI_SIZE,
	PALS_RANK,
	PALS_JOB,
	FLUX_RANK,
	FLUX_SIZE,
	FLUX_JOB,
	SLURM_RANK,
	SLURM_SIZE,
	SLURM_JOB,
	SLURM_STEP,
};

static const char *const prefixes[VARIABLE_MAX] = {
	[OMPI_RANK] = "OMPI_COMM_WORLD_RANK=",
	[OMPI_SIZE] = "OMPI_COMM_WORLD_SIZE=",
	[PMIX_RANK] = "PMIX_RANK=",
	[PMIX_JOB] = "PMIX_NAMESPACE=",
	[PMI_RANK] = "PMI_RANK=",
	[PMI_SIZE] = "PMI_SIZE=",
	[PALS_RANK] = "PALS_RANKID=",
	[PALS_JOB] = "PALS_APID=",
	[FLUX_RANK] = "FLUX_TASK_RANK=",
	[FLUX_SIZE] = "FLUX_JOB_SIZE=",
	[FLUX_JOB] = "FLUX_JOB_ID=",
	[SLURM_RANK] = "SLURM_PROCID=",
	[SLURM_SIZE] = "SLURM_NTASKS=",
	[SLURM_JOB] = "SLURM_JOB_ID=",
	[SLURM_STEP] = "SLURM_STEP_ID=",
};

/* Innermost first: under mpirun in a batch job, the scheduler's rank is that of a daemon. */
static const struct launcher {
	enum variable rank, size, job, step;
} launchers[] = {
	{ OMPI_RANK, OMPI_SIZE, PMIX_JOB, NO_VARIABLE },
	{ PMI_RANK, PMI_SIZE, NO_VARIABLE, NO_VARIABLE },
	{ PMIX_RANK, NO_VARIABLE, PMIX_JOB, NO_VARIABLE },
	{ PALS_RANK, NO_VARIABLE, PALS_JOB, NO_VARIABLE },
	{ FLUX_RANK, FLUX_SIZE, FLUX_JOB, NO_VARIABLE },
	{ SLURM_RANK, SLURM_SIZE, SLURM_JOB, SLURM_STEP },
};

/* Ours and init's, which differ when systemd gives us a mount namespace. */
static uint32_t host_namespaces[2][NAMESPACE_KINDS];

void origin_prepare(struct settings *settings)
{
	__auto_close int self = procfs_open(getpid());
	__auto_close int init = procfs_open(1);

	for (int i = OMPI_RANK; i < VARIABLE_MAX; i++) {
		memcpy(settings->variables[i].text, prefixes[i], strlen(prefixes[i]));
		memset(settings->variables[i].mask, 0xff, strlen(prefixes[i]));
	}
	procfs_namespaces(self, host_namespaces[0]);
	procfs_namespaces(init, host_namespaces[1]);
	settings->pid_namespace = host_namespaces[0][NAMESPACE_PID];
}

void origin_read_variables(int folder, struct process_facts *facts)
{
	FILE *environment = fdopen(openat(folder, "environ", O_RDONLY | O_CLOEXEC), "r");
	__auto_free char *variable = NULL;
	size_t size;

	if (!environment)
		return;
	while (getdelim(&variable, &size, '\0', environment) > 0)
		for (int i = OMPI_RANK; i < VARIABLE_MAX; i++)
			if (!*facts->variables[i] && starts_with(variable, prefixes[i]))
				copy_string(facts->variables[i], variable);
	fclose(environment);
}

static const char *text_of(const struct process_facts *facts, enum variable variable)
{
	const char *text = facts->variables[variable];

	if (!variable || !starts_with(text, prefixes[variable]))
		return NULL;
	text += strlen(prefixes[variable]);
	return *text ? text : NULL;
}

static int number_of(const struct process_facts *facts, enum variable variable)
{
	const char *text = text_of(facts, variable);
	uint64_t number;

	return text && parse_number(text, 10, &number) && number <= INT_MAX ? (int)number : -1;
}

static void read_launcher(struct origin *origin, const struct process_facts *facts,
			  const struct launcher *launcher)
{
	const char *job = text_of(facts, launcher->job), *step = text_of(facts, launcher->step);
	int rank = number_of(facts, launcher->rank);

	if (origin->rank < 0)
		origin->rank = rank;
	/* PMIx states no size, but the scheduler that agrees on the rank does. */
	if (origin->size < 0 && rank >= 0 && rank == origin->rank)
		origin->size = number_of(facts, launcher->size);
	if (!*origin->job && job)
		snprintf(origin->job, sizeof(origin->job), "%s%s%s", job, step ? "." : "",
			 step ?: "");
}

static void name_container(struct origin *origin, const struct process_facts *facts)
{
	static const char *const kinds[NAMESPACE_KINDS] = { "mnt", "pid", "user" };

	for (int i = 0; i < NAMESPACE_KINDS && !*origin->container; i++)
		if (facts->namespaces[i] && facts->namespaces[i] != host_namespaces[0][i] &&
		    facts->namespaces[i] != host_namespaces[1][i])
			snprintf(origin->container, sizeof(origin->container), "%s:%u", kinds[i],
				 facts->namespaces[i]);
	for (const char *at = facts->cgroup; *at && *origin->container; at++)
		if (strspn(at, "0123456789abcdef") == CONTAINER_ID_DIGITS)
			copy_string_into(origin->container, CONTAINER_ID_DIGITS + 1, at);
}

void origin_from_facts(struct origin *origin, const struct process_facts *facts)
{
	*origin = (struct origin){ .rank = -1, .size = -1 };
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		read_launcher(origin, facts, &launchers[i]);
	name_container(origin, facts);
}
