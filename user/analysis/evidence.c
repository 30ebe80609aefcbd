// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/evidence.h"

#include <ctype.h>
#include <signal.h>

#include "analysis/clues.h"
#include "analysis/headline.h"
#include "event/meaning.h"
#include "event/wording.h"

/* A program that gives up this soon after an error was returned is taken to give up over it. */
#define REACTION_NS NS_PER_S
/* The same for a warning or a precursor, which a program may learn of much later. */
#define SLOW_REACTION_NS (60 * NS_PER_S)
/* A crash this long after a signal is not its handler's work. */
#define HANDLER_NS (10 * NS_PER_S)

static bool is_within(uint64_t earlier, uint64_t later, uint64_t span)
{
	return earlier && earlier <= later && later - earlier <= span;
}

static struct incident *worded(const struct evidence *evidence, const struct event *event)
{
	struct incident *incident = incident_new(event, evidence->host, evidence->quota);

	headline_put_action(&incident->action, event);
	return incident;
}

/* Ranks fail alike at one place in one way. Messages and addresses differ from rank to rank. */
static struct incident *failure_of(const struct evidence *evidence, const struct event *event,
				   const char *kind, enum guilt guilt)
{
	struct incident *incident = worded(evidence, event);
	struct buf likeness = {};

	buf_puts(&likeness, event->type);
	wording_put_fields(
		&likeness, &event->fields,
		"{ |caller|}{ |function|}{ |signal|}{ |exit_code|}{ |exception|}{ |kind|}");
	buf_puts(&likeness, event_text(event, "class") ?: event_text(event, "status") ?: "");
	incident->likeness = buf_string(&likeness);
	incident->kind = kind;
	incident->guilt = guilt;
	return incident;
}

