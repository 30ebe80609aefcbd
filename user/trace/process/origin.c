// SPDX-License-Identifier: BSD-2-Clause
#include "trace/process/origin.h"

#include <limits.h>

#include "base/text.h"
#include "trace/kernel/procfs.h"

#define CONTAINER_ID_DIGITS 64
#define ANCESTORS_MAX 16

enum variable {
	NO_VARIABLE,
	OMPI_RANK,
	OMPI_SIZE,
	OMPI_PARENT,
	PMIX_RANK,
	PMIX_JOB,
	PMI_RANK,
	PMI_SIZE,
	PMI_ID,
	PMI_SPAWNED,
	PALS_RANK,
	PALS_JOB,
	FLUX_RANK,
	FLUX_SIZE,
	FLUX_JOB,
	SLURM_RANK,
	SLURM_SIZE,
	SLURM_JOB,
	SLURM_STEP,
	SLURM_ARRAY,
	SLURM_ARRAY_TASK,
	PBS_JOB,
	LSF_JOB,
	TORCH_RANK,
	TORCH_SIZE,
	TORCH_HOST,
	TORCH_PORT,
	TORCH_RUN,
	VARIABLE_COUNT
};

_Static_assert(VARIABLE_COUNT <= VARIABLE_MAX, "raise VARIABLE_MAX");

/* A longer one than the probes can compare does not compile. */
static const char prefixes[VARIABLE_COUNT][VARIABLE_PREFIX_WORDS * sizeof(uint64_t)] = {
	[OMPI_RANK] = "OMPI_COMM_WORLD_RANK=",
	[OMPI_SIZE] = "OMPI_COMM_WORLD_SIZE=",
	[OMPI_PARENT] = "OMPI_PARENT_PORT=",
	[PMIX_RANK] = "PMIX_RANK=",
	[PMIX_JOB] = "PMIX_NAMESPACE=",
	[PMI_RANK] = "PMI_RANK=",
	[PMI_SIZE] = "PMI_SIZE=",
	[PMI_ID] = "PMI_ID=",
	[PMI_SPAWNED] = "PMI_SPAWNED=",
	[PALS_RANK] = "PALS_RANKID=",
	[PALS_JOB] = "PALS_APID=",
	[FLUX_RANK] = "FLUX_TASK_RANK=",
	[FLUX_SIZE] = "FLUX_JOB_SIZE=",
	[FLUX_JOB] = "FLUX_JOB_ID=",
	[SLURM_RANK] = "SLURM_PROCID=",
	[SLURM_SIZE] = "SLURM_NTASKS=",
	[SLURM_JOB] = "SLURM_JOB_ID=",
	[SLURM_STEP] = "SLURM_STEP_ID=",
	[SLURM_ARRAY] = "SLURM_ARRAY_JOB_ID=",
	[SLURM_ARRAY_TASK] = "SLURM_ARRAY_TASK_ID=",
	[PBS_JOB] = "PBS_JOBID=",
	[LSF_JOB] = "LSB_JOBID=",
	[TORCH_RANK] = "RANK=",
	[TORCH_SIZE] = "WORLD_SIZE=",
	[TORCH_HOST] = "MASTER_ADDR=",
	[TORCH_PORT] = "MASTER_PORT=",
	[TORCH_RUN] = "TORCHELASTIC_RUN_ID=",
};

/* Innermost first: under mpirun in a batch job, the scheduler's rank is that of a daemon. */
static const struct launcher {
	enum launcher_kind kind;
	enum variable rank, size, job, step;
	enum variable sign; /* without which the rank's variable may be something else */
} launchers[] = {
	{ LAUNCHER_OTHER, TORCH_RANK, TORCH_SIZE, TORCH_HOST, TORCH_PORT, .sign = TORCH_RUN },
	{ LAUNCHER_OPEN_MPI, OMPI_RANK, OMPI_SIZE, .job = PMIX_JOB },
	{ LAUNCHER_HYDRA, PMI_RANK, .size = PMI_SIZE },
	{ LAUNCHER_HYDRA, .rank = PMI_ID }, /* with -pmi-port */
	/* Those who start PyTorch by hand also set these, sometimes for a whole container. */
	{ LAUNCHER_OTHER, TORCH_RANK, TORCH_SIZE, TORCH_HOST, TORCH_PORT, .sign = TORCH_SIZE },
	{ LAUNCHER_OTHER, PMIX_RANK, .job = PMIX_JOB },
	{ LAUNCHER_OTHER, PALS_RANK, .job = PALS_JOB },
	{ LAUNCHER_SCHEDULER, FLUX_RANK, FLUX_SIZE, .job = FLUX_JOB },
	{ LAUNCHER_SCHEDULER, SLURM_RANK, SLURM_SIZE, SLURM_JOB, .step = SLURM_STEP },
};

