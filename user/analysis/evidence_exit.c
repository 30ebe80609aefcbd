// SPDX-License-Identifier: BSD-2-Clause
/* What a process.exit says about who or what ended the process. */
#include <signal.h>

#include "analysis/clues.h"
#include "analysis/evidence.h"
#include "analysis/headline.h"
#include "event/wording.h"

static bool is_crash_signal(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL ||
	       signal == SIGABRT || signal == SIGTRAP || signal == SIGSYS;
}

static bool is_terminal_signal(int signal)
{
	return signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

static bool has_role(const struct value *sender, const char *role)
{
	return !strcmp(value_string(sender, "role") ?: "other", role);
}

static enum guilt guilt_by_sender(const struct value *sender, int signal, const struct life *life)
{
	/* Slurm answers a rank's failure with SIGKILL, and a limit or scancel with SIGTERM. */
	if (has_role(sender, "launcher") || (has_role(sender, "scheduler") && signal == SIGKILL))
		return VICTIM_OF_LAUNCHER;
	if (has_role(sender, "scheduler") ||
	    !strcmp(value_string(sender, "comm") ?: "", "timeout") ||
	    (has_role(sender, "kernel") && is_terminal_signal(signal)))
		return VICTIM_OF_OUTSIDE;
	/* Any script that starts the ranks may also be clearing up after one of them. */
	if (signal == SIGPIPE || (has_role(sender, "ancestor") && !life->has_mpi_launcher))
		return GUILT_DOUBTFUL;
	return GUILT_FAULT;
}

/* A signal is the cause, so the incident is dated to when that was sent. */
static struct incident *signalled(struct evidence *evidence, const struct event *exit,
				  const struct value *notice, enum guilt guilt)
{
	struct incident *incident = incident_new(exit, evidence->host, evidence->quota);
	uint64_t sent = value_int(notice, "mono_ns", 0);

	if (sent && sent < incident->mono_ns) {
		incident->time -= MIN(incident->time, incident->mono_ns - sent);
		incident->mono_ns = sent;
	}
	incident->kind = "killed";
	incident->guilt = guilt;
	evidence->told_to_end_ns = incident->mono_ns;
	return incident;
}

static struct incident *ended_with_launcher(struct evidence *evidence, const struct event *exit,
					    const struct value *notice)
{
	struct incident *incident = signalled(evidence, exit, notice, VICTIM_OF_OUTSIDE);

	headline_put_signal(&incident->action, (int)value_int(notice, "signal", 0),
			    value_get(notice, "sender"));
	wording_put_fields(&incident->action, notice, "{ to |comm|}");
	return incident;
}

/* A victim's action is only the signal and its sender. */
static struct incident *ended_by_sender(struct evidence *evidence, const struct event *exit,
					const struct value *sender, const struct life *life)
{
	int fatal = (int)value_int(&exit->fields, "signal", 0);
	int signal = (int)value_int(sender, "signal", fatal);
	struct incident *incident =
		signalled(evidence, exit, sender, guilt_by_sender(sender, signal, life));

	if (incident->guilt >= MIN_BLAMED)
		buf_puts(&incident->action, signal == fatal ? "died of " : "ended on ");
	headline_put_signal(&incident->action, signal, sender);
	if (incident->guilt < MIN_BLAMED)
		return incident;
	incident->likeness = xformat("%d %s", signal, value_string(sender, "comm") ?: "");
	incident->flags |= PLACE_UNSAID;
	if (has_role(sender, "ancestor"))
		incident->flags |= KILLED_BY_ANCESTOR;
	if (has_role(sender, "ancestor") || has_role(sender, "other"))
		incident->flags |= KILLED_BY_OUTSIDER;
	return incident;
}

static struct incident *ended_by_itself(struct evidence *evidence, const struct event *exit,
					const struct life *life)
{
	int signal = (int)value_int(&exit->fields, "signal", 0);
	bool is_bad = value_int(&exit->fields, "exit_code", 0);
	struct incident *incident;

	if (is_crash_signal(signal))
		return evidence_failure(evidence, exit, "crash", GUILT_FAULT);
	if (signal == SIGTERM || is_terminal_signal(signal))
		return evidence_failure(evidence, exit, "killed", VICTIM_OF_UNKNOWN);
	if (signal) {
		/* Nothing says that two of these had one cause. */
		incident = evidence_failure(evidence, exit, "killed", GUILT_UNEXPLAINED_KILL);
		free(incident->likeness);
		incident->likeness = xformat("%s %d", evidence->host, exit->pid);
		return incident;
	}
	incident = evidence_failure(evidence, exit, "exit",
				    !is_bad && !life->initialized ? LEFT_QUIETLY :
				    is_in_communication(exit)	  ? GUILT_DOUBTFUL :
								    GUILT_EXIT);
	incident->flags |= is_bad ? 0 : STATUS_ZERO;
	if (!is_bad && life->initialized)
		buf_puts(&incident->action, ", without MPI_Finalize");
	return incident;
}

static bool is_sent_before(const struct value *a, const struct value *b)
{
	return value_int(a, "mono_ns", 0) < value_int(b, "mono_ns", 0);
}

void evidence_add_exit(struct evidence *evidence, const struct event *exit, const struct life *life)
{
	const struct value *sender = value_get(&exit->fields, "sender");
	const struct value *notice = value_get(&exit->fields, "launcher_signal");
	int signal = (int)value_int(&exit->fields, "signal", 0);

	if (!signal && !value_int(&exit->fields, "exit_code", 0) &&
	    (life->finalized || (!life->uses_mpi && (sender || notice))))
		return;
	if (has_role(sender, "self") && is_crash_signal((int)value_int(sender, "signal", signal)))
		sender = NULL;
	if (value_bool(&exit->fields, "oom")) {
		evidence->exit = signalled(evidence, exit, sender, GUILT_FAULT);
		evidence->exit->kind = "oom";
		evidence->exit->likeness = xstring("oom");
		headline_put_action(&evidence->exit->action, exit);
	} else if (notice && !(sender && is_sent_before(sender, notice))) {
		evidence->exit = ended_with_launcher(evidence, exit, notice);
	} else if (sender) {
		evidence->exit = ended_by_sender(evidence, exit, sender, life);
	} else {
		evidence->exit = ended_by_itself(evidence, exit, life);
	}
	if (value_bool(&exit->fields, "no_runtime"))
		evidence->exit->flags |= WITHOUT_RUNTIME;
}