static bool error_tells(const struct event *error, bool (*tells)(const char *text))
{
	static const char *const keys[] = { "class", "cause", "function", "message", "detail" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (tells(event_text(error, keys[i])))
			return true;
	return false;
}

static enum guilt guilt_of_error(const struct event *error)
{
	if (value_bool(&error->fields, "peer_lost"))
		return VICTIM_OF_PEER;
	if (!is_vague_class(event_text(error, "cause") ?: event_text(error, "class")))
		return GUILT_FAULT;
	/* The first release has no mark. */
	if (error_tells(error, tells_of_lost_peer))
		return VICTIM_OF_PEER;
	return error_tells(error, tells_of_no_route) ? GUILT_CUT_OFF : GUILT_DOUBTFUL;
}

/* A vague class covers both a cause and its effect on peers, so all but the numbers must agree. */
static void liken_by_words(struct incident *incident)
{
	struct buf words = {};

	for (const char *at = buf_string(&incident->action); *at; at++)
		if (!isxdigit((unsigned char)*at))
			buf_putc(&words, *at);
	buf_puts(&words, incident->likeness);
	free(incident->likeness);
	incident->likeness = buf_string(&words);
}

void evidence_add_error(struct evidence *evidence, const struct event *error, const char *caller)
{
	struct error_site *site = sites_add(&evidence->sites, error, caller);
	enum guilt guilt = guilt_of_error(error);

	if (value_bool(&error->fields, "fatal")) {
		incident_keep_first(&evidence->failure,
				    failure_of(evidence, error, "mpi_error", guilt));
		return;
	}
	if (!evidence->swallowed || event_time(error) < evidence->swallowed->time)
		incident_keep_first(&evidence->swallowed, worded(evidence, error));
	if (event_time(error) >= evidence->last_error.time) {
		evidence->last_error.site = site;
		evidence->last_error.time = event_time(error);
		evidence->last_error.tid = error->tid;
		evidence->last_error.guilt = guilt;
	}
}

static struct incident *crash_of(const struct evidence *evidence, const struct event *event)
{
	const struct value *stack = value_get(&event->fields, "stack");
	int signal = (int)value_int(&event->fields, "signal", 0);
	/* Transports abort when a peer is gone, and its shared memory gives SIGBUS. */
	bool is_doubtful = (signal == SIGABRT || signal == SIGBUS) && is_in_communication(event);
	struct incident *crash =
		failure_of(evidence, event, "crash", is_doubtful ? GUILT_DOUBTFUL : GUILT_FAULT);

	if (signal == SIGABRT && stack && !event_text(event, "message"))
		crash->flags |= BARE_ABORT;
	if (value_first(stack) && value_first(stack) == program_frame(event))
		crash->flags |= IN_OWN_CODE;
	return crash;
}

static struct incident *exception_of(const struct evidence *evidence, const struct event *event)
{
	bool is_signal = !strcmp(event_text(event, "exception") ?: "", "KeyboardInterrupt");

	return failure_of(evidence, event, "exception",
			  is_signal ? VICTIM_OF_UNKNOWN : GUILT_FAULT);
}

static void add_failure(struct evidence *evidence, const struct event *event,
			struct incident *failure)
{
	const char *message = event_text(event, "message");

	if (tells_of_watchdog(message))
		failure->flags |= BY_WATCHDOG;
	if (tells_of_watchdog(message) || tells_of_lost_peer(message))
		failure->guilt = GUILT_CUT_OFF;
	incident_keep_first(&evidence->failure, failure);
}

void evidence_add_precursor(struct evidence *evidence, struct incident *incident)
{
	/* The first of a run says most, as later ones only pass its status on. */
	if (evidence->precursor && incident->time > evidence->precursor_time + SLOW_REACTION_NS)
		incident_keep_first(&evidence->warning, incident_take(&evidence->precursor));
	evidence->precursor_time = MAX(evidence->precursor_time, incident->time);
	incident_keep_first(&evidence->precursor, incident);
}

static void add_warning(struct evidence *evidence, const struct event *event)
{
	if (tells_of_lost_peer(event_text(event, "message")))
		evidence->peer_lost_at = event_time(event);
	/* Programs try calls that may fail, and the report lists those by function. */
	if (!event->about->is_call && !evidence->warning)
		evidence->warning = worded(evidence, event);
}

void evidence_add(struct evidence *evidence, const struct event *event)
{
	const struct event_type *about = event->about;

	if (event_is(event, "process.crash"))
		add_failure(evidence, event, crash_of(evidence, event));
	else if (event_is(event, "mpi.abort"))
		add_failure(evidence, event, failure_of(evidence, event, "abort", GUILT_ABORT));
	else if (event_is(event, "python.exception") && !value_bool(&event->fields, "in_thread"))
		add_failure(evidence, event, exception_of(evidence, event));
	else if (about->verdict && !about->verdict_only_if)
		add_failure(evidence, event,
			    failure_of(evidence, event, about->verdict, GUILT_FAULT));
	else if (about->verdict && value_bool(&event->fields, about->verdict_only_if))
		evidence_add_precursor(evidence,
				       failure_of(evidence, event, about->verdict, GUILT_FAULT));
	else
		add_warning(evidence, event);
}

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
		return failure_of(evidence, exit, "crash", GUILT_FAULT);
	if (signal == SIGTERM || is_terminal_signal(signal))
		return failure_of(evidence, exit, "killed", VICTIM_OF_UNKNOWN);
	if (signal) {
		/* Nothing says that two of these had one cause. */
		incident = failure_of(evidence, exit, "killed", GUILT_UNEXPLAINED_KILL);
		free(incident->likeness);
		incident->likeness = xformat("%s %d", evidence->host, exit->pid);
		return incident;
	}
	incident = failure_of(evidence, exit, "exit",
			      !is_bad && !life->initialized ? LEFT_QUIETLY :
			      is_in_communication(exit)	    ? GUILT_DOUBTFUL :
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

/* Handlers abort, raise KeyboardInterrupt or crash. What they do is the signal's doing. */
static bool answers_signal(const struct evidence *evidence, const struct incident *failure)
{
	uint64_t told = evidence->told_to_end_ns;

	return told && failure->mono_ns >= told &&
	       (failure->guilt < GUILT_FAULT || failure->mono_ns - told < HANDLER_NS);
}

static bool is_giving_up(const struct incident *ending)
{
	return ending->guilt > GUILT_UNEXPLAINED_KILL && !(ending->flags & IN_OWN_CODE) &&
	       (incident_is(ending, "exit") || incident_is(ending, "abort") ||
		incident_is(ending, "exception") || incident_is(ending, "crash"));
}

/* A binding has turned the error into an exception, so the error is the cause. */
static void blame_raised_error(struct evidence *evidence, struct incident *ending)
{
	struct incident *error = evidence->swallowed;

	ending->kind = "mpi_error";
	ending->action.size = 0;
	headline_put_error(&ending->action, evidence->last_error.site);
	buf_puts(&ending->action, ", and did not catch the exception");
	evidence->sites.swallowed--;
	if (error->time == evidence->last_error.time) {
		char *exception = ending->json;

		ending->json = error->json;
		error->json = exception;
		incident_free(incident_take(&evidence->swallowed));
	}
}

static void link_to_last_error(struct evidence *evidence, struct incident *ending)
{
	struct error_site *site = evidence->last_error.site;
	bool is_raised = site && incident_is(ending, "exception") && ending->caller &&
			 !strcmp(ending->caller, site_caller(site) ?: "") &&
			 evidence->last_error.time <= ending->time;

	if (!is_raised && (!site || evidence->last_error.tid != ending->tid ||
			   !is_within(evidence->last_error.time, ending->time, REACTION_NS)))
		return;
	site->ended_job = evidence->gave_up_on_error = true;
	if (evidence->swallowed->time == evidence->last_error.time)
		evidence->swallowed->flags |= ENDED_JOB;
	if (is_raised) {
		blame_raised_error(evidence, ending);
	} else {
		buf_puts(&ending->action, ", just after it had ");
		headline_put_error(&ending->action, site);
	}
	ending->guilt = MIN(ending->guilt, evidence->last_error.guilt);
}

static struct incident *look_behind(struct evidence *evidence, struct incident *ending)
{
	if (evidence->precursor && evidence->precursor->time <= ending->time &&
	    ending->time <= evidence->precursor_time + SLOW_REACTION_NS) {
		incident_free(ending);
		return incident_take(&evidence->precursor);
	}
	link_to_last_error(evidence, ending);
	if (is_within(evidence->peer_lost_at, ending->time, SLOW_REACTION_NS) ||
	    (evidence->last_error.guilt == VICTIM_OF_PEER &&
	     is_within(evidence->last_error.time, ending->time, SLOW_REACTION_NS)))
		ending->guilt = VICTIM_OF_PEER;
	return ending;
}

/* A prompt, or C code, prints an exception and goes on. A rank that gives up finalizes or ends. */
static bool outlived_exception(const struct evidence *evidence, const struct life *life)
{
	const struct incident *exit = evidence->exit;

	return incident_is(evidence->failure, "exception") &&
	       (!exit || exit->guilt == LEFT_QUIETLY ||
		(!life->finalized && exit->time > evidence->failure->time + SLOW_REACTION_NS));
}

struct incident *evidence_judge(struct evidence *evidence, const struct life *life, bool has_ended)
{
	struct incident *ending;

	if (evidence->failure && has_ended && outlived_exception(evidence, life))
		incident_keep_first(&evidence->warning, incident_take(&evidence->failure));
	if (evidence->failure && !answers_signal(evidence, evidence->failure))
		ending = incident_take(&evidence->failure);
	else
		ending = incident_take(&evidence->exit);
	if (ending && is_giving_up(ending))
		ending = look_behind(evidence, ending);
	incident_keep_first(&evidence->warning, incident_take(&evidence->precursor));
	if (ending && ending->guilt == GUILT_DOUBTFUL && !incident_is(ending, "killed"))
		liken_by_words(ending);
	if (ending)
		ending->flags |= (life->seen_from_start && !life->uses_runtime ? BEFORE_MPI : 0) |
				 (life->has_mpi_launcher ? MEANT_FOR_MPI : 0);
	return ending;
}

void evidence_free(struct evidence *evidence)
{
	incident_free(evidence->failure);
	incident_free(evidence->exit);
	incident_free(evidence->swallowed);
	incident_free(evidence->warning);
	incident_free(evidence->precursor);
	sites_free(&evidence->sites);
}