/* How the names of their processes start. The probes compare one word. */
static const struct {
	char start[sizeof(uint64_t) + 1];
	enum launcher_kind kind;
} launcher_names[] = {
	{ "mpirun", LAUNCHER_OTHER },	    { "mpiexec", LAUNCHER_OTHER },
	{ "orterun", LAUNCHER_OPEN_MPI },   { "orted", LAUNCHER_OPEN_MPI },
	{ "prte", LAUNCHER_OPEN_MPI },	    { "hydra_", LAUNCHER_HYDRA },
	{ "torchrun", LAUNCHER_OTHER },	    { "pt_elast", LAUNCHER_OTHER },
	{ "palsd", LAUNCHER_OTHER },	    { "slurmste", LAUNCHER_SCHEDULER },
	{ "flux-she", LAUNCHER_SCHEDULER }, { "pbs_mom", LAUNCHER_SCHEDULER },
	{ "sbatchd", LAUNCHER_SCHEDULER },  { "sge_shep", LAUNCHER_SCHEDULER },
};

_Static_assert(ARRAY_SIZE(launcher_names) <= LAUNCHER_MAX, "raise LAUNCHER_MAX");

/* Ours and init's, which differ when systemd gives us a mount namespace. */
static uint32_t host_namespaces[2][NAMESPACE_KINDS];

static size_t prefix_size(enum variable variable)
{
	return strnlen(prefixes[variable], sizeof(prefixes[variable]));
}

static void read_namespaces(pid_t pid, uint32_t namespaces[NAMESPACE_KINDS])
{
	__auto_close int folder = procfs_open(pid);

	if (folder >= 0)
		procfs_namespaces(folder, namespaces);
}

int origin_prepare(struct settings *settings)
{
	for (int i = 0; i < VARIABLE_COUNT; i++) {
		settings->variables[i].size = prefix_size(i);
		memcpy(settings->variables[i].text, prefixes[i], prefix_size(i));
		memset(settings->variables[i].mask, 0xff, prefix_size(i));
	}
	for (size_t i = 0; i < ARRAY_SIZE(launcher_names); i++) {
		memcpy(&settings->launchers[i].text, launcher_names[i].start, sizeof(uint64_t));
		memset(&settings->launchers[i].mask, 0xff, strlen(launcher_names[i].start));
		settings->launchers[i].is_scheduler = launcher_names[i].kind == LAUNCHER_SCHEDULER;
	}
	read_namespaces(1, host_namespaces[1]);
	read_namespaces(getpid(), host_namespaces[0]);
	settings->pid_namespace = host_namespaces[0][NAMESPACE_PID];
	if (settings->pid_namespace)
		return 0;
	/* The probes would know no process by its id. */
	log_error("cannot read /proc/self/ns/pid: %m");
	return -EIO;
}

enum launcher_kind origin_launcher_kind(const char *comm)
{
	for (size_t i = 0; i < ARRAY_SIZE(launcher_names); i++)
		if (starts_with(comm, launcher_names[i].start))
			return launcher_names[i].kind;
	return LAUNCHER_NONE;
}

int origin_read_variables(int folder, struct process_facts *facts)
{
	struct buf text = {};
	int err = buf_read_file(&text, folder, "environ"), command_err;

	for (const char *at = buf_string(&text); at < text.data + text.size; at += strlen(at) + 1)
		for (int i = NO_VARIABLE + 1; i < VARIABLE_COUNT; i++)
			if (*at == *prefixes[i] && !*facts->variables[i] &&
			    !strncmp(at, prefixes[i], prefix_size(i)))
				copy_string(facts->variables[i], at + prefix_size(i));
	text.size = 0;
	command_err = buf_read_file(&text, folder, "cmdline");
	facts->command_size = text.size;
	memcpy(facts->command, text.data, MIN(text.size, sizeof(facts->command)));
	buf_free(&text);
	return err ?: command_err;
}

void origin_read_ancestors(pid_t pid, struct process_facts *facts)
{
	struct task_status status;

	if (!procfs_task_status(pid, pid, &status))
		return;
	copy_string(facts->comm, status.name);
	facts->parent = status.parent;
	for (int i = 0; i < ANCESTORS_MAX && !facts->launcher; i++) {
		pid = status.parent;
		if (!procfs_task_status(pid, pid, &status))
			return;
		if (origin_launcher_kind(status.name)) {
			facts->launcher = pid;
			copy_string(facts->launcher_comm, status.name);
		}
	}
}

static const char *text_of(const struct process_facts *facts, enum variable variable)
{
	return *facts->variables[variable] ? facts->variables[variable] : NULL;
}

static int number_of(const struct process_facts *facts, enum variable variable)
{
	uint64_t number;

	return parse_number(facts->variables[variable], 10, &number) && number <= INT_MAX ?
		       (int)number :
		       -1;
}

static int rank_of(const struct process_facts *facts, const struct launcher *launcher)
{
	return !launcher->sign || text_of(facts, launcher->sign) ?
		       number_of(facts, launcher->rank) :
		       -1;
}

static void read_launcher(struct origin *origin, const struct process_facts *facts,
			  const struct launcher *launcher)
{
	const char *job = text_of(facts, launcher->job), *step = text_of(facts, launcher->step);
	int rank = rank_of(facts, launcher);
	bool is_chosen = origin->rank < 0 && rank >= 0;

	if (is_chosen) {
		origin->rank = rank;
		origin->launcher = launcher->kind;
		origin->is_task = launcher->step != SLURM_STEP || step;
	}
	/* PMIx states no size, but the scheduler that agrees on the rank does. */
	if (origin->size < 0 && rank >= 0 && rank == origin->rank &&
	    (is_chosen || origin->launcher != LAUNCHER_HYDRA))
		origin->size = number_of(facts, launcher->size);
	if (!*origin->job && job && (is_chosen || !launcher->sign))
		snprintf(origin->job, sizeof(origin->job), "%s%s%s", job,
			 !step		? "" :
			 launcher->sign ? ":" :
					  ".",
			 step ?: "");
}

static void name_scheduler_job(struct origin *origin, const struct process_facts *facts)
{
	const char *array = text_of(facts, SLURM_ARRAY), *task = text_of(facts, SLURM_ARRAY_TASK);
	const char *job = text_of(facts, SLURM_JOB) ?: text_of(facts, PBS_JOB);

	job = job ?: text_of(facts, LSF_JOB);
	if (array && task)
		snprintf(origin->scheduler_job, sizeof(origin->scheduler_job), "%s_%s", array,
			 task);
	else
		copy_string(origin->scheduler_job, job ?: facts->variables[FLUX_JOB]);
}

/* Open MPI names the parent as "JOB.RANK:TAG". */
static void name_parent_job(struct origin *origin, const struct process_facts *facts)
{
	const char *port = text_of(facts, OMPI_PARENT), *rank = port ? strrchr(port, '.') : NULL;

	origin->is_spawned = port || number_of(facts, PMI_SPAWNED) > 0;
	if (rank)
		copy_string_into(origin->parent_job, rank - port + 1, port);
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
	/* One MPI's launcher may run below another's, whose variables are then stale. */
	bool is_below_hydra =
		facts->launcher && origin_launcher_kind(facts->launcher_comm) == LAUNCHER_HYDRA;

	*origin = (struct origin){ .rank = -1, .size = -1 };
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		if (!is_below_hydra || launchers[i].kind != LAUNCHER_OPEN_MPI)
			read_launcher(origin, facts, &launchers[i]);
	name_scheduler_job(origin, facts);
	name_parent_job(origin, facts);
	name_container(origin, facts);
}
